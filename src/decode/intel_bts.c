/* Intel BTS: 24 bytes for each taken branch. */
#include "src/decode/dump_line.h"
#include "src/decode/stats.h"

enum {
    BRANCH = PACKET_FIRST_OWN_KIND,
    WORD = 8,
    RECORD_SIZE = 3 * WORD,
    PREDICTED = 1 << 4,
};

/*
 * The buffer's size is no multiple of 24, so the driver leaves zero words where the buffer wraps.
 * After a jump to NULL a record starts with a zero word too, but a kernel address and flags follow.
 */
static bool is_padding(const uint8_t *bytes, size_t size)
{
    if (size < WORD || decode_load_le(bytes, WORD))
        return false;
    if (size < RECORD_SIZE)
        return size < 2 * WORD || !decode_load_le(bytes + WORD, WORD);
    return decode_load_le(bytes + WORD, WORD) <= INT64_MAX ||
           decode_load_le(bytes + 2 * WORD, WORD) > UINT8_MAX;
}

/*
 * When the driver skips the rest of a block of pages, it can leave the last one or two words of the
 * block's old last record.
 */
static bool is_stale_record(const uint8_t *bytes, size_t size, uint64_t position)
{
    enum { PAGE = 4096 };

    if (size < RECORD_SIZE || -(position + RECORD_SIZE) % PAGE >= RECORD_SIZE ||
        !is_padding(bytes, size))
        return false;

    const uint64_t flags = decode_load_le(bytes + 2 * WORD, WORD);
    return flags <= UINT8_MAX && (flags || decode_load_le(bytes + WORD, WORD) > UINT8_MAX);
}

static bool next(void *state, const uint8_t *bytes, size_t size, uint64_t position,
                 struct packet *packet)
{
    (void)state;
    if (is_stale_record(bytes, size, position))
        *packet = (struct packet){.kind = PACKET_PAD, .size = RECORD_SIZE};
    else if (is_padding(bytes, size))
        *packet = (struct packet){.kind = PACKET_PAD, .size = WORD, .folds_to = WORD};
    else
        *packet = (struct packet){.kind = BRANCH, .size = RECORD_SIZE};
    return packet->size <= size;
}

static bool was_predicted(const struct packet *packet)
{
    return packet->bytes[2 * WORD] & PREDICTED;
}

static char *write_line(char *out, const struct packet *packet)
{
    out = dump_write_bytes(out, packet, RECORD_SIZE);
    if (packet->kind != BRANCH)
        return write_text(out, packet->kind == PACKET_PAD ? "PAD\n" : "Bad record!\n");
    out = write_text(write_hex(out, decode_load_le(packet->bytes, WORD), 1), " -> ");
    out = write_hex(out, decode_load_le(packet->bytes + WORD, WORD), 1);
    return write_text(out, was_predicted(packet) ? " pred\n" : " miss\n");
}

static char *write_heading(char *out, uint64_t size)
{
    return dump_write_heading(out, "Intel BTS", size, false);
}

static size_t get_fields(const struct packet *packet, struct packet_field *fields)
{
    fields[0] = packet_field_hex("from", decode_load_le(packet->bytes, WORD));
    fields[1] = packet_field_hex("to", decode_load_le(packet->bytes + WORD, WORD));
    fields[2] = packet_field_decimal("predicted", was_predicted(packet));
    return 3;
}

/* BTS has no sync packet. A record is recognized as two addresses followed by a word of flags. */
static size_t find_sync(const uint8_t *bytes, size_t size, uint64_t position)
{
    for (size_t at = -position % WORD; at + RECORD_SIZE <= size; at += WORD) {
        if (decode_load_word(bytes + at) > UINT8_MAX &&
            decode_load_word(bytes + at + WORD) > UINT8_MAX &&
            decode_load_word(bytes + at + 2 * WORD) <= UINT8_MAX)
            return at;
    }
    return size;
}

static void collect(const struct packet *packet, struct segment_stats *stats)
{
    if (packet->kind != BRANCH)
        return;
    metric_counts_add(stats->metrics, decode_load_word(packet->bytes + WORD), 1, 0);
    last_targets_add(&stats->last, decode_load_word(packet->bytes + WORD), BRANCH);
}

static void read_info(struct trace_info *info)
{
    enum { SNAPSHOT_MODE = 5 };

    info->snapshots |= trace_info_word(info, SNAPSHOT_MODE) != 0;
}

static void name_info(const word_list *words, struct info_word_name *names)
{
    static const struct info_word_name table[] = {
        {"PMU Type", false},
        {"Time Shift", false},
        {"Time Multiplier", false},
        {"Time Zero", false},
        {"Cap Time Zero", false},
        {"Snapshot mode", false},
        {0},
    };

    info_words_copy(table, names, words->count);
}

const struct decoder intel_bts_decoder = {
    .name = "intel_bts",
    .title = "Intel BTS",
    .auxtrace_type = 2,
    .read_info = read_info,
    .name_info = name_info,
    .packets =
        {
            .kind_names = (const char *const[]){"BAD", "PAD", "BRANCH", NULL},
            .write_heading = write_heading,
            .write_line = write_line,
            .get_fields = get_fields,
            .longest_packet = RECORD_SIZE,
            .spare_size = RECORD_SIZE,
            .whole_words = true,
            .next = next,
            .find_sync = find_sync,
        },
    .stats =
        {
            .roles = {.flow = "BRANCH", .branch = "BRANCH"},
            .metrics =
                (const struct metric[]){
                    {"targets", "Commonest branch targets", .style = METRIC_CODE}, {0}},
            .collect = collect,
        },
    .exports =
        {
            .perf_command = "perf script",
            .needs_code = true,
        },
};
