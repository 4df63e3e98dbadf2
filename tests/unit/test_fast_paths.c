/* The decoders' bulk functions, the vector one too, against taking one packet at a time. */
#include "pmu/base/text.h"
#include "src/decode/intel_pt/pt.h"

#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

enum { STREAM_SIZE = 3000, ROUNDS = 300, STATE_WORDS = 16 };

typedef size_t scanner(void *state, const struct stretch *stretch, struct gleanings *gleanings);

typedef void stream_maker(uint8_t *bytes, size_t size, uint64_t seed);

/* The first bytes of the quick packets, among as many random bytes as the seed has it. */
static void make_pt(uint8_t *bytes, size_t size, uint64_t seed)
{
    static const char common[] = "\x06\x8c\xfe\x04\x2d\x4d\x6d\x3d\x91\x01\x59\x0b\x0f\x02\xa3";
    const uint64_t noise = 2 + random_below(&seed, 60);

    for (size_t i = 0; i < size; i++)
        bytes[i] = random_below(&seed, noise) ? (uint8_t)common[random_below(&seed, sizeof common)]
                                              : (uint8_t)random_next(&seed);
    bytes[0] = 0xcd; /* a whole address, for the short ones to build on */
}

/* Records of several layouts, in which "?" is a random byte and "." is 0. Some bytes are spoilt. */
static void make_spe(uint8_t *bytes, size_t size, uint64_t seed)
{
    static const char *const records[] = {
        "\xb0?.......\x49?\x52??\x98?.\xb2????????\x53?.\x71????????",
        "\xb0????????\x49.\x72????????\x99??\x98??...\x65????\x01",
        "\xb0?.......\x4a\x01\x42?\xb1????????\x98?.\x71????????.......",
        "\xb0?.......\x42?\x48?\x98?.\x98?.\x01",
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

    assert_true(reading.decoder->state_size <= sizeof reading.state);
    if (reading.decoder->start)
        reading.decoder->start(reading.state, STREAM_SIZE);
    return reading;
}

static struct stretch random_stretch(const struct reading *reading, uint64_t *seed)
{
    return (struct stretch){reading->bytes + reading->at,
                            1 + random_below(seed, STREAM_SIZE - reading->at), reading->at,
                            reading->at};
}

static struct packet read_packet(struct reading *reading)
{
    const uint8_t *bytes = reading->bytes + reading->at;
    struct packet packet;

    assert_true(reading->decoder->next(reading->state, bytes, BULK_MARGIN, reading->at, &packet));
    packet.bytes = bytes;
    packet.state = reading->state;
    packet.offset = packet.position = reading->at;
    while (packet.size + packet.padding < packet.folds_to && !bytes[packet.size + packet.padding])
        packet.padding++;
    reading->at += packet.size + packet.padding;
    return packet;
}

static uint64_t digest(const struct gleanings *gleanings)
{
    uint64_t sum = 0;

    for (uint64_t kind = 0; kind < PACKET_KIND_LIMIT; kind++)
        sum += kind == PACKET_PAD ? 0 : gleanings->packets[kind] * random_next(&(uint64_t){kind});
    for (uint64_t topic = 0; topic < TOPIC_LIMIT; topic++) {
        array_each (hit, &gleanings->topics[topic])
            sum += (hit->count + (hit->weight << 20)) *
                   random_next(&(uint64_t){hit->key + (topic << 58)});
    }
    for (size_t i = 0; i < last_target_count(&gleanings->last); i++)
        sum = 3 * sum + last_target_at(&gleanings->last, i).address;
    return sum + gleanings->last_ticks + gleanings->marks.count;
}

/* `scan` may be NULL. It has to take most of the bytes, or the test would show nothing. */
static uint64_t glean_all(struct reading reading, scanner *scan, uint64_t seed)
{
    struct gleanings gleanings = {0};
    size_t in_bulk = 0;

    gleanings_clear(&gleanings, reading.decoder->topics, 0);
    while (reading.at < STREAM_SIZE) {
        const struct stretch stretch = random_stretch(&reading, &seed);
        const size_t passed = scan ? scan(reading.state, &stretch, &gleanings) : 0;

        in_bulk += passed;
        reading.at += passed;
        if (!passed) {
            const struct packet packet = read_packet(&reading);

            gleanings.packets[packet.kind]++;
            reading.decoder->glean(&packet, &gleanings);
        }
    }
    assert_true(!scan || in_bulk > STREAM_SIZE / 2);

    const uint64_t result = digest(&gleanings);
    gleanings_free(&gleanings);
    return result;
}

static char *list_all(struct reading reading, bool in_bulk, uint64_t seed)
{
    char *text = xcalloc(STREAM_SIZE * LIST_GROWTH + PACKET_TEXT_LIMIT, 1);
    AUTO_FREE struct listing *listing = xcalloc(1, sizeof *listing);

    listing->out = text;
    while (reading.at < STREAM_SIZE) {
        const struct stretch stretch = random_stretch(&reading, &seed);
        const size_t passed = in_bulk ? reading.decoder->list(reading.state, &stretch, listing) : 0;

        reading.at += passed;
        if (!passed) {
            const struct packet packet = read_packet(&reading);

            listing->out = reading.decoder->write_line(listing->out, &packet);
        }
    }
    *listing->out = '\0';
    return text;
}

static void check_family(const char *family, scanner *plain, stream_maker *make_stream)
{
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        uint8_t bytes[STREAM_SIZE + BULK_MARGIN];

        make_stream(bytes, sizeof bytes, seed);

        const struct reading reading = start_reading(family, bytes);
        const uint64_t expected = glean_all(reading, NULL, seed);
        AUTO_FREE char *lines = list_all(reading, false, seed);
        AUTO_FREE char *bulk_lines = list_all(reading, true, seed);

        assert_int_equal(glean_all(reading, reading.decoder->scan, seed), expected);
        if (plain)
            assert_int_equal(glean_all(reading, plain, seed), expected);
        assert_true(same_text(bulk_lines, lines));
    }
}

TEST(intel_pt)
{
    check_family("intel_pt", pt_scan_plain, make_pt);
}

TEST(arm_spe)
{
    check_family("arm_spe", NULL, make_spe);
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
    const struct CMUnitTest bulk[] = {
        cmocka_unit_test(intel_pt),
        cmocka_unit_test(arm_spe),
        cmocka_unit_test(numbers_are_written_as_printf_writes_them),
    };

    return cmocka_run_group_tests(bulk, NULL, NULL);
}
