/* Compares the decoders' fast paths, with and without AVX2, with parsing one packet at a time. */
#include "pmu/base/text.h"
#include "src/decode/intel_pt/pt.h"

#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

enum { STREAM_SIZE = 3000, ROUNDS = 300, STATE_WORDS = 16 };

typedef size_t scanner(void *state, const struct byte_range *range, struct segment_stats *stats);

typedef void stream_maker(uint8_t *bytes, size_t size, uint64_t seed);

/*
 * Makes the first bytes of fast-path packets, mixed with a share of random bytes that the seed
 * sets.
 */
static void make_pt(uint8_t *bytes, size_t size, uint64_t seed)
{
    static const char common[] = "\x06\x8c\xfe\x04\x2d\x4d\x6d\x3d\x91\x01\x59\x0b\x0f\x02\xa3";
    const uint64_t noise = 2 + random_below(&seed, 60);

    for (size_t i = 0; i < size; i++)
        bytes[i] = random_below(&seed, noise) ? (uint8_t)common[random_below(&seed, sizeof common)]
                                              : (uint8_t)random_next(&seed);
    bytes[0] = 0xcd; /* a full address, to which the compressed addresses refer */
}

/* Makes records of several layouts, and corrupts a few bytes. "?" is a random byte and "." is 0. */
static void make_spe(uint8_t *bytes, size_t size, uint64_t seed)
{
    static const char *const records[] = {
        "\xb0?.......\x49?\x52??\x98?.\xb2????????\x53?.\x71????????",
        "\xb0????????\x49.\x72????????\x99??\x98??...\x65????\x01",
        "\xb0?.......\x4a\x01\x42?\xb1????????\x98?.\x71????????.......",
        "\xb0?.......\x42?\x48?\x98?.\x98?.\x01",
        "\xb0????????\x72??......\x20\x9b??\x21\xb2????????.........\x62???.\x4b?\x73????????\x01",
        "\xb0?.......\x01...................",
    };
    const char *next = "";

    for (size_t i = 0; i < size; i++, next++) {
        if (!*next)
            next = records[random_below(&seed, COUNT_OF(records))];
        bytes[i] = *next == '.' ? 0 : (uint8_t)*next;
        if (*next == '?' || !random_below(&seed, 500))
            bytes[i] = (uint8_t)random_next(&seed);
    }
    bytes[STREAM_SIZE] = 1; /* or only the slow path would count the padding behind the stream */
}

struct reading {
    const struct decoder *decoder;
    uint64_t state[STATE_WORDS];
    const uint8_t *bytes;
    size_t at;
};

static struct reading start_reading(const char *family, const uint8_t *bytes)
{
    struct reading reading = {.decoder = decoder_by_name(family), .bytes = bytes};

    assert_true(reading.decoder->packets.state_size <= sizeof reading.state);
    if (reading.decoder->packets.start)
        reading.decoder->packets.start(reading.state, STREAM_SIZE);
    return reading;
}

static struct byte_range random_range(const struct reading *reading, uint64_t *seed)
{
    return (struct byte_range){reading->bytes + reading->at,
                               1 + random_below(seed, STREAM_SIZE - reading->at), reading->at,
                               reading->at};
}

static struct packet read_packet(struct reading *reading)
{
    const uint8_t *bytes = reading->bytes + reading->at;
    struct packet packet;

    assert_true(reading->decoder->packets.next(reading->state, bytes, FAST_PATH_MARGIN, reading->at,
                                               &packet));
    packet.bytes = bytes;
    packet.state = reading->state;
    packet.offset = packet.position = reading->at;
    while (packet.size + packet.padding < packet.folds_to && !bytes[packet.size + packet.padding])
        packet.padding++;
    reading->at += packet.size + packet.padding;
    return packet;
}

static uint64_t digest(const struct segment_stats *stats)
{
    uint64_t sum = 0;

    for (uint64_t kind = 0; kind < PACKET_KIND_LIMIT; kind++)
        sum += kind == PACKET_PAD ? 0 : stats->packets[kind] * random_next(&(uint64_t){kind});
    for (uint64_t metric = 0; metric < METRIC_LIMIT; metric++) {
        array_each (entry, &stats->metrics[metric])
            sum += (entry->count + (entry->weight << 20)) *
                   random_next(&(uint64_t){entry->key + (metric << 58)});
    }
    for (size_t i = 0; i < last_targets_count(&stats->last); i++)
        sum = 3 * sum + last_targets_at(&stats->last, i).address;
    return sum + stats->last_ticks + stats->marks.count + (stats->padding_bytes << 32);
}

/*
 * `scan` may be NULL. Otherwise it must consume most of the bytes, or the test would prove nothing.
 */
static uint64_t collect_all(struct reading reading, scanner *scan, uint64_t seed)
{
    struct segment_stats stats = {0};
    size_t fast = 0;

    segment_stats_clear(&stats, reading.decoder->stats.metrics, 0);
    while (reading.at < STREAM_SIZE) {
        const struct byte_range range = random_range(&reading, &seed);
        const size_t passed = scan ? scan(reading.state, &range, &stats) : 0;

        fast += passed;
        reading.at += passed;
        if (!passed) {
            const struct packet packet = read_packet(&reading);

            stats.packets[packet.kind]++;
            reading.decoder->stats.collect(&packet, &stats);
        }
    }
    assert_true(!scan || fast > STREAM_SIZE / 2);

    const uint64_t result = digest(&stats);
    segment_stats_free(&stats);
    return result;
}

static char *list_all(struct reading reading, bool fast, uint64_t seed)
{
    char *text = xcalloc(STREAM_SIZE * LIST_GROWTH + PACKET_TEXT_LIMIT, 1);
    AUTO_FREE struct dump_listing *listing = xcalloc(1, sizeof *listing);

    listing->out = text;
    while (reading.at < STREAM_SIZE) {
        const struct byte_range range = random_range(&reading, &seed);
        const size_t passed =
            fast ? reading.decoder->packets.list(reading.state, &range, listing) : 0;

        reading.at += passed;
        if (!passed) {
            const struct packet packet = read_packet(&reading);

            listing->out = reading.decoder->packets.write_line(listing->out, &packet);
        }
    }
    *listing->out = '\0';
    return text;
}

static void check_fast_paths(const char *family, scanner *portable, stream_maker *make_stream)
{
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        uint8_t bytes[STREAM_SIZE + FAST_PATH_MARGIN];

        make_stream(bytes, sizeof bytes, seed);

        const struct reading reading = start_reading(family, bytes);
        const uint64_t expected = collect_all(reading, NULL, seed);
        AUTO_FREE char *lines = list_all(reading, false, seed);
        AUTO_FREE char *fast_lines = list_all(reading, true, seed);

        assert_int_equal(collect_all(reading, reading.decoder->stats.scan, seed), expected);
        if (portable)
            assert_int_equal(collect_all(reading, portable, seed), expected);
        assert_true(streq(fast_lines, lines));
    }
}

TEST(intel_pt)
{
    check_fast_paths("intel_pt", pt_scan_portable, make_pt);
}

TEST(arm_spe)
{
    check_fast_paths("arm_spe", NULL, make_spe);
}

TEST(numbers_are_written_as_printf_writes_them)
{
    uint64_t seed = 1;

    for (unsigned round = 0; round < 5000; round++) {
        const uint64_t value = random_next(&seed) >> round % 64;
        const unsigned digits = 1 + round % 16;
        char ours[64], theirs[64];

        *write_decimal(write_text(write_hex(ours, value, digits), " "), value) = '\0';
        snprintf(theirs, sizeof theirs, "%0*" PRIx64 " %" PRIu64, (int)digits, value, value);
        assert_string_equal(ours, theirs);
    }
}

int main(void)
{
    const struct CMUnitTest fast_paths[] = {
        cmocka_unit_test(intel_pt),
        cmocka_unit_test(arm_spe),
        cmocka_unit_test(numbers_are_written_as_printf_writes_them),
    };

    return cmocka_run_group_tests(fast_paths, NULL, NULL);
}
