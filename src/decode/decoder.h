/*
 * The interface of a trace format, which turns bytes into packets. A decoder opens no file, prints
 * nothing and never exits. It writes text only into memory that the caller provides.
 */
#pragma once

#include "pmu/base/problems.h"
#include "src/decode/aux_causes.h"

#include <endian.h>
#include <string.h>

enum {
    PACKET_SIZE_LIMIT = 1024,      /* the most bytes that next() may need */
    PACKET_TEXT_LIMIT = 16 * 1024, /* the longest text of one packet or heading */
    PACKET_FIELD_LIMIT = 16,
    PACKET_KIND_LIMIT = 128,
    SYNC_SIZE_LIMIT = 256,  /* the most bytes that find_sync() may need */
    LIST_GROWTH = 128,      /* the most characters that list() writes for each byte */
    FAST_PATH_MARGIN = 128, /* how far a fast path may read beyond byte_range.starts */
};

/* The packet kinds of every decoder start with these values. */
enum {
    PACKET_BAD, /* bytes that could not be decoded */
    PACKET_PAD,
    PACKET_FIRST_OWN_KIND,
};

struct packet {
    /* Set by the decoder. */
    uint8_t kind;
    uint8_t form; /* the packet's layout, for the decoder's own use */
    /* Perf prints following zero bytes on the packet's line, up to this total size. */
    uint8_t folds_to;
    uint32_t size;

    /* Set by the caller, before the packet is passed to other operations. */
    const uint8_t *bytes;
    void *state;       /* the decoder's state after this packet */
    uint64_t offset;   /* in the chunk */
    uint64_t position; /* in the stream */
    uint32_t padding;  /* the number of zero bytes that are printed on the packet's line */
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

/* How dump labels and prints a word of the AUXTRACE_INFO record. */
struct info_word_name {
    const char *name; /* NULL for an unknown word */
    bool hex;
};

/* The input of a fast path. Another FAST_PATH_MARGIN bytes of the stream follow `starts`. */
struct byte_range {
    const uint8_t *bytes;
    size_t starts;     /* packets may start in this many bytes */
    uint64_t offset;   /* in the chunk */
    uint64_t position; /* in the stream */
};

/* Converts trace timestamps to perf time, as TIME_CONV does. `multiplier` is 0 if it is unknown. */
struct tick_clock {
    uint64_t shift;
    uint64_t multiplier;
    uint64_t zero;

    /* A timestamp lacks this many high bits. They come from a whole reading of the counter. */
    unsigned missing_bits;
    uint64_t reference;
};

/* What AUXTRACE_INFO and the file's header say about the trace. */
struct trace_info {
    word_list words;      /* the words of the AUXTRACE_INFO record */
    uint64_t config;      /* perf_event_attr.config of the trace event */
    const char *cpuid;    /* may be NULL */
    word_list midrs;      /* of Arm cores, by CPU; 0 for a CPU that the file does not describe */
    const char *pmu_name; /* may be NULL */
    struct tick_clock clock;
    uint64_t mtc_ticks; /* timestamp ticks between two MTC packets; 0 if unknown */
    bool snapshots; /* the AUX buffer was in overwrite mode, so trace starts at an arbitrary byte */
    bool filtered;  /* an address filter was set */
    bool software;  /* soft_pt made the trace, not a trace unit */
    const struct aux_cause *aux_causes; /* the family's own, or NULL */

    /* Why the hardware could not have traced, as a clause, and the remedy. NULL if unknown. */
    const char *disabled_cause, *disabled_remedy;
};

/* A file of raw trace that `auxcap extract` wrote. */
struct raw_file {
    char *name;
    size_t queue;
    int32_t cpu; /* the CPU that wrote the trace, or -1 */
    bool raw;    /* CoreSight trace without formatter frames */
    uint64_t size;
};

typedef ARRAY_OF(struct raw_file) raw_file_list;

struct setup_file {
    char *name;
    char *text;
};

/* What another tool needs beside the raw trace files. The struct owns its strings. */
struct tool_setup {
    ARRAY_OF(struct setup_file) files;
    char *command; /* to be run in the folder of the files */
};

/*
 * The packets that matter to the verdict. Each role lists shell patterns for packet names,
 * separated by spaces.
 */
struct packet_roles {
    const char *sync;      /* a decoder can start here; NULL if the format needs no sync points */
    const char *overflow;  /* the CPU dropped packets */
    const char *malformed; /* undecodable bytes, in addition to PACKET_BAD */
    const char *flow;      /* the traced program executed code */
    const char *branch;    /* the trace tells where execution went; NULL if no packet does */
};

struct segment_stats;
struct dump_listing;

/*
 * Turns bytes into packets, and packets into text. A format that is decoded in fragments has only
 * write_line() and get_fields() here; see fragments.h.
 */
struct packet_ops {
    const char *const *kind_names; /* indexed by packet kind; ends with NULL */
    size_t state_size;             /* each stream has this many bytes of state, zeroed at first */
    size_t longest_packet;
    size_t spare_size; /* auxcap ends each AUXTRACE record with so many zeros, which are no trace */
    bool
        whole_words; /* a stream ends on a multiple of 8 bytes, and AUXTRACE padding is no packet */
    bool one_heading; /* dump prints one heading for contiguous chunks, not one for each chunk */

    /* Optional. Prepares the state for `size` bytes of contiguous trace. */
    void (*start)(void *state, uint64_t size);

    /*
     * Parses one packet from `size` bytes, at least 1, that lie at `position` in their stream.
     * Returns false, and leaves the state alone, if the packet needs more bytes.
     */
    bool (*next)(void *state, const uint8_t *bytes, size_t size, uint64_t position,
                 struct packet *packet);

    /* Optional. Returns why the stream as a whole cannot be decoded, or NULL. */
    const char *(*get_error)(const void *state);

    /*
     * Optional. Returns the offset of the first sync point, or `size` if there is none. The result
     * may be a guess. The caller checks that the previous packet ends at the sync point, and that
     * at_record_boundary() holds there.
     */
    size_t (*find_sync)(const uint8_t *bytes, size_t size, uint64_t position);
    bool (*at_record_boundary)(const void *state);

    /* These functions write lines in perf's format, and return the end of the text. */
    char *(*write_heading)(char *out, uint64_t size);
    char *(*write_line)(char *out, const struct packet *packet);

    /* Fills in the packet's fields for JSON, and returns their number. */
    size_t (*get_fields)(const struct packet *packet, struct packet_field *fields);

    /* Optional. The thread that runs from this packet on, or -1. The packet must have its text. */
    int32_t (*get_thread)(const struct packet *packet);

    /*
     * Optional fast path of next() and write_line(). Writes lines until it meets a packet that it
     * leaves to next(), and returns the number of bytes consumed. The output has room for
     * LIST_GROWTH characters for each byte, and for one line more. All offsets fit in 32 bits.
     */
    size_t (*list)(void *state, const struct byte_range *range, struct dump_listing *listing);
};

/* Collects the statistics for a summary. Every member is optional. */
struct stats_ops {
    struct packet_roles roles;
    uint8_t mtc_kind;           /* the kind of packet that comes every `mtc_ticks` while tracing */
    const char *padding_remedy; /* for a trace that is nearly all segment_stats.padding_bytes */
    const struct metric *metrics; /* ends with a row that has no key */

    /* Adds the packet's contents to the statistics. The caller counts the packet itself. */
    void (*collect)(const struct packet *packet, struct segment_stats *stats);

    /*
     * Fast path of next() and collect(), which also counts the packets. Stops at a packet that it
     * leaves to next(), and returns the number of bytes consumed.
     */
    size_t (*scan)(void *state, const struct byte_range *range, struct segment_stats *stats);
};

/* Hands the trace to other tools. Every member is optional. */
struct export_ops {
    const char *perf_command; /* the perf command that decodes the trace in full */
    bool needs_code;          /* a full decode needs the traced binaries */

    /*
     * Adds the files and the command with which another tool reads the raw trace files, of which
     * there is at least one. `session` is the result of fragment_decoder.open(), or NULL.
     */
    void (*add_setup)(const struct trace_info *info, const void *session,
                      const raw_file_list *raw_files, struct tool_setup *setup);
};

struct decoder {
    const char *name; /* the name of the PMU family */
    const char *title;
    uint32_t auxtrace_type;
    const char *pmu_prefix; /* tells this format from another that has the same auxtrace_type */

    /* Optional. Completes `info` from the words of the AUXTRACE_INFO record. */
    void (*read_info)(struct trace_info *info);

    /* Names the AUXTRACE_INFO words for dump. `names` is zeroed, and is as long as `words`. */
    void (*name_info)(const word_list *words, struct info_word_name *names);

    const struct fragment_decoder *fragments; /* NULL unless several CPUs can share a buffer */
    const struct operation_ops *operations;   /* NULL unless its records are sampled operations */
    struct packet_ops packets;
    struct stats_ops stats;
    struct export_ops exports;
};

/* All decoders. The list ends with NULL. */
extern const struct decoder *const decoders[];

/* The fallback for an unknown format, which prints the bytes in hex. */
extern const struct decoder hex_decoder;

/* These functions return NULL if no decoder matches. `pmu_name` may be NULL. */
const struct decoder *decoder_by_name(const char *name);
const struct decoder *decoder_by_type(uint32_t auxtrace_type, const char *pmu_name);

/* Returns the title of a format that perf knows and auxcap cannot decode, or NULL. */
const char *decoder_foreign_title(uint32_t auxtrace_type);

/*
 * Copies up to `count` names from a table that ends with an empty row. Returns the number copied.
 */
size_t info_words_copy(const struct info_word_name *table, struct info_word_name *names,
                       size_t count);

/* The name_info() of a format whose only AUXTRACE_INFO word is the PMU type. */
void info_words_name_pmu_type(const word_list *words, struct info_word_name *names);

/* Returns a word of the AUXTRACE_INFO record, or 0 if the record is too short. */
static inline uint64_t trace_info_word(const struct trace_info *info, uint64_t index)
{
    return index < info->words.count ? info->words.items[index] : 0;
}

/* Whether the packet name matches a member of struct packet_roles. `role` may be NULL. */
bool packet_has_role(const char *role, const char *kind_name);

/* Converts ticks to nanoseconds. Returns the ticks unchanged if the clock is unknown. */
uint64_t tick_clock_time(const struct tick_clock *clock, uint64_t ticks);
/* The reverse, exact only in its high bits. 0 if the time or the clock is unknown. */
uint64_t tick_clock_rough_ticks(const struct tick_clock *clock, uint64_t time);

static inline void packet_set_bad(struct packet *packet)
{
    *packet = (struct packet){.kind = PACKET_BAD, .size = 1};
}

static inline struct packet_field packet_field_decimal(const char *key, uint64_t number)
{
    return (struct packet_field){.key = key, .style = FIELD_DECIMAL, .number = number};
}

static inline struct packet_field packet_field_hex(const char *key, uint64_t number)
{
    return (struct packet_field){.key = key, .style = FIELD_HEX, .number = number};
}

struct packet_field packet_field_text(const char *key, const char *text, size_t length);

/* Loads a little-endian number of up to 8 bytes. */
static inline uint64_t decode_load_le(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;

    while (size--)
        value = value << 8 | bytes[size];
    return value;
}

/* Loads a little-endian number of exactly 8 bytes, in one instruction. */
static inline uint64_t decode_load_word(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

/* Keeps the low `count` bytes of the word. `count` is from 0 to 8. */
static inline uint64_t decode_low_bytes(uint64_t word, size_t count)
{
    return word & ~(UINT64_MAX << 4 * count << 4 * count);
}
