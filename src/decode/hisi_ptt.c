/* HiSilicon PTT: an entry of four or eight words for each PCIe packet (TLP). */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/decode/dump_line.h"
#include "src/decode/stats.h"

enum {
    TLP = PACKET_FIRST_OWN_KIND,
    WORD = 4,
    SHORT_ENTRY = 4 * WORD,
    LONG_ENTRY = 8 * WORD,
    LABEL_GAP = 33,
};

struct entry_word {
    uint8_t index;
    const char *label;
    const char *key;
};

static const struct entry_word short_words[] = {
    {1, "Header DW1", "dw1"}, {2, "Header DW2", "dw2"}, {3, "Header DW3", "dw3"}, {0}};

static const struct entry_word long_words[] = {{1, "Prefix", "prefix"},
                                               {2, "Header DW0", "dw0"},
                                               {3, "Header DW1", "dw1"},
                                               {4, "Header DW2", "dw2"},
                                               {5, "Header DW3", "dw3"},
                                               {7, "Time", "time"},
                                               {0}};

/* The fields in the first word of a 4DW entry. perf 6.1 and 6.12 read them in reverse bit order. */
static const struct {
    const char *label;
    const char *key;
    uint8_t high, low;
} packed_fields[] = {
    {"Format", "format", 31, 30}, {"Type", "type", 29, 25}, {"T9", "t9", 24, 24},
    {"T8", "t8", 23, 23},         {"TH", "th", 22, 22},     {"SO", "so", 21, 21},
    {"Length", "length", 20, 11}, {"Time", "time", 10, 0},
};

static uint64_t word_at(const uint8_t *bytes, size_t index)
{
    return decode_load_le(bytes + WORD * index, WORD);
}

/* An 8DW entry starts with a marker that cannot start a 4DW entry. */
static bool next(void *state, const uint8_t *bytes, size_t size, uint64_t position,
                 struct packet *packet)
{
    (void)state, (void)position;
    if (size < SHORT_ENTRY)
        return false;
    *packet = (struct packet){.kind = TLP,
                              .size = bits(word_at(bytes, 0), 31, 11) == 0x1fffff ? LONG_ENTRY
                                                                                  : SHORT_ENTRY};
    return packet->size <= size;
}

static char *write_word(char *out, const struct packet *packet, size_t index)
{
    out = dump_write_offset(out, packet->offset + WORD * index);
    for (size_t at = WORD * index; at < WORD * (index + 1); at++)
        out = at < packet->size ? write_text(write_hex(out, packet->bytes[at], 2), " ")
                                : write_spaces(out, 3);
    return write_spaces(out, LABEL_GAP - 1);
}

static const struct entry_word *words_of(const struct packet *packet)
{
    return packet->size == LONG_ENTRY ? long_words : short_words;
}

static uint64_t packed_field(const struct packet *packet, size_t index)
{
    return bits(word_at(packet->bytes, 0), packed_fields[index].high, packed_fields[index].low);
}

static char *write_line(char *out, const struct packet *packet)
{
    if (packet->kind != TLP)
        return write_text(write_word(out, packet, 0), "Bad packet!\n");
    if (packet->size == SHORT_ENTRY) {
        out = write_word(out, packet, 0);
        for (size_t i = 0; i < COUNT_OF(packed_fields); i++) {
            out = write_text(write_text(out, packed_fields[i].label), " ");
            out = write_text(write_hex(out, packed_field(packet, i), 1), " ");
        }
        out[-1] = '\n';
    }
    for (const struct entry_word *word = words_of(packet); word->label; word++)
        out = write_text(write_text(write_word(out, packet, word->index), word->label), "\n");
    return out;
}

static char *write_heading(char *out, uint64_t size)
{
    return dump_write_heading(out, "HISI PTT", size, false);
}

static size_t get_fields(const struct packet *packet, struct packet_field *fields)
{
    size_t count = 0;

    for (; packet->size == SHORT_ENTRY && count < COUNT_OF(packed_fields); count++)
        fields[count] = packet_field_hex(packed_fields[count].key, packed_field(packet, count));
    for (const struct entry_word *word = words_of(packet); word->label; word++)
        fields[count++] = packet_field_hex(word->key, word_at(packet->bytes, word->index));
    return count;
}

static size_t find_sync(const uint8_t *bytes, size_t size, uint64_t position)
{
    (void)bytes;
    return -position % LONG_ENTRY < size ? -position % LONG_ENTRY : size;
}

enum { KINDS, REQUESTERS };

/* The kinds of TLP, by the five bits of their type and by whether they carry data. */
static const struct tlp_kind {
    uint8_t mask, type;
    const char *without_data, *with_data;
} tlp_kinds[] = {
    {0x1f, 0x00, "memory read", "memory write"},
    {0x1f, 0x01, "locked memory read", "reserved"},
    {0x1f, 0x02, "I/O read", "I/O write"},
    {0x1e, 0x04, "configuration read", "configuration write"},
    {0x1e, 0x0a, "completion", "completion with data"},
    {0x1c, 0x0c, "reserved", "atomic operation"},
    {0x18, 0x10, "message", "message with data"},
    {0x00, 0x00, "reserved", "reserved"},
};

static const char *kind_name(uint64_t key)
{
    return key & 1 ? tlp_kinds[key / 2].with_data : tlp_kinds[key / 2].without_data;
}

static void collect(const struct packet *packet, struct segment_stats *stats)
{
    enum { COMPLETION = 0x0a };

    if (packet->kind != TLP)
        return;

    /* A 4DW entry omits the top bit of the Fmt field, so the other fields are one bit higher. */
    const bool is_long = packet->size == LONG_ENTRY;
    const size_t header = is_long ? 2 : 0;
    const uint64_t first = word_at(packet->bytes, header) >> (is_long ? 0 : 1);
    const struct tlp_kind *kind = tlp_kinds;
    while ((bits(first, 28, 24) & kind->mask) != kind->type)
        kind++;

    const uint64_t key = 2 * (uint64_t)(kind - tlp_kinds) + bits(first, 30, 30);
    const uint64_t ids = word_at(packet->bytes, header + (kind->type == COMPLETION ? 2 : 1));
    metric_counts_add(&stats->metrics[KINDS],
                      streq(kind_name(key), "reserved") ? 2 * COUNT_OF(tlp_kinds) - 1 : key, 1, 0);
    metric_counts_add(&stats->metrics[REQUESTERS], bits(ids, 31, 16), 1, 0);
}

static char *write_kind(char *out, uint64_t key, const struct trace_info *info)
{
    (void)info;
    return write_text(out, kind_name(key));
}

static char *write_requester(char *out, uint64_t id, const struct trace_info *info)
{
    (void)info;
    out = write_text(write_hex(out, bits(id, 15, 8), 2), ":");
    out = write_text(write_hex(out, bits(id, 7, 3), 2), ".");
    return write_hex(out, bits(id, 2, 0), 1);
}

static const struct metric metrics[] = {
    [KINDS] = {"tlp_kinds", "TLPs by kind", METRIC_SHARES, .write_label = write_kind},
    [REQUESTERS] = {"requesters", "TLPs by requester", METRIC_SHARES,
                    .write_label = write_requester},
    {0},
};

const struct decoder hisi_ptt_decoder = {
    .name = "hisi_ptt",
    .title = "HiSilicon PTT",
    .auxtrace_type = 6,
    .name_info = info_words_name_pmu_type,
    .packets =
        {
            .kind_names = (const char *const[]){"BAD", "PAD", "TLP", NULL},
            .write_heading = write_heading,
            .write_line = write_line,
            .get_fields = get_fields,
            .longest_packet = LONG_ENTRY,
            .whole_words = true,
            .next = next,
            .find_sync = find_sync,
        },
    .stats =
        {
            .metrics = metrics,
            .collect = collect,
        },
    .exports =
        {
            .perf_command = "perf report -D",
        },
};
