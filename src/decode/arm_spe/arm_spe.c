/* Parses Arm SPE packets, and writes them as perf 6.12 does. */
#include "pmu/base/perf_abi.h"
#include "src/decode/arm_spe/spe.h"
#include "src/decode/dump_line.h"

#include <pthread.h>

/* clang-format off */
static const char *const kind_names[] = {
    "BAD", "PAD", "END", "TS", "EV", "DATA-SOURCE", "CONTEXT", "LAT",
    "PC", "TGT", "VA", "PA", "PBT", "ADDR",
    "OTHER", "SVE-OTHER", "LD", "ST", "B", "OP-TYPE", NULL,
};
/* clang-format on */

enum { BYTE_COLUMNS = 16, LONGEST_NAME = 80 };

/* A word in a packet's text. The word is printed if (payload & mask) == value. */
struct word {
    uint32_t mask;
    uint32_t value;
    const char *text;
};

#define FLAG(position, text)                     \
    {                                            \
        1U << (position), 1U << (position), text \
    }

static const char vector_length[] = "EVLEN"; /* the only word that is followed by a number */

/* clang-format off */
static const struct word event_words[] = {
    FLAG(0, "EXCEPTION-GEN"), FLAG(1, "RETIRED"), FLAG(2, "L1D-ACCESS"), FLAG(3, "L1D-REFILL"),
    FLAG(4, "TLB-ACCESS"), FLAG(5, "TLB-REFILL"), FLAG(6, "NOT-TAKEN"), FLAG(7, "MISPRED"),
    FLAG(8, "LLC-ACCESS"), FLAG(9, "LLC-REFILL"), FLAG(10, "REMOTE-ACCESS"), FLAG(11, "ALIGNMENT"),
    FLAG(17, "SVE-PARTIAL-PRED"), FLAG(18, "SVE-EMPTY-PRED"), {0},
};
static const struct word other_words[] = {{1, 1, "COND-SELECT"}, {1, 0, "INSN-OTHER"}, {0}};
static const struct word sve_words[] = {{0, 0, vector_length}, FLAG(1, "FP"), FLAG(2, "PRED"), {0}};
static const struct word memory_words[] = {
    {0xe6, 0x06, "AT"}, {0xea, 0x0a, "EXCL"}, {0xf2, 0x12, "AR"},
    {0xfe, 0x00, "GP-REG"}, {0xfe, 0x04, "SIMD-FP"}, {0xfe, 0x10, "UNSPEC-REG"},
    {0xfe, 0x30, "NV-SYSREG"}, {0xfe, 0x14, "MTE-TAG"}, {0xfe, 0x20, "MEMCPY"}, {0xff, 0x25, "MEMSET"},
    {0x0a, 0x08, vector_length}, {0x0e, 0x0c, "PRED"}, {0x8a, 0x88, "SG"}, {0},
};
static const struct word branch_words[] = {
    FLAG(0, "COND"), FLAG(1, "IND"), FLAG(2, "GCS"),
    {0x18, 0x08, "CR-BL"}, {0x18, 0x10, "CR-RET"}, {0x18, 0x18, "CR-NON-BL-RET"}, {0},
};
/* clang-format on */

static const struct word *const words_by_kind[SPE_OP_TYPE + 1] = {
    [SPE_EV] = event_words,  [SPE_OTHER] = other_words, [SPE_SVE_OTHER] = sve_words,
    [SPE_LD] = memory_words, [SPE_ST] = memory_words,   [SPE_BRANCH] = branch_words,
};

static const char *const counter_names[] = {"TOT", "ISSUE", "XLAT"};

/* Only address and counter packets can have an extended header. */
static uint8_t indexed_kind(uint8_t header, unsigned index)
{
    if ((header & 0xf8) == 0x98)
        return SPE_LAT;
    if ((header & 0xf8) == 0xb0)
        return index <= SPE_PBT - SPE_PC ? (uint8_t)(SPE_PC + index) : SPE_ADDR;
    return PACKET_BAD;
}

static uint8_t operation_kind(unsigned class, uint8_t payload)
{
    const uint8_t kinds[] = {(payload & SPE_SVE_MASK) == SPE_SVE_VALUE ? SPE_SVE_OTHER : SPE_OTHER,
                             payload & 1 ? SPE_ST : SPE_LD, SPE_BRANCH, SPE_OP_TYPE};

    return kinds[class];
}

/* Sets packet->kind, and stores the header's index or class in packet->form. */
static void read_short_header(const uint8_t *bytes, size_t size, struct packet *packet)
{
    const uint8_t header = bytes[0];

    packet->form = header & 3;
    if (header == 0x71)
        packet->kind = SPE_TS;
    else if ((header & 0xce) == 0x42)
        packet->kind = header & 1 ? SPE_DATA_SOURCE : SPE_EV;
    else if ((header & 0xfc) == 0x64)
        packet->kind = SPE_CONTEXT;
    else if ((header & 0xfc) == 0x48)
        packet->kind = operation_kind(packet->form, size > 1 ? bytes[1] : 0);
    else
        packet->kind = indexed_kind(header, packet->form = header & 7);
}

static bool next(void *state, const uint8_t *bytes, size_t size, uint64_t position,
                 struct packet *packet)
{
    const unsigned header_size = spe_is_extended(bytes[0]) ? 2 : 1;

    (void)state;
    if (size < header_size)
        return false;

    const uint8_t header = bytes[header_size - 1];
    *packet = (struct packet){.size = header_size + (1U << (header >> 4 & 3))};
    if (!header) {
        const unsigned alignment = header_size == 2 ? 2U << (bytes[0] & 3) : 1;

        *packet = (struct packet){.kind = PACKET_PAD,
                                  .folds_to = BYTE_COLUMNS,
                                  .size = alignment - (unsigned)(position % alignment)};
    } else if (header_size == 2) {
        packet->form = (uint8_t)((bytes[0] & 3) << 3 | (header & 7));
        packet->kind = indexed_kind(header, packet->form);
    } else if (header == 0x01) {
        *packet = (struct packet){.kind = SPE_END, .size = 1};
    } else {
        read_short_header(bytes, size, packet);
    }
    if (packet->kind == PACKET_BAD)
        packet_set_bad(packet);
    return packet->size <= size;
}

static char *write_words(char *out, const struct word *words, uint64_t payload)
{
    for (const struct word *word = words; word->text; word++) {
        if ((payload & word->mask) != word->value)
            continue;
        out = write_text(write_text(out, " "), word->text);
        if (word->text == vector_length)
            out = write_decimal(write_text(out, " "), 32U << bits(payload, 6, 4));
    }
    return out;
}

static inline char *write_labelled(char *out, const char *label, uint64_t value)
{
    return write_decimal(write_text(out, label), value);
}

static inline char *write_payload(char *out, const struct packet *packet, uint64_t payload)
{
    switch (packet->kind) {
    case SPE_TS:
    case SPE_DATA_SOURCE:
        return write_signed(out, (int64_t)payload);
    case SPE_CONTEXT:
        return write_labelled(write_0x(out, payload), " el", packet->form + 1U);
    case SPE_LAT:
        out = write_text(write_decimal(out, payload), " ");
        return write_text(out, packet->form < COUNT_OF(counter_names) ? counter_names[packet->form]
                                                                      : "");
    case SPE_VA:
        return write_0x(out, payload);
    case SPE_PA:
        out = write_labelled(write_0x(out, bits(payload, 55, 0)), " ns=", bits(payload, 63, 63));
        out = write_labelled(out, " ch=", bits(payload, 62, 62));
        return write_hex(write_text(out, " pat="), bits(payload, 59, 56), 1);
    case SPE_ADDR:
    case SPE_OP_TYPE:
        return write_text(write_labelled(write_0x(out, payload), " (", packet->form), ")");
    default:
        out = write_labelled(write_0x(out, bits(payload, 55, 0)), " el", bits(payload, 62, 61));
        return write_labelled(out, " ns=", bits(payload, 63, 63));
    }
}

static char *write_name(char *out, const struct packet *packet)
{
    out = dump_write_bytes(out, packet, BYTE_COLUMNS);
    return write_text(out, packet->kind == PACKET_BAD ? "Bad packet!" : kind_names[packet->kind]);
}

static inline char *write_rest(char *out, const struct packet *packet, uint64_t payload)
{
    if (words_by_kind[packet->kind])
        out = write_words(out, words_by_kind[packet->kind], payload);
    else if (packet->kind > SPE_END)
        out = write_payload(write_text(out, " "), packet, payload);
    return write_text(out, "\n");
}

static char *write_line(char *out, const struct packet *packet)
{
    return write_rest(write_name(out, packet), packet, spe_payload(packet));
}

/* Indexed by a one-byte header. packet.size is 0 for an extended or invalid header. */
static struct fast_line {
    struct line_template text; /* the line up to the end of the packet's name */
    struct packet packet;
} fast_lines[256];

static void prepare_list(void)
{
    for (unsigned header = 0; header < COUNT_OF(fast_lines); header++) {
        const uint8_t bytes[BYTE_COLUMNS] = {(uint8_t)header};
        char line[PACKET_TEXT_LIMIT];
        struct packet packet;

        next(NULL, bytes, sizeof bytes, 0, &packet);
        if (spe_is_extended(bytes[0]) || packet.kind == PACKET_BAD)
            continue;
        fast_lines[header].packet = packet;
        packet.bytes = bytes;
        fast_lines[header].text = line_template_of(line, write_name(line, &packet));
    }
}

/* Writes the line of a packet with a one-byte header, or of a run of padding. */
static __attribute__((noinline)) char *write_uncached(char *line, const uint8_t *bytes, size_t size,
                                                      uint64_t offset)
{
    const struct fast_line *fast = &fast_lines[bytes[0]];
    struct packet packet = {0};

    if (fast->packet.kind > SPE_END && fast->packet.kind < SPE_OTHER) {
        char *out = line_template_write(line, &fast->text, LONGEST_NAME, offset);

        dump_put_payload(line, bytes, size);
        return write_rest(out, &fast->packet,
                          decode_low_bytes(decode_load_word(bytes + 1), size - 1));
    }
    next(NULL, bytes, size, 0, &packet);
    packet.bytes = bytes;
    packet.offset = offset;
    packet.padding = (uint32_t)size - packet.size;
    return write_line(line, &packet);
}

/* Short packets, events and runs of padding repeat often. `key` must tell the whole line. */
static inline char *write_cached(struct line_cache *cache, uint64_t key, char *line,
                                 const uint8_t *bytes, size_t size, uint64_t offset)
{
    const size_t slot = hash_bucket(key, LINE_CACHE_BITS);
    struct line_template *cached = &cache->lines[slot];

    if (cache->keys[slot] == key)
        return line_template_write(line, cached, sizeof *cached, offset);

    char *end = write_uncached(line, bytes, size, offset);
    if ((size_t)(end - line) <= sizeof cached->text) {
        cache->keys[slot] = key;
        memcpy(cached->text, line, sizeof cached->text);
        cached->length = (uint8_t)(end - line);
    }
    return end;
}

static size_t padding_size(const uint8_t *bytes)
{
    const uint64_t first = decode_load_word(bytes), second = decode_load_word(bytes + 8);

    return first    ? (size_t)__builtin_ctzll(first) / 8
           : second ? 8 + (size_t)__builtin_ctzll(second) / 8
                    : BYTE_COLUMNS;
}

static size_t list(void *state, const struct byte_range *range, struct dump_listing *listing)
{
    enum { LONG_SIZE = 9, KEY_PAYLOAD_BITS = 48 };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct byte_range part = *range;
    char *out = listing->out;
    size_t at = 0;

    (void)state;
    pthread_once(&once, prepare_list);
    for (size_t size; at < part.starts; at += size) {
        const uint8_t *bytes = part.bytes + at;
        const struct fast_line *fast = &fast_lines[bytes[0]];
        char *line = out;

        size = bytes[0] ? fast->packet.size : padding_size(bytes);
        if (!size)
            break;

        const uint64_t payload =
            decode_low_bytes(decode_load_word(bytes + 1), bytes[0] ? size - 1 : 0);
        if (size == LONG_SIZE && bytes[0] && fast->packet.kind != SPE_EV) {
            out = line_template_write(line, &fast->text, LONGEST_NAME, part.offset + at);
            dump_put_payload(line, bytes, LONG_SIZE);
            out = write_rest(out, &fast->packet, payload);
        } else if (payload >> KEY_PAYLOAD_BITS) {
            out = write_uncached(line, bytes, size, part.offset + at);
        } else {
            out = write_cached(&listing->cache, payload << 16 | (uint64_t)bytes[0] << 8 | size,
                               line, bytes, size, part.offset + at);
        }
    }
    listing->out = out;
    return at;
}

static char *write_events(char *out, uint64_t events)
{
    char text[OPERATION_TEXT_LIMIT];
    const size_t size = (size_t)(write_words(text, event_words, events) - text);

    return size ? mempcpy(out, text + 1, size - 1) : out;
}

static char *write_heading(char *out, uint64_t size)
{
    return dump_write_heading(out, "ARM SPE", size, true);
}

static size_t get_fields(const struct packet *packet, struct packet_field *fields)
{
    const uint64_t payload = spe_payload(packet);
    const enum spe_kind kind = packet->kind;
    size_t count = 0;

    if (kind == SPE_END)
        return 0;
    fields[count++] = packet_field_hex("payload", payload);
    if (words_by_kind[kind]) {
        char text[sizeof fields->text];
        const char *end = write_words(text, words_by_kind[kind], payload);

        fields[count++] =
            packet_field_text("flags", text + 1, end > text ? (size_t)(end - text) - 1 : 0);
    }
    if (kind == SPE_LAT)
        fields[count++] = packet_field_decimal("cycles", payload);
    if (kind == SPE_LAT || kind == SPE_CONTEXT || kind == SPE_ADDR || kind == SPE_OP_TYPE)
        fields[count++] = packet_field_decimal("index", packet->form);
    if (kind >= SPE_PC && kind <= SPE_PBT)
        fields[count++] = packet_field_hex("address", kind == SPE_PA ? bits(payload, 55, 0)
                                                                     : spe_full_address(payload));
    if (kind == SPE_PC || kind == SPE_TGT || kind == SPE_PBT)
        fields[count++] = packet_field_decimal("el", bits(payload, 62, 61));
    return count;
}

static void name_info(const word_list *words, struct info_word_name *names)
{
    static const struct info_word_name version_1[] = {
        {"PMU Type", false}, {"Per CPU mmaps", false}, {0}};
    static const struct info_word_name header[] = {{"Header version", false},
                                                   {"Header size", false},
                                                   {"PMU Type", false},
                                                   {"CPU count", false},
                                                   {0}};
    static const struct info_word_name block[] = {
        {"Magic", true},     {"CPU", false},          {"Parameters", false},  {"MIDR", true},
        {"PMU Type", false}, {"Min interval", false}, {"Event filter", true}, {0}};

    /* Version 1 of the record has no version word, and is recognized by its length. */
    if (words->count <= 2) {
        info_words_copy(version_1, names, words->count);
        return;
    }
    info_words_copy(header, names, words->count);
    for (uint64_t at = words->items[1]; at >= 4 && at < words->count - 2;) {
        const uint64_t left = words->count - at;
        const uint64_t length = words->items[at + 2] < left - 3 ? 3 + words->items[at + 2] : left;

        info_words_copy(block, names + at, (size_t)length);
        at += length;
    }
}

/* The driver reads the collision bit only when the buffer reaches its limit, and so misses some. */
static const struct aux_cause aux_causes[] = {
    {PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL, AUX_ALWAYS, AUX_GAP_AFTER, "partial",
     "SPE stopped at a record that it could not write in full",
     "Raise aux_size (-m ,SIZE), so that SPE reaches the buffer's limit less often; also see "
     "dmesg"},
    {PERF_AUX_FLAG_TRUNCATED, AUX_ALWAYS, AUX_GAP_AFTER, "buffer_full", "a trace buffer was full",
     "Raise aux_size (-m ,SIZE) or the period (-c)"},
    {PERF_AUX_FLAG_COLLISION, AUX_ALWAYS, AUX_LOSS_WITHIN, "collisions",
     "samples collided and were dropped at least",
     "Raise the period (-c). The driver does not count each collision, but the event "
     "sample_collision does"},
    {0},
};

static void read_info(struct trace_info *info)
{
    info->aux_causes = aux_causes;
    spe_read_midrs(info);
}

const struct decoder arm_spe_decoder = {
    .name = "arm_spe",
    .title = "Arm SPE",
    .auxtrace_type = 4,
    .read_info = read_info,
    .name_info = name_info,
    .operations =
        &(const struct operation_ops){spe_add_to_operation, write_events, spe_write_source},
    .packets =
        {
            .kind_names = kind_names,
            .write_heading = write_heading,
            .write_line = write_line,
            .get_fields = get_fields,
            .longest_packet = BYTE_COLUMNS,
            .state_size = sizeof(struct spe_state),
            .next = next,
            .find_sync = spe_find_sync,
            .at_record_boundary = spe_at_record_boundary,
            .list = list,
        },
    .stats =
        {
            .roles = {.sync = "TS END"},
            .padding_remedy =
                "The driver pads the buffer whenever sampling restarts, so few samples "
                "lie between restarts. Lower the period (-c), or filter out less",
            .metrics = spe_metrics,
            .collect = spe_collect,
            .scan = spe_scan,
        },
    .exports =
        {
            .perf_command = "perf report",
        },
};
