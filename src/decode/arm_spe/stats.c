/* What a summary takes from Arm SPE: each record describes one operation that was sampled. */
#include "src/decode/arm_spe/spe.h"
#include "src/decode/dump_line.h"

enum { OPERATIONS, RATES, LATENCY, SOURCES, INSTRUCTIONS, CACHE_LINES };
enum { L1D_MISS, TLB_MISS, LLC_MISS, MISPREDICTION };

/* Bits of the events packet. That of a refill follows that of its access. */
enum { L1D_ACCESS = 2, TLB_ACCESS = 4, MISPREDICTED = 7, LLC_ACCESS = 8 };

enum {
    CACHE_LINE_SIZE = 64,
    PC_HEADER = 0xb0,
    TS_HEADER = 0x71,
    TS_SIZE = 9,
    RECORD_LIMIT = 64, /* for a layout; cores make none that is longer */
    LAYOUT_BITS = 6,
    OUTCOME_BITS = 6,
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

/* All that the topics with few keys take from a record. Many records have the same. */
struct outcome {
    uint64_t source;
    uint64_t traits; /* the events, the kind of operation and the parts, in 16 bits each */
    uint64_t count;
};

static inline struct outcome outcome_of(const struct spe_state *record)
{
    const uint64_t events = bits(record->payloads[PART_EVENTS], LLC_ACCESS + 1, 0);

    return (struct outcome){
        record->payloads[PART_SOURCE],
        events | (uint64_t)record->operation << 16 | (uint64_t)record->seen << 32, 1};
}

/* Not every core reports accesses, so an operation that must have made one counts too. */
static void note_access(struct hits *rates, unsigned rate, uint64_t events, bool implied,
                        uint64_t count)
{
    if (implied || bits(events, 1, 0))
        note_hits(rates, rate, count, count * bits(events, 1, 1));
}

static void note_outcome(struct outcome outcome, struct gleanings *gleanings)
{
    struct hits *topics = gleanings->topics;
    const uint64_t events = bits(outcome.traits, 15, 0), kind = bits(outcome.traits, 31, 16);
    const uint64_t parts = outcome.traits >> 32, count = outcome.count;
    const bool uses_memory = kind == LD || kind == ST;

    if (parts <= bit(PART_UNUSED))
        return;
    note_hits(&topics[OPERATIONS], kind ? kind : OP_TYPE, count, 0);
    note_access(&topics[RATES], L1D_MISS, events >> L1D_ACCESS, uses_memory, count);
    note_access(&topics[RATES], TLB_MISS, events >> TLB_ACCESS, uses_memory, count);
    note_access(&topics[RATES], LLC_MISS, events >> LLC_ACCESS, false, count);
    if (kind == BRANCH)
        note_hits(&topics[RATES], MISPREDICTION, count, count * (events >> MISPREDICTED & 1));
    if (kind == LD && (parts & bit(PART_SOURCE)))
        note_hits(&topics[SOURCES], outcome.source, count, 0);
}

/* The kinds of operation come in no order, so this does not branch on them. */
static inline __attribute__((always_inline)) void note_cycles(const struct spe_state *record,
                                                              struct gleanings *gleanings)
{
    struct hits *topics = gleanings->topics;
    const uint64_t *payloads = record->payloads;
    const uint64_t cycles = payloads[PART_LATENCY];
    const uint64_t has_pc = has_part(record, PART_PC), has_line = has_part(record, PART_ADDRESS);

    note_hits(&topics[LATENCY], cycles, has_part(record, PART_LATENCY), 0);
    note_scattered_hits(&topics[INSTRUCTIONS], full_address(payloads[PART_PC]), has_pc,
                        has_pc * cycles);
    note_scattered_hits(&topics[CACHE_LINES],
                        full_address(payloads[PART_ADDRESS]) & -(uint64_t)CACHE_LINE_SIZE, has_line,
                        has_line * cycles);
}

void spe_glean(const struct packet *packet, struct gleanings *gleanings)
{
    struct spe_state *record = packet->state;

    if (packet->kind == TS)
        note_time(gleanings, payload_of(packet), packet->position, 0);
    if (packet->kind == TS || packet->kind == END) {
        note_outcome(outcome_of(record), gleanings);
        note_cycles(record, gleanings);
        *record = (struct spe_state){0};
    } else if (packet->kind > END) {
        record->seen |= 1U << part_of(packet);
        record->payloads[part_of(packet)] = payload_of(packet);
        record->operation = packet->kind >= OTHER ? packet->kind : record->operation;
    }
}

bool spe_is_at_rest(const void *state)
{
    return !((const struct spe_state *)state)->seen;
}

/* Where the packets of a record lie. A core's records have few such layouts. */
struct layout {
    uint8_t mask[RECORD_LIMIT];    /* selects the headers, the padding and the kind of operation */
    uint8_t pattern[RECORD_LIMIT]; /* what they are */
    uint8_t size;                  /* 0 if it is not in use */
    uint8_t kinds[RECORD_LIMIT];   /* ends with 0 */
    uint8_t starts[PART_COUNT];    /* of the payloads */
    bool has_time;
    struct spe_state blank; /* with all ones in the bits that each payload has */
    uint64_t uses;
};

struct layouts {
    struct layout slots[1 << LAYOUT_BITS];
    uint8_t operation_start; /* in the last that was learnt */
};

static void retire_layout(struct layout *layout, struct gleanings *gleanings)
{
    for (const uint8_t *kind = layout->kinds; layout->size && *kind; kind++)
        gleanings->packets[*kind] += layout->uses;
    layout->size = 0;
}

static void add_packet(struct layout *layout, const struct packet *packet, size_t at)
{
    const enum part part = part_of(packet);

    layout->mask[at] = UINT8_MAX;
    if (packet->kind >= OTHER) {
        layout->mask[at + 1] = UINT8_MAX;
        layout->blank.operation = packet->kind;
    }
    if (packet->kind > TS) {
        layout->blank.seen |= 1U << part;
        layout->blank.payloads[part] = low_bytes(UINT64_MAX, packet->size - 1);
        layout->starts[part] = (uint8_t)(at + 1);
    }
}

/* False for a record that is long, or has a packet that is bad or rare. */
static bool learn_layout(struct layout *layout, const uint8_t *bytes)
{
    struct packet packet = {0};
    size_t count = 0, at = 0;

    *layout = (struct layout){0};
    for (; packet.kind != TS && packet.kind != END; at += packet.size) {
        if (at == RECORD_LIMIT || is_extended(bytes[at]) ||
            !arm_spe_decoder.next(NULL, bytes + at, RECORD_LIMIT - at, 0, &packet) ||
            packet.kind == PACKET_BAD)
            return false;
        add_packet(layout, &packet, at);
        if (packet.kind != PACKET_PAD)
            layout->kinds[count++] = packet.kind;
    }
    for (size_t i = 0; i < at; i++)
        layout->pattern[i] = bytes[i] & layout->mask[i];
    layout->has_time = packet.kind == TS;
    layout->size = (uint8_t)at;
    return true;
}

static inline bool fits(const struct layout *layout, const uint8_t *bytes)
{
    typedef uint64_t pair __attribute__((vector_size(16), aligned(1), may_alias));
    pair differences = {0};

#pragma GCC unroll 4
    for (size_t i = 0; i < RECORD_LIMIT / sizeof(pair); i++)
        differences |= (((const pair *)bytes)[i] & ((const pair *)layout->mask)[i]) ^
                       ((const pair *)layout->pattern)[i];
    return !(differences[0] | differences[1]);
}

/* The kind of operation mostly decides the layout. NULL if the record has to be read by packets. */
static inline struct layout *find_layout(struct layouts *layouts, const uint8_t *bytes,
                                         struct gleanings *gleanings)
{
    const uint64_t operation = low_bytes(load_word(bytes + layouts->operation_start), 2);
    struct layout *layout = &layouts->slots[slot_of(operation, LAYOUT_BITS)];

    if (layout->size && fits(layout, bytes))
        return layout;
    retire_layout(layout, gleanings);
    if (!learn_layout(layout, bytes))
        return NULL;
    if (layout->starts[PART_OPERATION])
        layouts->operation_start = (uint8_t)(layout->starts[PART_OPERATION] - 1);
    return layout;
}

/* Counts it in `recent`, and notes the one that it displaces. */
static inline void count_outcome(struct outcome *recent, struct outcome outcome,
                                 struct gleanings *gleanings)
{
    struct outcome *slot = &recent[slot_of(outcome.traits ^ outcome.source << 40, OUTCOME_BITS)];

    if (slot->traits == outcome.traits && slot->source == outcome.source) {
        slot->count++;
    } else {
        note_outcome(*slot, gleanings);
        *slot = outcome;
    }
}

size_t spe_scan(void *state, const struct stretch *stretch, struct gleanings *gleanings)
{
    struct layouts layouts;
    struct outcome outcomes[1 << OUTCOME_BITS];
    size_t at = 0;

    if (!spe_is_at_rest(state) || stretch->bytes[0] != PC_HEADER)
        return 0;
    memset(outcomes, 0, sizeof outcomes);
    layouts.operation_start = 0;
    for (size_t i = 0; i < COUNT_OF(layouts.slots); i++)
        layouts.slots[i].size = 0;

    /* A record must not take a packet that starts beyond the stretch. */
    while (at + RECORD_LIMIT <= stretch->starts) {
        const uint8_t *bytes = stretch->bytes + at;

        if (!bytes[0]) {
            at += (size_t)__builtin_ctzll(load_word(bytes) | bit(63)) / 8;
            continue;
        }

        struct layout *layout = find_layout(&layouts, bytes, gleanings);
        if (!layout)
            break;

        struct spe_state record = layout->blank;
#pragma GCC unroll 8
        for (size_t part = PART_PC; part < PART_COUNT; part++)
            record.payloads[part] &= load_word(bytes + layout->starts[part]);
        count_outcome(outcomes, outcome_of(&record), gleanings);
        note_cycles(&record, gleanings);
        layout->uses++;
        at += layout->size;
        if (layout->has_time)
            note_time(gleanings, load_word(bytes + layout->size - 8),
                      stretch->position + at - TS_SIZE, 0);
    }
    for (size_t i = 0; i < COUNT_OF(layouts.slots); i++)
        retire_layout(&layouts.slots[i], gleanings);
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        note_outcome(outcomes[i], gleanings);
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
