/* Buffered output. All output goes through an outbuf, which keeps text safe for a terminal. */
#pragma once

#include "pmu/base/alloc.h"

#include <stdbool.h>
#include <stdint.h>

enum { OUTBUF_LINE_WIDTH = 100 };

struct outbuf {
    int fd;
    int error;        /* the errno of the first failed write; later output is dropped */
    bool has_written; /* to the descriptor */
    size_t used;
    size_t capacity;
    char *bytes;
    void (*pass_on)(struct outbuf *out); /* takes the text of a buffer that has no descriptor */
};

void outbuf_init(struct outbuf *out, int fd);

/* A buffer that holds text for another thread. `pass_on` must take the text of a full buffer. */
void outbuf_init_in_memory(struct outbuf *out, size_t capacity,
                           void (*pass_on)(struct outbuf *out));
void outbuf_free(struct outbuf *out);

/* Returns false if any write has failed. */
bool outbuf_flush(struct outbuf *out);

/* Room for `size` bytes. Write there, then pass the end to outbuf_commit(). */
static inline char *outbuf_reserve(struct outbuf *out, size_t size)
{
    if (out->capacity - out->used < size)
        outbuf_flush(out);
    return out->bytes + out->used;
}

static inline void outbuf_commit(struct outbuf *out, const char *end)
{
    out->used = (size_t)(end - out->bytes);
}

/* These do not escape, so they are only for text that auxcap itself made. */
void outbuf_bytes(struct outbuf *out, const char *bytes, size_t size);
void outbuf_text(struct outbuf *out, const char *text);

/* Like outbuf_bytes(), but writes straight to the descriptor. */
void outbuf_write_through(struct outbuf *out, const char *bytes, size_t size);

/* These show control characters, newlines too, and invalid UTF-8 as \xNN. */
void outbuf_format(struct outbuf *out, const char *format, ...) PRINTF_LIKE(2);
void outbuf_line(struct outbuf *out, const char *format, ...) PRINTF_LIKE(2);

/* The text as outbuf_format() would show it. The caller frees the result. */
char *outbuf_escape(const char *text);

/* Breaks `text` at spaces into lines that start with `indent` spaces. */
void outbuf_wrapped(struct outbuf *out, int indent, const char *text);

/* Like outbuf_wrapped(), for output that has already reached column `indent`. */
void outbuf_hanging(struct outbuf *out, int indent, const char *text);

/* Stores the UTF-8 character at `text` and returns its length, or 0 if the bytes are invalid. */
size_t utf8_decode(const char *text, uint32_t *character);

/* Whether a terminal may act on the character, or reorder text because of it. */
bool utf8_is_control(uint32_t character);
