/*
 * A trace format: bytes in, packets out. A decoder opens no file, prints nothing and never exits;
 * it only formats text into memory that it is given.
 */
#pragma once

#include "pmu/base/problems.h"

#include <endian.h>
#include <string.h>

enum {
    PACKET_SIZE_LIMIT = 1024,      /* the most bytes that any decoder needs in order to decide */
    PACKET_TEXT_LIMIT = 16 * 1024, /* the most text that it writes for a packet or a heading */
    PACKET_FIELD_LIMIT = 16,
    PACKET_KIND_LIMIT = 128,
    SYNC_SIZE_LIMIT = 256, /* the most bytes that it needs in order to know a sync point */
    LIST_GROWTH = 128,     /* the most text that it lists for each byte */
    BULK_MARGIN = 128,     /* how far a function for many packets may read past their starts */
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
    void *state;       /* as the decoder left it after this packet */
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

/* Bytes for a function that takes many packets at once. BULK_MARGIN more of the stream follow. */
struct stretch {
    const uint8_t *bytes;
    size_t starts;     /* a packet may start in this many */
    uint64_t offset;   /* in its record */
    uint64_t position; /* in its stream */
};

/* From the trace's ticks to the nanoseconds of the records. It is unknown if `multiplier` is 0. */
struct tick_clock {
    uint64_t shift;
    uint64_t multiplier;
    uint64_t zero;
};

/* What a file says about its trace. */
struct trace_facts {
    word_list info;    /* the words of the AUXTRACE_INFO record */
    uint64_t config;   /* of the trace event */
    const char *cpuid; /* may be NULL */
    struct tick_clock clock;
    uint64_t beat_ticks; /* 0 if it is unknown, or the format has no beat */
    bool snapshots;      /* each unbroken run starts wherever its ring had wrapped */
    bool filtered;       /* by address */
};

/* A file of bare trace. */
struct extract {
    char *name;
    size_t queue;
    int32_t cpu; /* that wrote it, or -1 */
    bool raw;    /* as in struct fragment */
    uint64_t size;
};

typedef ARRAY_OF(struct extract) extract_list;

struct setup_file {
    char *name;
    char *text;
};

/* What another tool needs beside bare trace. It owns its strings. */
struct tool_setup {
    ARRAY_OF(struct setup_file) files;
    char *command; /* to run in their folder */
};

/* What kinds of packet mean to a verdict: shell patterns for their names, between spaces. */
struct packet_roles {
    const char *sync;      /* NULL if the format needs none */
    const char *overflow;  /* the CPU dropped packets */
    const char *malformed; /* beside BAD */
    const char *flow;      /* a traced program did something */
};

struct gleanings;
struct listing;

struct decoder {
    const char *name; /* the family's */
    const char *title;
    uint32_t auxtrace_type;
    const char *pmu_prefix;        /* tells it from another kind of trace that has the same type */
    const char *const *kind_names; /* ends with NULL */
    struct packet_roles roles;
    uint8_t beat_kind;          /* a packet that comes every `beat_ticks` while the trace is on */
    const struct topic *topics; /* ends with a row that has no key; may be NULL */
    const char *perf_command;   /* that decodes it in full; NULL if there is none */
    bool needs_code;            /* for that */

    /* Optional. Completes the facts from their AUXTRACE_INFO words. */
    void (*read_info)(struct trace_facts *facts);

    /* Optional. There is at least one extract. */
    void (*describe)(const struct trace_facts *facts, const extract_list *extracts,
                     struct tool_setup *setup);

    /* Names the words that it knows. `names` is zeroed and as long as `words`. */
    void (*name_info)(const word_list *words, struct info_word *names);

    /* These write lines in perf's format, and return the end of what they wrote. */
    char *(*write_heading)(char *out, uint64_t size);
    char *(*write_line)(char *out, const struct packet *packet);

    /* Returns how many fields it filled in. */
    size_t (*get_fields)(const struct packet *packet, struct packet_field *fields);

    /* For a format that several CPUs share; see fragments.h. The rest is for all others. */
    const struct fragment_decoder *fragments;

    /* Each stream has this much state, zeroed. start() may set it up for `size` unbroken bytes. */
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

    /*
     * Optional. The first place at which decoding can start afresh, or `size`. It may be a guess:
     * one is checked against where the packet before it ends, and against is_at_rest().
     */
    size_t (*find_sync)(const uint8_t *bytes, size_t size, uint64_t position);
    bool (*is_at_rest)(const void *state);

    /* Optional. Notes all that the packet says, but does not count it. */
    void (*glean)(const struct packet *packet, struct gleanings *gleanings);

    /*
     * Optional and only for speed. Each takes packets until it meets one that it leaves to next(),
     * and returns how many bytes they had. scan() counts and gleans them. list() writes their
     * lines, for which it has room of LIST_GROWTH for each start, and of one line more.
     * It gets only offsets that fit in 32 bits.
     */
    size_t (*scan)(void *state, const struct stretch *stretch, struct gleanings *gleanings);
    size_t (*list)(void *state, const struct stretch *stretch, struct listing *listing);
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

/* 0 if the record is too short to have it. */
static inline uint64_t info_word(const struct trace_facts *facts, uint64_t index)
{
    return index < facts->info.count ? facts->info.items[index] : 0;
}

/* Whether a kind's name has that role. `role` may be NULL. */
bool has_role(const char *role, const char *kind_name);

/* Returns the ticks as they are if the clock is unknown. */
uint64_t clock_time(const struct tick_clock *clock, uint64_t ticks);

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

/* The same for all 8, in one instruction. */
static inline uint64_t load_word(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

/* `count` is from 0 to 8. */
static inline uint64_t low_bytes(uint64_t word, size_t count)
{
    return word & ~(UINT64_MAX << 4 * count << 4 * count);
}
