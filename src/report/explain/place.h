/* An address of code, with its function and its source line. */
#pragma once

#include "src/flow/flow.h"
#include "src/util/json.h"

struct place {
    uint64_t address; /* 0 if only the function is known */
    char *symbol;     /* demangled, or NULL */
    uint64_t symbol_offset;
    const struct binary *binary; /* NULL if nothing is known to be mapped there */
    char *source;                /* NULL without line information */
    unsigned line;
};

/* The place of an address that the thread had at its latest time. */
struct place place_of_address(const struct flow *flow, const struct flow_thread *thread,
                              uint64_t address);

/*
 * The same within a function that the stack gives. The place has no address if that lies elsewhere.
 */
struct place place_in_function(const struct flow *flow, const struct flow_thread *thread,
                               const struct flow_function *function, uint64_t address);
void place_free(struct place *place);

/* "parse+0x1c at input.c:12 (server)", or the bare address. The caller frees the text. */
char *place_text(const struct place *place, bool with_file);

/* Writes an object. */
void place_json(const struct place *place, const char *key, struct json *json);
