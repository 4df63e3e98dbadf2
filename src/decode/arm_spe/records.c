/* What a summary takes from Arm SPE: each record describes one operation that was sampled. */
#include "src/decode/arm_spe/spe.h"
#include "src/decode/line.h"

#include <pthread.h>

enum { OPERATIONS, RATES, LATENCY, SOURCES, INSTRUCTIONS, CACHE_LINES };
enum { L1D_MISS, TLB_MISS, LLC_MISS, MISPREDICTION };

/* Bits of the events packet. That of a refill follows that of its access. */
enum { L1D_ACCESS = 2, TLB_ACCESS = 4, MISPREDICTED = 7, LLC_ACCESS = 8 };

enum {
    CACHE_LINE_SIZE = 64,
    PC_HEADER = 0xb0,
    TS_HEADER = 0x71,
    TS_SIZE = 9,
};

static char *write_operation(char *out, uint64_t kind, const struct trace_facts *facts)
{
    static const char *const names[] = {[OTHER] = "other", "SVE",    "load",
                                        "store",           "branch", "unknown"};

    (void)facts;
    return write_text(out, names[kind]);
}

static char *write_rate(char *out, uint64_t rate, const struct trace_facts *facts)
{
    static const char *const names[] = {"L1D miss", "TLB miss", "LLC miss", "misprediction"};

    (void)facts;
    return write_text(out, names[rate]);
}

const struct topic spe_topics[] = {
    [OPERATIONS] = {"operations", "Operations", TOPIC_SHARES, false, write_operation},
    [RATES] = {"rates", "Rates", TOPIC_RATES, false, write_rate},
    [LATENCY] = {"latency", "Latency in cycles", TOPIC_LATENCY, false, NULL},
    [SOURCES] = {"data_sources", "Data sources of loads", TOPIC_SHARES, false, spe_write_source},
    [INSTRUCTIONS] = {"instructions", "Instructions by latency", TOPIC_CODE, true, NULL},
    [CACHE_LINES] = {"cache_lines", "Cache lines by latency", TOPIC_DATA, true, NULL},
    {0},
};

static enum part part_of(const struct packet *packet)
{
    static const uint8_t parts[OP_TYPE + 1] = {
        [PC] = PART_PC, [VA] = PART_ADDRESS, [EV] = PART_EVENTS, [DATA_SOURCE] = PART_SOURCE};

    if (packet->kind == LAT)
        return packet->form == 0 ? PART_LATENCY : PART_UNUSED;
    return packet->kind >= OTHER ? PART_OPERATION : parts[packet->kind];
}

static inline bool has_part(const struct spe_state *record, enum part part)
{
    return record->seen >> part & 1;
}

/* Not every core reports accesses, so an operation that must have made one counts too. */
static inline void note_miss_rate(struct hits *rates, uint64_t rate, uint64_t events, bool implied)
{
    note_hits(rates, rate, implied | ((events & 3) != 0), events >> 1 & 1);
}

static inline void end_record(struct spe_state *record, struct gleanings *gleanings)
{
    struct hits *topics = gleanings->topics;
    const uint64_t *payloads = record->payloads;
    const uint8_t kind = has_part(record, PART_OPERATION) ? record->kinds[PART_OPERATION] : OP_TYPE;
    const uint64_t events = has_part(record, PART_EVENTS) ? payloads[PART_EVENTS] : 0;
    const uint64_t cycles = has_part(record, PART_LATENCY) ? payloads[PART_LATENCY] : 0;
    const bool uses_memory = kind == LD || kind == ST;

    note_hits(&topics[OPERATIONS], kind, record->seen > bit(PART_UNUSED), 0);
    note_miss_rate(&topics[RATES], L1D_MISS, events >> L1D_ACCESS, uses_memory);
    note_miss_rate(&topics[RATES], TLB_MISS, events >> TLB_ACCESS, uses_memory);
    note_miss_rate(&topics[RATES], LLC_MISS, events >> LLC_ACCESS, false);
    note_hits(&topics[RATES], MISPREDICTION, kind == BRANCH,
              (kind == BRANCH) & (events >> MISPREDICTED));
    note_hits(&topics[LATENCY], cycles, has_part(record, PART_LATENCY), 0);
    if (has_part(record, PART_SOURCE) && kind == LD)
        note_hits(&topics[SOURCES], payloads[PART_SOURCE], 1, 0);
    if (has_part(record, PART_PC))
        note_hits(&topics[INSTRUCTIONS], full_address(payloads[PART_PC]), 1, cycles);
    if (has_part(record, PART_ADDRESS))
        note_hits(&topics[CACHE_LINES],
                  full_address(payloads[PART_ADDRESS]) & -(uint64_t)CACHE_LINE_SIZE, 1, cycles);
    record->seen = 0;
}

static inline void take_part(struct spe_state *record, enum part part, uint8_t kind,
                             uint64_t payload)
{
    record->seen |= 1U << part;
    record->payloads[part] = payload;
    record->kinds[part] = kind;
}

void spe_glean(const struct packet *packet, struct gleanings *gleanings)
{
    if (packet->kind == TS)
        note_time(gleanings, payload_of(packet), packet->position, 0);
    if (packet->kind == TS || packet->kind == END)
        end_record(packet->state, gleanings);
    else if (packet->kind > END)
        take_part(packet->state, part_of(packet), packet->kind, payload_of(packet));
}

bool spe_is_at_rest(const void *state)
{
    return !((const struct spe_state *)state)->seen;
}

/* A one-byte header. The next kind is meant if the payload has `value` in the bits of `mask`. */
static struct step {
    uint64_t payload_bits;
    uint8_t size;
    uint8_t kind;
    uint8_t part;
    uint8_t mask;
    uint8_t value;
} steps[256];

/* The decoder itself says what each header starts. */
static void prepare_scan(void)
{
    for (unsigned header = 0; header < COUNT_OF(steps); header++) {
        const uint8_t bytes[TS_SIZE + 1] = {(uint8_t)header};
        struct step *step = &steps[header];
        struct packet packet;

        if (is_extended(bytes[0]) || !arm_spe_decoder.next(NULL, bytes, sizeof bytes, 0, &packet))
            set_bad_packet(&packet);
        *step = (struct step){low_bytes(UINT64_MAX, packet.size - 1),
                              (uint8_t)packet.size,
                              packet.kind,
                              (uint8_t)part_of(&packet),
                              packet.kind == LD,
                              1};
        if (packet.kind == OTHER) {
            step->mask = 0x89;
            step->value = 0x08;
        }
    }
}

void spe_start(void *state, uint64_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)state, (void)size;
    pthread_once(&once, prepare_scan);
}

size_t spe_scan(void *state, const struct stretch *stretch, struct gleanings *gleanings)
{
    struct spe_state record = *(struct spe_state *)state;
    const uint8_t *bytes = stretch->bytes;
    const size_t starts = stretch->starts;
    size_t at = 0;

    while (at < starts) {
        const struct step *step = &steps[bytes[at]];
        const uint64_t word = load_word(bytes + at + 1);
        const uint8_t kind = (uint8_t)(step->kind + ((word & step->mask) == step->value));

        if (kind > TS) {
            take_part(&record, step->part, kind, word & step->payload_bits);
        } else if (kind == PACKET_PAD) {
            at += (size_t)__builtin_ctzll(word | bit(63)) / 8;
        } else if (kind == PACKET_BAD) {
            break;
        } else {
            if (kind == TS)
                note_time(gleanings, word, stretch->position + at, 0);
            end_record(&record, gleanings);
        }
        gleanings->packets[kind]++;
        at += step->size;
    }
    *(struct spe_state *)state = record;
    return at;
}

static bool is_whole_record(const uint8_t *bytes, size_t size, uint64_t position)
{
    struct packet packet = {0};

    for (size_t at = 0; at < size && at < SYNC_SIZE_LIMIT; at += packet.size) {
        if (!arm_spe_decoder.next(NULL, bytes + at, size - at, position + at, &packet) ||
            packet.kind == PACKET_BAD || (at && packet.kind == PC))
            break;
        if (packet.kind == TS || packet.kind == END)
            return true;
    }
    return false;
}

/* SPE marks no start. But cores begin a record with its PC, after padding or the last one's end. */
size_t spe_find_sync(const uint8_t *bytes, size_t size, uint64_t position)
{
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] == PC_HEADER &&
            (!at || bytes[at - 1] <= 1 || (at >= TS_SIZE && bytes[at - TS_SIZE] == TS_HEADER)) &&
            is_whole_record(bytes + at, size - at, position + at))
            return at;
    }
    return size;
}
