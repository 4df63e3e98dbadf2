/* Building records and sections, and taking apart those of a file that cannot be trusted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed buffer is empty. Values go in in this machine's byte order. */
struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
};

void put_bytes(struct buffer *buffer, const void *bytes, size_t size);
void put_zeros(struct buffer *buffer, size_t size);
void put_u32(struct buffer *buffer, uint32_t value);
void put_u64(struct buffer *buffer, uint64_t value);

/* The text, a NUL, and zeros up to a multiple of `alignment`. */
void put_padded_text(struct buffer *buffer, const char *text, size_t alignment);

/* A feature section's string: its padded length, then the padded text. */
void put_string(struct buffer *buffer, const char *text);
void buffer_free(struct buffer *buffer);

/* Taking more than is left yields zeros and sets `overrun`, so one check at the end is enough. */
struct cursor {
    const uint8_t *bytes;
    size_t left;
    bool swapped; /* the bytes are in the other byte order */
    bool overrun;
};

uint16_t take_u16(struct cursor *cursor);
uint32_t take_u32(struct cursor *cursor);
uint64_t take_u64(struct cursor *cursor);

/* The next `size` bytes, as a cursor of their own. */
struct cursor take_bytes(struct cursor *cursor, uint64_t size);

/* The counterpart of put_string(). The caller frees the result. */
char *take_string(struct cursor *cursor);

/* What is left, up to a NUL if there is one. The caller frees the result. */
char *cursor_text(struct cursor cursor);
