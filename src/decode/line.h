/*
 * Writing the lines of a dump. The text is some forty times the size of the trace, so printf has no
 * place here. Each function returns the end of what it wrote, which need not be a NUL.
 */
#pragma once

#include "src/decode/decoder.h"

#include <string.h>

static inline char *write_text(char *out, const char *text)
{
    while (*text)
        *out++ = *text++;
    return out;
}

static inline char *write_spaces(char *out, size_t count)
{
    memset(out, ' ', count);
    return out + count;
}

/* Lower-case hex without 0x, with leading zeros up to `min_digits`. */
static inline char *write_hex(char *out, uint64_t value, unsigned min_digits)
{
    const unsigned needed = (unsigned)(67 - __builtin_clzll(value | 1)) / 4;
    const unsigned digits = needed > min_digits ? needed : min_digits;

    for (unsigned i = digits; i-- > 0; value >>= 4)
        out[i] = "0123456789abcdef"[value & 0xf];
    return out + digits;
}

static inline char *write_0x(char *out, uint64_t value)
{
    return write_hex(write_text(out, "0x"), value, 1);
}

static inline char *write_decimal(char *out, uint64_t value)
{
    char digits[20];
    size_t count = 0;

    do {
        digits[count++] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    while (count)
        *out++ = digits[--count];
    return out;
}

static inline char *write_signed(char *out, int64_t value)
{
    if (value < 0)
        *out++ = '-';
    return write_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* ". ... TITLE data: size N bytes" */
static inline char *write_size_heading(char *out, const char *title, uint64_t size, bool hex)
{
    out = write_text(write_text(write_text(out, ". ... "), title), " data: size ");
    return write_text(hex ? write_0x(out, size) : write_decimal(out, size), " bytes\n");
}

/* ".  0000002e: " */
static inline char *write_offset(char *out, uint64_t offset)
{
    return write_text(write_hex(write_text(out, ".  "), offset, 8), ": ");
}

/* The offset, then the packet's bytes and padding in `columns` columns, then a space. */
static inline char *write_packet_bytes(char *out, const struct packet *packet, size_t columns)
{
    char *row = write_offset(out, packet->offset);

    out = write_spaces(row, 3 * columns + 1);
    for (size_t i = 0; i < packet->size + packet->padding; i++)
        write_hex(row + 3 * i + 1, i < packet->size ? packet->bytes[i] : 0, 2);
    return out;
}
