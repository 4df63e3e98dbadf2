/*
 * A trace format: bytes in, packets out. A decoder opens no file, prints nothing and never exits;
 * it only formats text into memory that it is given.
 */
#pragma once

#include "pmu/base/problems.h"

enum {
    PACKET_SIZE_LIMIT = 1024,      /* the most bytes that any decoder needs in order to decide */
    PACKET_TEXT_LIMIT = 16 * 1024, /* the most text that it writes for a packet or a heading */
    PACKET_FIELD_LIMIT = 16,
    PACKET_KIND_LIMIT = 128,
};

/* Every decoder's kinds start with these. */
enum {
    PACKET_BAD, /* bytes that make no packet */
    PACKET_PAD,
    PACKET_FIRST_OWN_KIND,
};

struct packet {
    /* Set by the decoder. */
    uint8_t kind;
    uint8_t form;     /* the decoder's own note of the layout */
    uint8_t folds_to; /* perf lists following zero bytes with it, up to this many bytes in all */
    uint32_t size;

    /* Set by the caller, before it asks for text or fields. */
    const uint8_t *bytes;
    const void *state; /* as the decoder left it after this packet */
    uint64_t offset;   /* in its record */
    uint64_t position; /* in its stream */
    uint32_t padding;  /* zero bytes that are folded into it */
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
    char text[256];
};

/* A word of the AUXTRACE_INFO record. */
struct info_word {
    const char *name; /* NULL if it is not known */
    bool hex;
};

/* A reading of a counter, for the summary's totals. */
struct counter_reading {
    uint32_t event; /* or COUNTER_CYCLES */
    uint32_t cpu;
    uint32_t cpu_count;
    uint64_t value;
};

#define COUNTER_CYCLES UINT32_MAX

struct decoder {
    const char *name; /* the family's */
    const char *title;
    uint32_t auxtrace_type;
    const char
        *pmu_prefix; /* where another kind of trace has the same type, what tells them apart */
    const char *const *kind_names; /* ends with NULL */

    /* Names the words that it knows. `names` is zeroed and as long as `words`. */
    void (*name_info)(const word_list *words, struct info_word *names);

    /* These write lines in perf's format, and return the end of what they wrote. */
    char *(*write_heading)(char *out, uint64_t size);
    char *(*write_line)(char *out, const struct packet *packet);

    /* Returns how many fields it filled in. */
    size_t (*get_fields)(const struct packet *packet, struct packet_field *fields);

    /* For a format that several CPUs share; see fragments.h. The rest is for all others. */
    const struct fragment_decoder *fragments;

    /* Each stream has this much state, which start(), if there is one, sets up for `size` unbroken
     * bytes. */
    size_t state_size;
    size_t longest_packet;
    bool whole_words; /* a stream ends on a multiple of 8 bytes, and zeros are no packet */
    bool one_heading; /* for all of an unbroken stream, not one for each record */
    void (*start)(void *state, uint64_t size);

    /*
     * Reads one packet from `size` bytes, at least 1, that lie at `position` in their stream.
     * False, with no effect, if it needs more.
     */
    bool (*next)(void *state, const uint8_t *bytes, size_t size, uint64_t position,
                 struct packet *packet);

    /* Optional. Why the stream as a whole makes no sense, or NULL. */
    const char *(*get_fault)(const void *state);

    /* Optional. False if the packet is no reading. */
    bool (*get_reading)(const struct packet *packet, struct counter_reading *reading);
};

/* Ends with NULL. */
extern const struct decoder *const decoders[];

/* Lists the bytes of any trace, in hex. */
extern const struct decoder hex_decoder;

/* NULL if there is none. `pmu_name` may be NULL. */
const struct decoder *decoder_by_name(const char *name);
const struct decoder *decoder_by_type(uint32_t auxtrace_type, const char *pmu_name);

/* The title of a kind of trace that has no decoder, or NULL. */
const char *foreign_trace_title(uint32_t auxtrace_type);

/* For name_info(): takes the names from a table that ends with a row without one. */
size_t copy_info_names(const struct info_word *table, struct info_word *names, size_t count);

/* A name_info() for a record whose one word is the PMU's type. */
void name_pmu_type(const word_list *words, struct info_word *names);

static inline void set_bad_packet(struct packet *packet)
{
    *packet = (struct packet){.kind = PACKET_BAD, .size = 1};
}

static inline struct packet_field decimal_field(const char *key, uint64_t number)
{
    return (struct packet_field){.key = key, .style = FIELD_DECIMAL, .number = number};
}

static inline struct packet_field hex_field(const char *key, uint64_t number)
{
    return (struct packet_field){.key = key, .style = FIELD_HEX, .number = number};
}

struct packet_field text_field(const char *key, const char *text, size_t length);

/* A little-endian number of up to 8 bytes. */
static inline uint64_t load_le(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;

    while (size--)
        value = value << 8 | bytes[size];
    return value;
}
