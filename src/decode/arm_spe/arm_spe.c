/* Arm SPE packets, in the words of perf 6.12. */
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

enum { BYTE_COLUMNS = 16 };

/* A word of a packet's text, for a payload that has `value` in the bits of `mask`. */
struct word {
    uint32_t mask;
    uint32_t value;
    const char *text;
};

#define FLAG(position, text)                     \
    {                                            \
        1U << (position), 1U << (position), text \
    }

static const char vector_length[] = "EVLEN"; /* the one word that a number follows */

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

static const struct word *const words_by_kind[OP_TYPE + 1] = {
    [EV] = event_words,  [OTHER] = other_words, [SVE_OTHER] = sve_words,
    [LD] = memory_words, [ST] = memory_words,   [BRANCH] = branch_words,
};

static const char *const counter_names[] = {"TOT", "ISSUE", "XLAT"};

/* Address and counter packets are the two that can follow an extended header. */
static uint8_t indexed_kind(uint8_t header, unsigned index)
{
    if ((header & 0xf8) == 0x98)
        return LAT;
    if ((header & 0xf8) == 0xb0)
        return index <= PBT - PC ? (uint8_t)(PC + index) : ADDR;
    return PACKET_BAD;
}

static uint8_t operation_kind(unsigned class, uint8_t payload)
{
    const uint8_t kinds[] = {(payload & 0x89) == 0x08 ? SVE_OTHER : OTHER, payload & 1 ? ST : LD,
                             BRANCH, OP_TYPE};

    return kinds[class];
}

/* Sets the kind, and in `form` the index or class. */
static void read_short_header(const uint8_t *bytes, size_t size, struct packet *packet)
{
    const uint8_t header = bytes[0];

    packet->form = header & 3;
    if (header == 0x71)
        packet->kind = TS;
    else if ((header & 0xce) == 0x42)
        packet->kind = header & 1 ? DATA_SOURCE : EV;
    else if ((header & 0xfc) == 0x64)
        packet->kind = CONTEXT;
    else if ((header & 0xfc) == 0x48)
        packet->kind = operation_kind(packet->form, size > 1 ? bytes[1] : 0);
    else
        packet->kind = indexed_kind(header, packet->form = header & 7);
}

static bool next(void *state, const uint8_t *bytes, size_t size, uint64_t position,
                 struct packet *packet)
{
    const unsigned header_size = is_extended(bytes[0]) ? 2 : 1;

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
        *packet = (struct packet){.kind = END, .size = 1};
    } else {
        read_short_header(bytes, size, packet);
    }
    if (packet->kind == PACKET_BAD)
        set_bad_packet(packet);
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
    case TS:
    case DATA_SOURCE:
        return write_signed(out, (int64_t)payload);
    case CONTEXT:
        return write_labelled(write_0x(out, payload), " el", packet->form + 1U);
    case LAT:
        out = write_text(write_decimal(out, payload), " ");
        return write_text(out, packet->form < COUNT_OF(counter_names) ? counter_names[packet->form]
                                                                      : "");
    case VA:
        return write_0x(out, payload);
    case PA:
        out = write_labelled(write_0x(out, bits(payload, 55, 0)), " ns=", bits(payload, 63, 63));
        out = write_labelled(out, " ch=", bits(payload, 62, 62));
        return write_hex(write_text(out, " pat="), bits(payload, 59, 56), 1);
    case ADDR:
    case OP_TYPE:
        return write_text(write_labelled(write_0x(out, payload), " (", packet->form), ")");
    default:
        out = write_labelled(write_0x(out, bits(payload, 55, 0)), " el", bits(payload, 62, 61));
        return write_labelled(out, " ns=", bits(payload, 63, 63));
    }
}

static char *write_name(char *out, const struct packet *packet)
{
    out = write_packet_bytes(out, packet, BYTE_COLUMNS);
    return write_text(out, packet->kind == PACKET_BAD ? "Bad packet!" : kind_names[packet->kind]);
}

static inline char *write_rest(char *out, const struct packet *packet, uint64_t payload)
{
    if (words_by_kind[packet->kind])
        out = write_words(out, words_by_kind[packet->kind], payload);
    else if (packet->kind > END)
        out = write_payload(write_text(out, " "), packet, payload);
    return write_text(out, "\n");
}

static char *write_line(char *out, const struct packet *packet)
{
    return write_rest(write_name(out, packet), packet, payload_of(packet));
}

/* For each header that stands alone; for the others the size is 0. */
static struct quick_line {
    struct line_form form; /* up to the name */
    struct packet packet;
} quick_lines[256];

static void prepare_list(void)
{
    for (unsigned header = 0; header < COUNT_OF(quick_lines); header++) {
        const uint8_t bytes[BYTE_COLUMNS] = {(uint8_t)header};
        char line[PACKET_TEXT_LIMIT];
        struct packet packet;

        next(NULL, bytes, sizeof bytes, 0, &packet);
        if (is_extended(bytes[0]) || packet.kind == PACKET_BAD)
            continue;
        quick_lines[header].packet = packet;
        packet.bytes = bytes;
        quick_lines[header].form = line_form_of(line, write_name(line, &packet));
    }
}

static __attribute__((noinline)) struct line_form make_form(const uint8_t *bytes, size_t size)
{
    char line[PACKET_TEXT_LIMIT];
    struct packet packet = {0};

    next(NULL, bytes, size, 0, &packet);
    packet.bytes = bytes;
    packet.padding = (uint32_t)size - packet.size;
    return line_form_of(line, write_line(line, &packet));
}

/* Short packets and runs of padding keep coming again. NULL if the line is too long to keep. */
static inline const struct line_form *recall_line(struct line_memo *memo, const uint8_t *bytes,
                                                  size_t size)
{
    const uint64_t key = low_bytes(load_word(bytes), bytes[0] ? size : 1) << 8 | size;
    const size_t slot = slot_of(key, MEMO_BITS);

    if (memo->keys[slot] != key) {
        memo->keys[slot] = key;
        memo->forms[slot] = make_form(bytes, size);
    }
    return memo->forms[slot].length ? &memo->forms[slot] : NULL;
}

static size_t padding_size(const uint8_t *bytes)
{
    const uint64_t first = load_word(bytes), second = load_word(bytes + 8);

    return first    ? (size_t)__builtin_ctzll(first) / 8
           : second ? 8 + (size_t)__builtin_ctzll(second) / 8
                    : BYTE_COLUMNS;
}

static size_t list(void *state, const struct stretch *stretch, struct listing *listing)
{
    enum { LONG_SIZE = 9, LONGEST_NAME = 80 };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct stretch part = *stretch;
    char *out = listing->out;
    size_t at = 0;

    (void)state;
    pthread_once(&once, prepare_list);
    for (size_t size; at < part.starts; at += size) {
        const uint8_t *bytes = part.bytes + at;
        const struct quick_line *quick = &quick_lines[bytes[0]];
        char *line = out;

        size = bytes[0] ? quick->packet.size : padding_size(bytes);
        if (size == LONG_SIZE && bytes[0] && quick->packet.kind != EV) {
            out = write_line_form(line, &quick->form, LONGEST_NAME, part.offset + at);
            put_line_payload(line, bytes, LONG_SIZE);
            out = write_rest(out, &quick->packet, load_word(bytes + 1));
            continue;
        }

        const struct line_form *form = size && (size < LONG_SIZE || !bytes[0])
                                           ? recall_line(&listing->memo, bytes, size)
                                           : NULL;
        if (!form)
            break;
        out = write_line_form(line, form, sizeof *form, part.offset + at);
    }
    listing->out = out;
    return at;
}

static char *write_heading(char *out, uint64_t size)
{
    return write_size_heading(out, "ARM SPE", size, true);
}

static size_t get_fields(const struct packet *packet, struct packet_field *fields)
{
    const uint64_t payload = payload_of(packet);
    const enum kind kind = packet->kind;
    size_t count = 0;

    if (kind == END)
        return 0;
    fields[count++] = hex_field("payload", payload);
    if (words_by_kind[kind]) {
        char text[sizeof fields->text];
        const char *end = write_words(text, words_by_kind[kind], payload);

        fields[count++] = text_field("flags", text + 1, end > text ? (size_t)(end - text) - 1 : 0);
    }
    if (kind == LAT)
        fields[count++] = decimal_field("cycles", payload);
    if (kind == LAT || kind == CONTEXT || kind == ADDR || kind == OP_TYPE)
        fields[count++] = decimal_field("index", packet->form);
    if (kind >= PC && kind <= PBT)
        fields[count++] =
            hex_field("address", kind == PA ? bits(payload, 55, 0) : full_address(payload));
    if (kind == PC || kind == TGT || kind == PBT)
        fields[count++] = decimal_field("el", bits(payload, 62, 61));
    return count;
}

static void name_info(const word_list *words, struct info_word *names)
{
    static const struct info_word version_1[] = {
        {"PMU Type", false}, {"Per CPU mmaps", false}, {0}};
    static const struct info_word header[] = {{"Header version", false},
                                              {"Header size", false},
                                              {"PMU Type", false},
                                              {"CPU count", false},
                                              {0}};
    static const struct info_word block[] = {
        {"Magic", true},     {"CPU", false},          {"Parameters", false},  {"MIDR", true},
        {"PMU Type", false}, {"Min interval", false}, {"Event filter", true}, {0}};

    /* Version 1 has no version word, and is known by its length. */
    if (words->count <= 2) {
        copy_info_names(version_1, names, words->count);
        return;
    }
    copy_info_names(header, names, words->count);
    for (uint64_t at = words->items[1]; at >= 4 && at < words->count - 2;) {
        const uint64_t left = words->count - at;
        const uint64_t length = words->items[at + 2] < left - 3 ? 3 + words->items[at + 2] : left;

        copy_info_names(block, names + at, length);
        at += length;
    }
}

const struct decoder arm_spe_decoder = {
    .name = "arm_spe",
    .title = "Arm SPE",
    .auxtrace_type = 4,
    .kind_names = kind_names,
    .roles = {.sync = "TS END"},
    .topics = spe_topics,
    .perf_command = "perf report",
    .name_info = name_info,
    .write_heading = write_heading,
    .write_line = write_line,
    .get_fields = get_fields,
    .longest_packet = BYTE_COLUMNS,
    .state_size = sizeof(struct spe_state),
    .next = next,
    .find_sync = spe_find_sync,
    .is_at_rest = spe_is_at_rest,
    .glean = spe_glean,
    .scan = spe_scan,
    .list = list,
};
