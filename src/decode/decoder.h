/*
 * A trace format: bytes in, packets out. A decoder opens no file, prints nothing and never exits;
 * it only formats text into memory that it is given.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PACKET_SIZE_LIMIT = 16,  /* the most bytes that a decoder needs in order to decide */
    PACKET_TEXT_LIMIT = 256, /* the most text that it writes for a packet or a heading */
    PACKET_FIELD_LIMIT = 8,
    PACKET_KIND_LIMIT = 64,
};

/* Every decoder's kinds start with these. */
enum {
    PACKET_BAD, /* one byte that starts no packet */
    PACKET_PAD,
    PACKET_FIRST_OWN_KIND,
};

struct packet {
    /* Set by the decoder. */
    uint8_t kind;
    uint8_t form;     /* the decoder's own note of the layout */
    uint8_t folds_to; /* perf lists following zero bytes with it, up to this many bytes in all */
    bool has_address;
    uint32_t size;
    uint64_t address; /* one that took earlier packets to work out */

    /* Set by the caller, before it asks for text or fields. */
    const uint8_t *bytes;
    uint64_t offset;  /* in its record */
    uint32_t padding; /* zero bytes that are folded into it */
};

enum field_style {
    FIELD_DECIMAL,
    FIELD_HEX,
    FIELD_TEXT,
};

struct packet_field {
    const char *key;
    enum field_style style;
    uint64_t number;
    char text[64];
};

/* A word of the AUXTRACE_INFO record. */
struct info_word {
    const char *name;
    bool hex;
};

struct decoder {
    const char *name;  /* the family's */
    const char *title; /* as perf's dump has it */
    uint32_t auxtrace_type;
    const struct info_word *info_words; /* ends with a row that has no name */
    const char *const *kind_names;      /* ends with NULL */

    /* Each stream has this much state, which start() sets up, and again after a gap. */
    size_t state_size;
    void (*start)(void *state);

    /* Reads one packet from `size` bytes, at least 1. False, with no effect, if it needs more. */
    bool (*next)(void *state, const uint8_t *bytes, size_t size, struct packet *packet);

    /* These write lines in perf's format, and return the end of what they wrote. */
    char *(*write_heading)(char *out, uint64_t record_size);
    char *(*write_line)(char *out, const struct packet *packet);

    /* Returns how many fields it filled in. */
    size_t (*get_fields)(const struct packet *packet, struct packet_field *fields);
};

/* Ends with NULL. */
extern const struct decoder *const decoders[];

/* NULL if there is none. */
const struct decoder *decoder_by_name(const char *name);
const struct decoder *decoder_by_type(uint32_t auxtrace_type);

static inline void set_bad_packet(struct packet *packet)
{
    *packet = (struct packet){.kind = PACKET_BAD, .size = 1};
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t load_le(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;

    while (size--)
        value = value << 8 | bytes[size];
    return value;
}
