/*
 * Writing the lines of a dump. The text is some forty times the size of the trace, so printf has no
 * place here. Each function returns the end of what it wrote, which need not be a NUL. Most store
 * whole words, and so may spoil up to 16 bytes beyond that end.
 */
#pragma once

#include "src/decode/decoder.h"

#include <string.h>

static inline char *write_text(char *out, const char *text)
{
    const size_t length = strlen(text);

    memcpy(out, text, length); /* NOLINT(bugprone-not-null-terminated-result) */
    return out + length;
}

static inline char *write_spaces(char *out, size_t count)
{
    memset(out, ' ', count);
    return out + count;
}

/* The low byte comes first. */
static inline void store_word(char *out, uint64_t word)
{
    word = htole64(word);
    memcpy(out, &word, sizeof word);
}

/* All eight digits at once, for store_word(). */
static inline uint64_t hex_digits(uint32_t value)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t spread = value;

    spread = (spread | spread << 16) & UINT64_C(0x0000ffff0000ffff);
    spread = (spread | spread << 8) & UINT64_C(0x00ff00ff00ff00ff);
    spread = __builtin_bswap64((spread | spread << 4) & 0xf * ones);
    return spread + '0' * ones + ((spread + 6 * ones) >> 4 & ones) * ('a' - '0' - 10);
}

/* Lower-case hex without 0x, with leading zeros up to `min_digits`, which is from 1 to 16. */
static inline char *write_hex(char *out, uint64_t value, unsigned min_digits)
{
    const unsigned needed = (unsigned)(67 - __builtin_clzll(value | 1)) / 4;
    const unsigned digits = needed > min_digits ? needed : min_digits;

    value <<= 64 - 4 * digits;
    store_word(out, hex_digits((uint32_t)(value >> 32)));
    if (digits > 8)
        store_word(out + 8, hex_digits((uint32_t)value));
    return out + digits;
}

/* The two digits of each byte. */
extern const char hex_pairs[2 * 256 + 1];

/* This one spoils nothing. */
static inline void put_hex_byte(char *out, uint8_t byte)
{
    memcpy(out, hex_pairs + 2 * (size_t)byte, 2);
}

static inline char *write_0x(char *out, uint64_t value)
{
    return write_hex(write_text(out, "0x"), value, 1);
}

/* As hex_digits(), for a value below 10^8, but with each digit still a number from 0 to 9. */
static inline uint64_t decimal_digits(uint64_t value)
{
    const uint64_t fours = value / 10000 | value % 10000 << 32;
    const uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
    const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = twos * 103 >> 10 & UINT64_C(0x000f000f000f000f);

    return tens | (twos - 10 * tens) << 8;
}

static inline char *write_decimal(char *out, uint64_t value)
{
    enum { GROUP = 100000000 };
    const uint64_t zeros = UINT64_MAX / 0xff * '0';
    uint64_t later_groups[2];
    size_t count = 0;

    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
    for (; value >= GROUP; value /= GROUP)
        later_groups[count++] = value % GROUP;

    const uint64_t digits = decimal_digits(value);
    const unsigned leading = (unsigned)__builtin_ctzll(digits) / 8;
    store_word(out, (digits + zeros) >> 8 * leading);
    for (out += 8 - leading; count; out += 8)
        store_word(out, decimal_digits(later_groups[--count]) + zeros);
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
    for (size_t i = 0; i < packet->size; i++)
        put_hex_byte(row + 3 * i + 1, packet->bytes[i]);
    for (size_t i = packet->size; i < packet->size + packet->padding; i++)
        put_hex_byte(row + 3 * i + 1, 0);
    return out;
}

/* The start of a line for one first byte, made once, to be copied and filled in. */
struct line_form {
    char text[127];
    uint8_t length;
};

enum { OFFSET_COLUMN = 3, FIRST_BYTE_COLUMN = 14, MEMO_BITS = 12 };

/* Lines that a decoder may need again, by the hash of a key of its own. */
struct line_memo {
    uint64_t keys[1 << MEMO_BITS];
    struct line_form forms[1 << MEMO_BITS];
};

/* What a decoder's list() works with. It starts zeroed, and lasts as long as the dump. */
struct listing {
    char *out;
    struct line_memo memo;
};

/* Its length is 0 if the text is too long. */
struct line_form line_form_of(const char *text, const char *end);

/* `longest` is a constant that no such form exceeds. The offset must fit in 32 bits. */
static inline char *write_line_form(char *out, const struct line_form *form, size_t longest,
                                    uint64_t offset)
{
    memcpy(out, form, longest);
    store_word(out + OFFSET_COLUMN, hex_digits((uint32_t)offset));
    return out + form->length;
}

static inline void put_line_byte(char *line, size_t index, uint8_t byte)
{
    put_hex_byte(line + FIRST_BYTE_COLUMN + 3 * index, byte);
}

/* All but the first of 2 to 9 bytes. To write too many and blank them is quicker than to count. */
static inline void put_line_payload(char *line, const uint8_t *bytes, size_t size)
{
    const uint64_t payload = load_word(bytes + 1);

#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        put_line_byte(line, 1 + i, (uint8_t)(payload >> 8 * i));
    write_spaces(line + FIRST_BYTE_COLUMN + 3 * size, 3 * 7);
}
