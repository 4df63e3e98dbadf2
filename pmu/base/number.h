/* Numbers, to and from text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

static inline uint64_t bit(unsigned position)
{
    return UINT64_C(1) << position;
}

/* Bits `high` down to `low` of a word, inclusive, as hardware manuals number them. */
static inline uint64_t bits(uint64_t word, unsigned high, unsigned low)
{
    return (word >> low) & (UINT64_MAX >> (63 - (high - low)));
}

static inline bool is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* `multiple` must be a power of two. */
static inline uint64_t round_up(uint64_t value, uint64_t multiple)
{
    return (value + multiple - 1) & ~(multiple - 1);
}

/* Fibonacci hashing: each bit of the result depends on all of the key's bits up to its own. */
static inline uint64_t hash64(uint64_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15);
}

/* A key's bucket in a table of 2^slot_bits entries. */
static inline size_t hash_bucket(uint64_t key, unsigned slot_bits)
{
    return (size_t)(hash64(key) >> (64 - slot_bits));
}

/* `value` must not exceed 2^63. */
uint64_t number_round_up_to_power_of_two(uint64_t value);

/* Reads the digits at *cursor and moves past them. Fails if there are none, or on overflow. */
bool number_scan_digits(const char **cursor, unsigned base, uint64_t *value);

/* Reads "N" or "N-M" in decimal, with N <= M. */
bool number_scan_range(const char **cursor, uint64_t *first, uint64_t *last);

/* These parse the whole text, and fail on a sign, white space or overflow. */
bool number_parse(const char *text, uint64_t *value);     /* decimal, or hex after 0x */
bool number_parse_hex(const char *text, uint64_t *value); /* hex, with or without 0x */
bool number_parse_bool(const char *text, bool *value);    /* on, yes, true, 1 and their opposites */

/* Returned by value, so that a call can be used as a printf() argument. */
struct size_text {
    char text[24];
};

/* "512 B", "16 KiB", "1.5 MiB". */
struct size_text number_size_text(uint64_t bytes);

/* The positions of the set bits, as "0,1", "0-5" or "0,3,6,9". The caller frees the result. */
char *number_bit_positions_text(const uint64_t *words, size_t word_count);
