/* Writes the parts of a packet line, as `perf report -D` prints them. */
#pragma once

#include "src/decode/decoder.h"
#include "src/util/digits.h"

/* ". ... TITLE data: size N bytes" */
static inline char *dump_write_heading(char *out, const char *title, uint64_t size, bool hex)
{
    out = write_text(write_text(write_text(out, ". ... "), title), " data: size ");
    return write_text(hex ? write_0x(out, size) : write_decimal(out, size), " bytes\n");
}

/* ".  0000002e: " */
static inline char *dump_write_offset(char *out, uint64_t offset)
{
    return write_text(write_hex(write_text(out, ".  "), offset, 8), ": ");
}

/* Writes the offset, the packet's bytes and padding in `columns` columns, and a space. */
static inline char *dump_write_bytes(char *out, const struct packet *packet, size_t columns)
{
    char *row = dump_write_offset(out, packet->offset);

    out = write_spaces(row, 3 * columns + 1);
    for (size_t i = 0; i < packet->size; i++)
        put_hex_byte(row + 3 * i + 1, packet->bytes[i]);
    for (size_t i = packet->size; i < packet->size + packet->padding; i++)
        put_hex_byte(row + 3 * i + 1, 0);
    return out;
}

/* A prepared line, or the start of a line, which a fast path copies and fills in. */
struct line_template {
    char text[127];
    uint8_t length;
};

enum { DUMP_OFFSET_COLUMN = 3, DUMP_FIRST_BYTE_COLUMN = 14, LINE_CACHE_BITS = 12 };

/* A direct-mapped cache of lines. The decoder chooses the keys. */
struct line_cache {
    uint64_t keys[1 << LINE_CACHE_BITS];
    struct line_template lines[1 << LINE_CACHE_BITS];
};

/* The output position and the cache of list(). The struct starts zeroed, and lasts for the dump. */
struct dump_listing {
    char *out;
    struct line_cache cache;
};

/* The template's length is 0 if the text is too long. */
struct line_template line_template_of(const char *text, const char *end);

/* `longest` is a compile-time bound on the template's length. The offset must fit in 32 bits. */
static inline char *line_template_write(char *out, const struct line_template *line, size_t longest,
                                        uint64_t offset)
{
    memcpy(out, line, longest);
    store_word(out + DUMP_OFFSET_COLUMN, hex_digits((uint32_t)offset));
    return out + line->length;
}

static inline void dump_put_byte(char *line, size_t index, uint8_t byte)
{
    put_hex_byte(line + DUMP_FIRST_BYTE_COLUMN + 3 * index, byte);
}

/*
 * Writes the bytes after the first of a packet of 2 to 9 bytes. Writing all 8 and then blanking the
 * excess is faster than a loop of variable length.
 */
static inline void dump_put_payload(char *line, const uint8_t *bytes, size_t size)
{
    const uint64_t payload = decode_load_word(bytes + 1);

#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        dump_put_byte(line, 1 + i, (uint8_t)(payload >> 8 * i));
    write_spaces(line + DUMP_FIRST_BYTE_COLUMN + 3 * size, 3 * 7);
}
