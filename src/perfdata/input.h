/* An input file, read a window at a time so that memory use does not depend on its size. */
#pragma once

#include "pmu/base/problems.h"

enum { INPUT_WINDOW = 256 * 1024 };

struct input {
    const char *name;
    int fd;
    uint64_t size;
    _Atomic int error; /* the errno of the first failed read */
};

/* Holds the bytes that were read last. A zeroed window is ready for use. */
struct window {
    uint8_t *bytes;
    uint64_t offset;
    size_t size;
};

/* "-" is standard input. A pipe is first copied to a temporary file. Borrows `path`. */
bool input_open(struct input *input, const char *path, struct problems *problems);
/* The same for a file that is open already. `fd` stays the caller's. */
bool input_open_descriptor(struct input *input, const char *name, int fd,
                           struct problems *problems);
void input_close(struct input *input);

/* Creates a spool: an unlinked file in TMPDIR, for data of `name` that pread(2) cannot reach. */
bool input_open_spool(struct input *input, const char *name, struct problems *problems);

/* Appends to a spool. Returns false, with `error` set, on failure. */
bool input_append(struct input *input, const void *bytes, size_t size);

/* Returns false unless the file has all the bytes. Threads can share an input, but no window. */
bool input_read(struct input *input, uint64_t offset, void *bytes, size_t size);

/*
 * The `size` bytes at `offset`, valid until the window's next use, or NULL. If the window lacks
 * them, up to `wanted` bytes are read. Neither size may exceed INPUT_WINDOW.
 */
const uint8_t *input_view(struct input *input, struct window *window, uint64_t offset, size_t size,
                          size_t wanted);

/* Like input_view(), but always reads, so that a window can serve several inputs. */
const uint8_t *input_load(struct input *input, struct window *window, uint64_t offset, size_t size);
void window_free(struct window *window);
