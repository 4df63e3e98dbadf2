/* All output goes through one of these buffers, which also keeps it safe for a terminal. */
#pragma once

#include "pmu/base/alloc.h"

#include <stdbool.h>
#include <stdint.h>

enum { OUT_LINE_WIDTH = 100 };

struct out {
    int fd;
    int error; /* the errno of the first failed write; later output is dropped */
    size_t used;
    size_t capacity;
    char *bytes;
    void (*pass_on)(struct out *out); /* if it has no descriptor */
};

void out_init(struct out *out, int fd);

/* One that holds text for another thread. When it is full, `pass_on` has to take the text. */
void out_hold(struct out *out, size_t capacity, void (*pass_on)(struct out *out));
void out_free(struct out *out);

/* False if any write has failed. */
bool out_flush(struct out *out);

/* Room for `size` bytes. Write there, then pass the end to out_commit(). */
static inline char *out_reserve(struct out *out, size_t size)
{
    if (out->capacity - out->used < size)
        out_flush(out);
    return out->bytes + out->used;
}

static inline void out_commit(struct out *out, const char *end)
{
    out->used = (size_t)(end - out->bytes);
}

/* As it is: only for text that the program itself made. */
void out_bytes(struct out *out, const char *bytes, size_t size);
void out_text(struct out *out, const char *text);

/* The same, without a copy. */
void out_write_through(struct out *out, const char *bytes, size_t size);

/* These show control characters, newlines too, and invalid UTF-8 as \xNN. */
void out_format(struct out *out, const char *format, ...) PRINTF_LIKE(2);
void out_line(struct out *out, const char *format, ...) PRINTF_LIKE(2);

/* Breaks `text` at spaces into lines that start with `indent` spaces. */
void out_wrapped(struct out *out, int indent, const char *text);

/* The same, where the first line is at that column already. */
void out_hanging(struct out *out, int indent, const char *text);

/* The length of the valid UTF-8 character at `text`, which it stores; 0 if there is none. */
size_t utf8_decode(const char *text, uint32_t *character);

/* Those that a terminal may act on, or that reorder what it shows. */
bool is_control_character(uint32_t character);
