/* Intel BTS: 24 bytes for each taken branch. */
#include "src/decode/stats.h"
#include "src/decode/dump_line.h"

enum {
    BRANCH = PACKET_FIRST_OWN_KIND,
    WORD = 8,
    RECORD_SIZE = 3 * WORD,
    PREDICTED = 1 << 4,
};

/*
 * 24 does not divide the ring, so the driver leaves zero words where it wraps. A record can start
 * with one too, after a jump to NULL, but then a kernel address and flags follow.
 */
static bool is_padding(const uint8_t *bytes, size_t size)
{
    if (size < WORD || load_le(bytes, WORD))
        return false;
    if (size < RECORD_SIZE)
        return size < 2 * WORD || !load_le(bytes + WORD, WORD);
    return load_le(bytes + WORD, WORD) <= INT64_MAX || load_le(bytes + 2 * WORD, WORD) > UINT8_MAX;
}

static bool next(void *state, const uint8_t *bytes, size_t size, uint64_t position,
                 struct packet *packet)
{
    (void)state, (void)position;
    if (is_padding(bytes, size))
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
    out = write_packet_bytes(out, packet, RECORD_SIZE);
    if (packet->kind != BRANCH)
        return write_text(out, packet->kind == PACKET_PAD ? "PAD\n" : "Bad record!\n");
    out = write_text(write_hex(out, load_le(packet->bytes, WORD), 1), " -> ");
    out = write_hex(out, load_le(packet->bytes + WORD, WORD), 1);
    return write_text(out, was_predicted(packet) ? " pred\n" : " miss\n");
}

static char *write_heading(char *out, uint64_t size)
{
    return write_size_heading(out, "Intel BTS", size, false);
}

static size_t get_fields(const struct packet *packet, struct packet_field *fields)
{
    fields[0] = hex_field("from", load_le(packet->bytes, WORD));
    fields[1] = hex_field("to", load_le(packet->bytes + WORD, WORD));
    fields[2] = decimal_field("predicted", was_predicted(packet));
    return 3;
}

/* Two addresses, then flags. */
static size_t find_sync(const uint8_t *bytes, size_t size, uint64_t position)
{
    for (size_t at = -position % WORD; at + RECORD_SIZE <= size; at += WORD) {
        if (load_word(bytes + at) > UINT8_MAX && load_word(bytes + at + WORD) > UINT8_MAX &&
            load_word(bytes + at + 2 * WORD) <= UINT8_MAX)
            return at;
    }
    return size;
}

static void glean(const struct packet *packet, struct gleanings *gleanings)
{
    if (packet->kind != BRANCH)
        return;
    note_hits(gleanings->topics, load_word(packet->bytes + WORD), 1, 0);
    note_last_target(&gleanings->last, load_word(packet->bytes + WORD), BRANCH);
}

static void read_info(struct trace_facts *facts)
{
    enum { SNAPSHOT_MODE = 5 };

    facts->snapshots |= info_word(facts, SNAPSHOT_MODE) != 0;
}

static void name_info(const word_list *words, struct info_word *names)
{
    static const struct info_word table[] = {
        {"PMU Type", false},
        {"Time Shift", false},
        {"Time Multiplier", false},
        {"Time Zero", false},
        {"Cap Time Zero", false},
        {"Snapshot mode", false},
        {0},
    };

    copy_info_names(table, names, words->count);
}

const struct decoder intel_bts_decoder = {
    .name = "intel_bts",
    .title = "Intel BTS",
    .auxtrace_type = 2,
    .kind_names = (const char *const[]){"BAD", "PAD", "BRANCH", NULL},
    .roles = {.flow = "BRANCH"},
    .topics =
        (const struct topic[]){{"targets", "Commonest branch targets", TOPIC_CODE, false, NULL},
                               {0}},
    .perf_command = "perf script",
    .needs_code = true,
    .read_info = read_info,
    .name_info = name_info,
    .write_heading = write_heading,
    .write_line = write_line,
    .get_fields = get_fields,
    .longest_packet = RECORD_SIZE,
    .whole_words = true,
    .next = next,
    .find_sync = find_sync,
    .glean = glean,
};
