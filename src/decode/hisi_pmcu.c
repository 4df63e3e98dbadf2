/*
 * HiSilicon PMCU: one header, then samples. A sample has a subsample for each group of events; a
 * subsample has fields; a field has an element for each CPU. Each element is a packet here.
 */
#include "pmu/base/number.h"
#include "src/decode/dump_line.h"
#include "src/decode/stats.h"

#include <sys/param.h>

enum kind {
    HEADER = PACKET_FIRST_OWN_KIND,
    CONTEXT_0,
    CONTEXT_1,
    EVENT,
    CYCLES,
};

static const char *const kind_names[] = {"BAD",      "PAD",   "Header", "PMCID0SR",
                                         "PMCID1SR", "Event", "Cycle",  NULL};

enum {
    FIXED_HEADER_SIZE = 28,
    ROW_SIZE = 16,
    EVENT_LIMIT = 240,
    COUNTER_LIMIT = 8,
    CPUS_PER_CLUSTER = 8,
    CPU_COUNT_LIMIT = 4096,
    CONTEXT_FIELDS = 2,
    NULL_EVENT = 0xc000,
    LABEL_COLUMN = 20,
};

struct header {
    uint32_t buffer_size;
    uint32_t counters;
    uint32_t cpus;
    uint32_t compatible; /* if not 0, there are no cycle counts */
    uint32_t subsample_size;
    uint32_t subsamples;
    uint32_t event_count;
};

struct element {
    uint64_t sample;
    uint32_t subsample;
    uint32_t field;
    uint32_t index;
};

struct state {
    uint64_t size;     /* the size of the stream */
    uint64_t position; /* counted from the first byte of the header */
    uint64_t gap;      /* bytes to skip before the next sample */
    const char *error;
    struct header header;
    uint32_t events[EVENT_LIMIT];
    struct element last, next;
};

static void start(void *state, uint64_t size)
{
    *(struct state *)state = (struct state){.size = size};
}

static uint32_t header_size(const struct header *header)
{
    return (uint32_t)round_up(FIXED_HEADER_SIZE + sizeof(uint32_t) * header->event_count, ROW_SIZE);
}

static uint32_t field_count(const struct header *header)
{
    return CONTEXT_FIELDS + header->counters + !header->compatible;
}

static uint64_t sample_size(const struct header *header)
{
    return (uint64_t)header->subsample_size * header->subsamples;
}

/* Returns an error message or NULL. Each check relies on the bounds from the checks before it. */
static const char *check_header(const struct header *header)
{
    if (!header->event_count || header->event_count > EVENT_LIMIT)
        return "the number of events in its header is not from 1 to 240";
    if (!header->counters || header->counters > COUNTER_LIMIT)
        return "the number of counters in its header is not from 1 to 8";
    if (!header->cpus || header->cpus % CPUS_PER_CLUSTER || header->cpus > CPU_COUNT_LIMIT)
        return "the number of CPUs in its header is not a multiple of 8 from 8 to 4096";
    if ((uint64_t)header->subsamples * header->counters != header->event_count)
        return "the subsamples and counters in its header do not add up to its events";
    if (header->subsample_size != sizeof(uint64_t) * header->cpus * (field_count(header) - 1))
        return "the subsample size in its header does not fit its CPUs and counters";
    if (header->buffer_size < header_size(header) + sample_size(header))
        return "the buffer size in its header has no room for a sample";
    return NULL;
}

static uint32_t word_at(const uint8_t *bytes, size_t index)
{
    return (uint32_t)decode_load_le(bytes + sizeof(uint32_t) * index, sizeof(uint32_t));
}

static bool read_header(struct state *state, const uint8_t *bytes, size_t size,
                        struct packet *packet)
{
    if (size < FIXED_HEADER_SIZE)
        return false;

    const struct header header = {word_at(bytes, 0), word_at(bytes, 1), word_at(bytes, 2),
                                  word_at(bytes, 3), word_at(bytes, 4), word_at(bytes, 5),
                                  word_at(bytes, 6)};
    state->error = check_header(&header);
    if (state->error || size < header_size(&header))
        return false;
    state->header = header;
    for (size_t i = 0; i < header.event_count; i++)
        state->events[i] = word_at(bytes + FIXED_HEADER_SIZE, i);
    *packet = (struct packet){.kind = HEADER, .size = header_size(&header)};
    return true;
}

/* Moves to the next element. Returns true at the end of a sample. */
static bool advance(struct element *element, const struct header *header)
{
    if (++element->index < header->cpus)
        return false;
    element->index = 0;
    if (++element->field < field_count(header))
        return false;
    element->field = 0;
    if (++element->subsample < header->subsamples)
        return false;
    *element = (struct element){.sample = element->sample + 1};
    return true;
}

static bool read_element(struct state *state, size_t size, struct packet *packet)
{
    const struct header *header = &state->header;
    const uint32_t field = state->next.field;

    if (field < CONTEXT_FIELDS)
        *packet = (struct packet){.kind = (uint8_t)(CONTEXT_0 + field), .size = sizeof(uint32_t)};
    else
        *packet =
            (struct packet){.kind = field - CONTEXT_FIELDS < header->counters ? EVENT : CYCLES,
                            .size = sizeof(uint64_t)};
    if (size < packet->size)
        return false;
    state->last = state->next;
    if (advance(&state->next, header)) {
        /* A sample never crosses the end of a buffer. */
        const uint64_t rest =
            header->buffer_size - (state->position + packet->size) % header->buffer_size;

        state->gap = rest < sample_size(header) ? rest : 0;
    }
    return true;
}

static bool next(void *stream, const uint8_t *bytes, size_t size, uint64_t position,
                 struct packet *packet)
{
    struct state *state = stream;

    (void)position;
    if (!state->error && state->gap) {
        *packet = (struct packet){.kind = PACKET_PAD, .size = (uint32_t)MIN(size, state->gap)};
        state->gap -= packet->size;
    } else if (!state->error) {
        const bool whole = state->position ? read_element(state, size, packet)
                                           : read_header(state, bytes, size, packet);

        if (!whole && !state->error)
            return false;
    }
    if (state->error)
        *packet = (struct packet){.kind = PACKET_BAD, .size = (uint32_t)MIN(size, ROW_SIZE)};
    state->position += packet->size;
    return true;
}

static const char *get_error(const void *stream)
{
    const struct state *state = stream;

    return !state->position && state->size ? "it ends inside its header" : state->error;
}

/* The clusters are interleaved: CPUs 0, 8, 16 ... come first, then 1, 9, 17 ... */
static uint32_t cpu_of(const struct state *state)
{
    const uint32_t clusters = state->header.cpus / CPUS_PER_CLUSTER;

    return state->last.index / clusters + CPUS_PER_CLUSTER * (state->last.index % clusters);
}

static uint32_t event_of(const struct state *state)
{
    return state->events[state->last.subsample * state->header.counters + state->last.field -
                         CONTEXT_FIELDS];
}

static char *write_row(char *out, uint64_t offset, const uint8_t *bytes, size_t size)
{
    const struct packet row = {.bytes = bytes, .size = (uint32_t)size, .offset = offset};

    return dump_write_bytes(out, &row, size) - 1;
}

static char *write_property(char *out, const char *label, uint64_t value, bool hex)
{
    out = write_text(write_text(out, ".  "), label);
    return write_text(hex ? write_0x(out, value) : write_decimal(out, value), "\n");
}

static char *write_header(char *out, const struct packet *packet)
{
    const struct state *state = packet->state;
    const struct header *header = &state->header;

    out = write_text(write_0x(write_text(out, ". ... Header: size "), packet->size), " bytes\n");
    for (size_t at = 0; at < packet->size; at += ROW_SIZE)
        out = write_text(write_row(out, at, packet->bytes + at, ROW_SIZE), "\n");
    out = write_property(out, "Auxtrace buffer max size: ", header->buffer_size, true);
    out = write_property(out, "Number of PMU counters in parallel: ", header->counters, false);
    out = write_property(out, "Number of monitored CPUs: ", header->cpus, false);
    out = write_text(out,
                     header->compatible ? ".  Compatible mode: yes\n" : ".  Compatible mode: no\n");
    out = write_property(out, "Subsample size: ", header->subsample_size, true);
    out = write_property(out, "Number of subsamples per sample: ", header->subsamples, false);
    out = write_property(out, "Number of events: ", header->event_count, false);
    for (uint32_t i = 0; i < header->event_count; i++) {
        out = write_spaces(write_text(out, ".  Event "), (size_t)(i < 10) + (i < 100));
        out = write_text(write_hex(write_text(write_decimal(out, i), ": 0x"), state->events[i], 4),
                         "\n");
    }
    return write_text(write_0x(write_text(out, ". ... Data: size "), state->size - packet->size),
                      " bytes\n");
}

static char *write_element(char *out, const struct packet *packet)
{
    const struct state *state = packet->state;
    const struct element *element = &state->last;

    if (!element->field && !element->index) {
        if (!element->subsample)
            out = write_property(out, "Sample ", element->sample, false);
        out = write_property(out, "  Subsample ", element->subsample, false);
    }
    out = write_text(write_hex(write_text(out, ".    "), state->position - packet->size, 8), ":  ");
    out = write_hex(out, decode_load_le(packet->bytes, packet->size), 2 * packet->size);
    out = write_text(write_spaces(out, LABEL_COLUMN - 2 * packet->size), kind_names[packet->kind]);
    if (packet->kind == EVENT)
        out = write_hex(write_text(out, " "), event_of(state), 4);
    out = write_text(out, packet->kind == CYCLES ? " count CPU " : " CPU ");
    return write_text(write_decimal(out, cpu_of(state)), "\n");
}

static char *write_line(char *out, const struct packet *packet)
{
    if (packet->kind == PACKET_PAD)
        return out;
    if (packet->kind == PACKET_BAD)
        return write_text(dump_write_bytes(out, packet, ROW_SIZE), "Bad packet!\n");
    return packet->kind == HEADER ? write_header(out, packet) : write_element(out, packet);
}

static char *write_heading(char *out, uint64_t size)
{
    return dump_write_heading(out, "HISI PMCU", size, true);
}

static size_t get_fields(const struct packet *packet, struct packet_field *fields)
{
    const struct state *state = packet->state;
    const struct header *header = &state->header;
    size_t count = 0;

    if (packet->kind == HEADER) {
        fields[count++] = packet_field_decimal("buffer_size", header->buffer_size);
        fields[count++] = packet_field_decimal("counters", header->counters);
        fields[count++] = packet_field_decimal("monitored_cpus", header->cpus);
        fields[count++] = packet_field_decimal("compatible", header->compatible != 0);
        fields[count++] = packet_field_decimal("events", header->event_count);
        return count;
    }
    fields[count++] = packet_field_decimal("sample", state->last.sample);
    fields[count++] = packet_field_decimal("subsample", state->last.subsample);
    fields[count++] = packet_field_decimal("die_cpu", cpu_of(state));
    fields[count++] = packet_field_decimal("value", decode_load_le(packet->bytes, packet->size));
    if (packet->kind == EVENT)
        fields[count++] = packet_field_hex("event", event_of(state));
    return count;
}

static void collect(const struct packet *packet, struct segment_stats *stats)
{
    const struct state *state = packet->state;

    if (packet->kind == CYCLES || (packet->kind == EVENT && event_of(state) != NULL_EVENT))
        *array_push(&stats->readings) = (struct counter_reading){
            packet->kind == EVENT ? event_of(state) : COUNTER_CYCLES, (uint16_t)cpu_of(state),
            (uint16_t)state->header.cpus, state->last.sample, decode_load_word(packet->bytes)};
}

const struct decoder hisi_pmcu_decoder = {
    .name = "hisi_pmcu",
    .title = "HiSilicon PMCU",
    .auxtrace_type = 7,
    .pmu_prefix = "hisi_pmcu", /* mainline Linux has since given the number to PowerPC */
    .name_info = info_words_name_pmu_type,
    .packets =
        {
            .kind_names = kind_names,
            .write_heading = write_heading,
            .write_line = write_line,
            .get_fields = get_fields,
            .state_size = sizeof(struct state),
            .longest_packet = PACKET_SIZE_LIMIT,
            .one_heading = true,
            .start = start,
            .whole_words = true,
            .next = next,
            .get_error = get_error,
        },
    .stats =
        {
            .collect = collect,
        },
};
