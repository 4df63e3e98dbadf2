#include "src/report/summary.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <inttypes.h>
#include <sys/param.h>

struct named_count {
    const char *name;
    uint64_t count;
};

typedef ARRAY_OF(struct named_count) named_count_list;

static int commonest_first(const void *left_count, const void *right_count)
{
    const struct named_count *left = left_count;
    const struct named_count *right = right_count;
    const int order = compare_u64(right->count, left->count);

    return order ? order : strcmp(left->name, right->name);
}

/* Frees `counts`. */
static void show_counts(struct out *out, const char *title, named_count_list counts)
{
    AUTO_FREE char *text = NULL;

    array_sort(&counts, commonest_first);
    array_each (item, &counts) {
        if (item->count)
            text_join(&text, ", ", "%s %" PRIu64, item->name, item->count);
    }
    if (text) {
        out_line(out, "%s:", title);
        out_wrapped(out, 2, text);
    }
    free(counts.items);
}

static void show_title(const struct recording *recording, const struct tally *tally,
                       struct out *out)
{
    const struct metadata *metadata = &recording->reader.metadata;
    const uint64_t packets = tally_packet_count(&tally->total);
    const uint64_t samples = recording->record_counts[PERF_RECORD_SAMPLE];
    AUTO_FREE char *title = recording_title(recording);
    AUTO_FREE char *content = NULL;
    AUTO_FREE char *events = NULL;

    if (recording->has_trace)
        text_append(&content, "%s of %s", size_text(tally->total.aux_bytes).text, title);
    if (recording->decoder)
        text_append(&content, ", %" PRIu64 " packet%s", packets, plural(packets));
    if (samples || !content)
        text_join(&content, ", ", "%" PRIu64 " sample%s", samples, plural(samples));
    out_line(out, "%s: %s", recording->input.name, content);

    for (size_t i = 0; i < metadata->events.count && i < 16; i++) {
        if (metadata->events.items[i].name)
            text_join(&events, ", ", "%s", metadata->events.items[i].name);
    }
    if (recording_is_software(recording))
        out_line(out, "This trace was made in software. Its timestamps give order, not latency.");
    if (events)
        out_line(out, "Events: %s%s", events, metadata->events.count > 16 ? ", ..." : "");
}

static void show_rows(const struct recording *recording, const struct tally *tally, struct out *out)
{
    const char *last_label = "";

    array_each (row, &tally->rows) {
        const char *label = row->owner.cpu >= 0 ? "CPU" : "Thread";

        if (recording->raw)
            return;
        if (!same_text(label, last_label)) {
            out_text(out, "\n");
            out_line(out, "%8s %14s %14s %12s", label, "Bytes", "Packets", "Buffer full");
        }
        last_label = label;
        out_line(out, "%8" PRId32 " %14" PRIu64 " %14" PRIu64 " %12" PRIu64,
                 row->owner.cpu >= 0 ? row->owner.cpu : row->owner.tid, row->aux_bytes,
                 tally_packet_count(row), row->truncated);
    }
}

/* A row for each CPU, and a column for each of these events. */
static void show_counter_columns(const struct counter_total *totals, size_t count, struct out *out)
{
    out_format(out, "%8s", "CPU");
    for (const struct counter_total *total = totals; total < totals + count; total++) {
        if (total->event == COUNTER_CYCLES)
            out_format(out, " %14s", "cycles");
        else
            out_format(out, " %8s0x%04" PRIx32, "", total->event);
    }
    for (size_t cpu = 0; cpu < totals->by_cpu.count; cpu++) {
        out_text(out, "\n");
        out_format(out, "%8zu", cpu);
        for (const struct counter_total *total = totals; total < totals + count; total++)
            out_format(out, " %14" PRIu64,
                       cpu < total->by_cpu.count ? total->by_cpu.items[cpu] : 0);
    }
    out_text(out, "\n");
}

static void show_counters(const struct recording *recording, const struct tally *tally,
                          struct out *out)
{
    enum { COLUMNS = 6 };

    for (size_t stream = 0; stream < tally->counters.count; stream++) {
        const counter_total_list *totals = &tally->counters.items[stream];
        const int32_t owner = recording->streams.items[stream].owner.cpu;

        for (size_t first = 0; first < totals->count; first += COLUMNS) {
            out_text(out, "\nTotals by event, with the CPUs numbered within their die");
            if (tally->counters.count > 1)
                out_format(out, ", that of CPU %" PRId32, owner);
            out_text(out, ":\n");
            show_counter_columns(totals->items + first, MIN(totals->count - first, COLUMNS), out);
        }
    }
}

static uint64_t count_named(const struct recording *recording, const struct tally *tally,
                            const char *name)
{
    const char *const *names = recording_kind_names(recording);

    for (size_t kind = 0; names[kind]; kind++) {
        if (same_text(names[kind], name))
            return tally->total.packets[kind];
    }
    return 0;
}

bool summary_losses(const struct recording *recording, const struct tally *tally, struct out *out)
{
    const bool is_software = recording_is_software(recording);
    const struct {
        uint64_t count;
        const char *what;
        const char *unit;
        const char *remedy;
    } losses[] = {
        {tally->total.aux_bytes ? tally->total.truncated : 0, "a trace buffer was full", "time",
         "Raise aux_size (-m ,SIZE), or trace less"},
        {tally->total.aux_bytes ? 0 : tally->total.truncated, "the driver failed to start", "time",
         "Another tracer may hold its sink or device; see dmesg"},
        {count_named(recording, tally, "OVF") + count_named(recording, tally, "I_OVERFLOW"),
         "the CPU dropped packets", "time",
         "Ask for fewer kinds of packet; a larger buffer does not help"},
        {is_software ? tally->total.partial : 0, "a thread could not be followed", "time",
         "It ran code that can change, or something that software cannot trace"},
        {is_software ? 0 : tally->total.partial, "the kernel reports gaps in", "transfer",
         "A virtual machine may have been running, or a record was damaged"},
        {tally->total.collisions, "samples collided in", "transfer", "Raise the period (-c)"},
        {recording->lost_records, "the kernel dropped", "sample or sideband record",
         "Raise data_size (-m SIZE)"},
        {recording->missing_bytes, "the file lacks", "announced byte",
         "Its recorder did not drain them"},
        {recording->undescribed_bytes, "no AUX record describes", "byte",
         "They are padding, or their records were dropped, and are not decoded"},
        {tally->total.packets[PACKET_BAD], "no packet could be made of", "byte",
         "This is expected next to a gap; elsewhere the trace is damaged"},
    };
    bool any = false;

    for (size_t i = 0; i < COUNT_OF(losses); i++) {
        if (losses[i].count)
            out_line(out, "Loss: %s %" PRIu64 " %s%s. %s.", losses[i].what, losses[i].count,
                     losses[i].unit, plural(losses[i].count), losses[i].remedy);
        any |= losses[i].count != 0;
    }
    return any;
}

void summary_text(const struct recording *recording, const struct tally *tally, struct out *out)
{
    const char *const *names = recording_kind_names(recording);
    named_count_list packets = {0};
    named_count_list records = {0};

    show_title(recording, tally, out);
    show_rows(recording, tally, out);
    out_text(out, "\n");
    if (recording->has_trace && !tally->total.aux_bytes)
        out_line(out, "The trace is empty.");
    if (!summary_losses(recording, tally, out))
        out_line(out, "No loss was reported.");

    for (size_t kind = 0; names[kind]; kind++)
        *array_push(&packets) = (struct named_count){names[kind], tally->total.packets[kind]};
    for (uint32_t type = 0; type < RECORD_TYPE_LIMIT; type++) {
        if (recording->record_counts[type])
            *array_push(&records) =
                (struct named_count){record_type_name(type), recording->record_counts[type]};
    }
    show_counts(out, "Packets", packets);
    show_counts(out, "Records", records);
    show_counters(recording, tally, out);
}
