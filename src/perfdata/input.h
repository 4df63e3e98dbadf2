/* A file that is read by position, a window at a time, so that its size does not matter. */
#pragma once

#include "pmu/base/problems.h"

enum { INPUT_WINDOW = 256 * 1024 };

struct input {
    const char *name;
    int fd;
    uint64_t size;
    _Atomic int error; /* the errno of the first failed read */
};

/* Holds the bytes read last. A zeroed one is ready for use. */
struct window {
    uint8_t *bytes;
    uint64_t offset;
    size_t size;
};

/* "-" is standard input. A pipe is first copied to a temporary file. Borrows `path`. */
bool input_open(struct input *input, const char *path, struct problems *problems);
void input_close(struct input *input);

/* An empty file in TMPDIR that has no name, to hold what `name` cannot give by position. */
bool input_open_spool(struct input *input, const char *name, struct problems *problems);

/* For a spool. False, with `error` set, on failure. */
bool input_append(struct input *input, const void *bytes, size_t size);

/* False if the bytes are not all in the file. Threads can share an input, but no window. */
bool input_read(struct input *input, uint64_t offset, void *bytes, size_t size);

/*
 * The `size` bytes at `offset`, valid until the window's next use, or NULL. If it has to read, it
 * reads `wanted` bytes where the file has them. Neither may exceed INPUT_WINDOW.
 */
const uint8_t *input_view(struct input *input, struct window *window, uint64_t offset, size_t size,
                          size_t wanted);

/* The same, but it always reads, so one window can serve several inputs. */
const uint8_t *input_load(struct input *input, struct window *window, uint64_t offset, size_t size);
void window_free(struct window *window);
