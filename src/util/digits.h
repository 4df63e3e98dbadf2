/*
 * Fast formatting of text and numbers, for output that is too large for printf. Each write function
 * returns the end of what it wrote, and adds no NUL. Most of them store whole words, so they may
 * overwrite up to 16 bytes beyond that end.
 */
#pragma once

#include <endian.h>
#include <stdint.h>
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

/* The value's eight hex digits as characters in a word, for store_word(). */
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

/* Writes exactly two characters, and nothing beyond them. */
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

/* Eight characters, with spaces in front. The value must be below 10^8. */
static inline void write_padded_decimal(char *out, uint64_t value)
{
    const uint64_t ones = UINT64_MAX / 0xff, digits = decimal_digits(value);
    const unsigned leading_bits = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8 * 8;

    store_word(out, digits + ones * ' ' + (ones * ('0' - ' ') << leading_bits));
}

static inline char *write_signed(char *out, int64_t value)
{
    if (value < 0)
        *out++ = '-';
    return write_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}
