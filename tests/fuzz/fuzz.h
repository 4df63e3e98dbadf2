/* What the libFuzzer targets share. They run from the top of the source tree. */
#pragma once

#include "config/request.h"
#include "pmu/machine/machine.h"
#include "src/trace/binaries.h"
#include "src/util/outbuf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The path of a file in memory that holds these bytes until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);

/* Plans the request, and forgets the plan and its problems. */
void fuzz_plan(const struct request *request, struct machine *machine);

/* The same on machines that have every trace family between them. */
void fuzz_plan_everywhere(const struct request *request);

/* These take a summary and a dump, as text and JSON: of a perf.data, and of bare trace. */
void fuzz_recording(const uint8_t *data, size_t size);
void fuzz_decoder(const char *family, const uint8_t *data, size_t size);

/*
 * The input is a binary's size in two bytes, the binary, and a perf.data that maps it as
 * /proc/self/fd/100. What `read` writes must have no control characters.
 */
void fuzz_with_binary(const uint8_t *data, size_t size,
                      void (*read)(struct recording *recording, struct binaries *binaries,
                                   struct outbuf *out));
