/* Buffers that build records and sections, and cursors that parse untrusted bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed buffer is empty. Values are stored in this machine's byte order. */
struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
};

void buffer_put(struct buffer *buffer, const void *bytes, size_t size);
void buffer_put_zeros(struct buffer *buffer, size_t size);
void buffer_put_u32(struct buffer *buffer, uint32_t value);
void buffer_put_u64(struct buffer *buffer, uint64_t value);

/* Appends the text, a NUL, and zeros up to a multiple of `alignment`. */
void buffer_put_padded_text(struct buffer *buffer, const char *text, size_t alignment);
void buffer_free(struct buffer *buffer);

/* Taking more than is left yields zeros and sets `overrun`, so a single final check is enough. */
struct cursor {
    const uint8_t *bytes;
    size_t left;
    bool swapped; /* the bytes are in the other byte order */
    bool overrun;
};

uint16_t cursor_take_u16(struct cursor *cursor);
uint32_t cursor_take_u32(struct cursor *cursor);
uint64_t cursor_take_u64(struct cursor *cursor);

/* The next `size` bytes, as a cursor of their own. */
struct cursor cursor_take(struct cursor *cursor, uint64_t size);

/* The remaining bytes up to the first NUL, as a string that the caller frees. */
char *cursor_text(struct cursor cursor);
