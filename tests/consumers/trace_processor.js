// Usage: node trace_processor.js DIRECTORY <REQUESTS >REPLIES
// Runs the trace processor of Perfetto's web interface, which expects to be a browser's worker.
"use strict";
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const directory = process.argv[2];
const read = (name) => fs.readFileSync(path.join(directory, name));

globalThis.self = { location: { href: "" } };
globalThis.importScripts = () => {};
globalThis.XMLHttpRequest = class {
    open(method, name) {
        this.response = read(name);
    }
    send() {}
};
console.log = console.error;
vm.runInThisContext(read("engine_bundle.js").toString());

const port = { postMessage: (reply) => process.stdout.write(reply) };
setImmediate(() => {
    self.onmessage({ data: port });
    port.onmessage({ data: fs.readFileSync(0) });
});
