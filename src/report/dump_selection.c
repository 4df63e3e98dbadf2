/* Follows each stream's time and thread, and keeps the runs of packets that pass the options. */
#include "src/report/dump_selection.h"

#include "src/decode/stats.h"
#include "src/trace/packets/decode_parallel.h"

#include <sys/param.h>

enum { FIRST_SEARCH = 64 * 1024, SEARCH_GROWTH = 8 };

struct cpu_thread {
    int32_t key; /* the CPU */
    int32_t tid; /* as the CPU's trace last gave it */
};

struct search {
    const struct recording *recording;
    const struct decoder *decoder;
    const struct dump_options *options;
    struct dump_selection *selection;

    const struct chunk *chunk;
    struct segment_stats collected; /* for its timestamps */
    uint64_t *ticks;                /* by stream; 0 before the first timestamp */
    HASHMAP_OF(struct cpu_thread) cpus;
    struct packet_run held; /* packets whose time comes after them */
    bool is_sync[PACKET_KIND_LIMIT];
};

static bool has_tid(const struct dump_options *options, int32_t tid)
{
    array_each (wanted, &options->tids) {
        if (tid >= 0 && *wanted == (uint64_t)tid)
            return true;
    }
    return !options->tids.count;
}

bool dump_selection_is_needed(const struct recording *recording, const struct dump_options *options)
{
    const struct aux_index *index = &recording->index;

    return options->last || options->until ||
           (options->tids.count && index->streams.count && index->streams.items->key.cpu >= 0);
}

bool dump_selection_wants(const struct recording *recording, const struct dump_options *options,
                          const struct chunk *chunk)
{
    const bool mixes_cpus = recording->decoder && recording->decoder->fragments;

    return (!options->cpus || mixes_cpus || cpuset_has(options->cpus, chunk->key.cpu)) &&
           (chunk->key.cpu >= 0 || has_tid(options, chunk->key.tid));
}

static uint64_t time_now(const struct search *search)
{
    const struct tick_clock *clock = &search->recording->info.clock;
    const uint64_t ticks = search->ticks[search->chunk->stream];

    return ticks && clock->multiplier ? tick_clock_time(clock, ticks) : 0;
}

static int32_t thread_now(const struct search *search, int32_t cpu)
{
    const struct switches *switches = &search->recording->sideband.switches;
    const struct cpu_thread *told = hashmap_find(&search->cpus, &cpu);
    const run_interval_list *intervals = switches_of_cpu(switches, cpu);

    if (search->chunk->key.cpu < 0)
        return search->chunk->key.tid;
    if (told)
        return told->tid;
    if (search->chunk->in_sample && !switches->has_switch_records)
        return search->chunk->tid;
    if (!time_now(search) && intervals->count > 1)
        return -1;
    return intervals->items[switches_find(intervals, time_now(search))].tid;
}

static void settle(struct search *search, int32_t cpu)
{
    const struct dump_options *options = search->options;
    struct dump_selection *selection = search->selection;
    struct packet_run *last =
        selection->runs.count ? &selection->runs.items[selection->runs.count - 1] : NULL;
    struct packet_run run = search->held;

    search->held = (struct packet_run){.first = run.end, .end = run.end};
    if (run.first == run.end || (options->cpus && !cpuset_has(options->cpus, cpu)) ||
        (options->until && time_now(search) > options->until) ||
        (options->tids.count && !has_tid(options, thread_now(search, cpu))))
        return;
    run.stream = search->chunk->stream;
    run.time = options->tids.count && search->chunk->key.cpu >= 0 ? time_now(search) : 0;
    if (last && last->end == run.first && last->stream == run.stream) {
        run.first = last->first;
        run.count += last->count;
        selection->runs.count--;
    }
    *array_push(&selection->runs) = run;
}

static void follow_packet(struct search *search, const struct packet *packet, int32_t cpu)
{
    const struct decoder *decoder = search->decoder;
    const int32_t tid = decoder->packets.get_thread ? decoder->packets.get_thread(packet) : -1;
    uint64_t *ticks = &search->ticks[search->chunk->stream];

    if (tid >= 0)
        hashmap_get(&search->cpus, &cpu)->tid = tid;
    if (decoder->stats.collect)
        decoder->stats.collect(packet, &search->collected);
    if (search->collected.marks.count)
        *ticks = search->collected.last_ticks;
    else if (*ticks && packet->kind == decoder->stats.mtc_kind)
        *ticks += search->recording->info.mtc_ticks;
    search->collected.next_mark = search->collected.marks.count = 0;
}

static bool take_packet(void *context, const struct packet *packet, int32_t cpu)
{
    struct search *search = context;
    const struct packet_ops *packets = &search->decoder->packets;

    search->held.end++;
    search->held.count += packet->kind != PACKET_PAD;
    follow_packet(search, packet, cpu);

    /* A timestamp ends a record, and follows a sync packet. */
    if (packets->at_record_boundary ? packets->at_record_boundary(packet->state)
                                    : !search->is_sync[packet->kind])
        settle(search, cpu);
    return true;
}

static void ignore_heading(void *context, const char *line, size_t length)
{
    (void)context, (void)line, (void)length;
}

static bool wants_chunk(void *context, const struct chunk *chunk)
{
    const struct search *search = context;

    return dump_selection_wants(search->recording, search->options, chunk);
}

static void begin_segment(void *context, const struct segment *segment,
                          const struct chunk *previous)
{
    struct search *search = context;

    (void)previous;
    search->chunk = segment->chunk;
    segment_stats_clear(&search->collected, search->decoder->stats.metrics, 0);
    if (segment->opens_chunk && !segment->chunk->continues)
        search->ticks[segment->chunk->stream] = 0;
}

static bool finish_segment(void *context, const struct segment *segment)
{
    settle(context, segment->chunk->key.cpu);
    return true;
}

static void find_runs(struct dump_selection *selection, struct recording *recording,
                      const struct decoder *decoder, const struct dump_options *options)
{
    const char *const *names = decoder->packets.kind_names;
    struct search search = {recording, decoder, options, selection,
                            .ticks = xcalloc(recording->index.streams.count + 1, sizeof(uint64_t))};

    for (size_t kind = 0; names && names[kind]; kind++)
        search.is_sync[kind] = packet_has_role(decoder->stats.roles.sync, names[kind]);
    selection->runs.count = 0;
    decode_in_order(recording, decoder,
                    &(struct decode_visitor){.context = &search,
                                             .segment_size = DUMP_SEGMENT_SIZE,
                                             .sink = {ignore_heading, NULL, take_packet},
                                             .wants = wants_chunk,
                                             .begin = begin_segment,
                                             .finish = finish_segment});
    segment_stats_free(&search.collected);
    hashmap_free(&search.cpus);
    free(search.ticks);
}

/* Raises the budget of each stream whose left-out part may hold some of the last packets. */
static bool raise_budgets(const struct dump_selection *selection, const struct recording *recording,
                          const struct dump_options *options, uint64_t *budgets)
{
    const struct aux_index *index = &recording->index;
    AUTO_FREE uint64_t *counts = xcalloc(index->streams.count + 1, sizeof *counts);
    bool is_raised = false;

    array_each (run, &selection->runs)
        counts[run->stream] += run->count;
    for (size_t i = 0; i < index->streams.count; i++) {
        if (selection->excerpt.is_cut[i] && counts[i] < options->last &&
            budgets[i] < (options->search_limit ?: UINT64_MAX) &&
            dump_selection_wants(recording, options,
                                 &index->chunks.items[index->streams.items[i].first_chunk])) {
            budgets[i] *= SEARCH_GROWTH;
            is_raised = true;
        }
    }
    return is_raised;
}

static int by_first(const void *left, const void *right)
{
    return compare_u64(((const struct packet_run *)left)->first,
                       ((const struct packet_run *)right)->first);
}

static int newest_first(const void *left, const void *right)
{
    return compare_u64(((const struct packet_run *)right)->time,
                       ((const struct packet_run *)left)->time)
               ?: by_first(right, left);
}

static void keep_last(struct dump_selection *selection, uint64_t count)
{
    size_t kept = 0;

    array_sort(&selection->runs, newest_first);
    for (; count && kept < selection->runs.count; kept++) {
        struct packet_run *run = &selection->runs.items[kept];

        run->skip = run->count - MIN(run->count, count);
        count -= run->count - run->skip;
    }
    selection->runs.count = kept;
    array_sort(&selection->runs, by_first);
}

void dump_selection_begin(struct dump_selection *selection, struct recording *recording,
                          const struct decoder *decoder, const struct dump_options *options)
{
    AUTO_FREE uint64_t *budgets = xcalloc(recording->index.streams.count + 1, sizeof *budgets);

    *selection = (struct dump_selection){.has_excerpt = options->last};
    if (!options->last) {
        find_runs(selection, recording, decoder, options);
        return;
    }

    AUTO_FREE uint64_t *ends = excerpt_late_bytes(recording, options->snapshot, options->until);
    for (size_t i = 0; i < recording->index.streams.count; i++)
        budgets[i] = FIRST_SEARCH;
    for (;; excerpt_end(&selection->excerpt, recording)) {
        excerpt_begin(&selection->excerpt, recording, options->snapshot, budgets, ends);
        find_runs(selection, recording, decoder, options);
        if (!raise_budgets(selection, recording, options, budgets))
            break;
    }
    keep_last(selection, options->last);
}

void dump_selection_end(struct dump_selection *selection, struct recording *recording)
{
    if (selection->has_excerpt)
        excerpt_end(&selection->excerpt, recording);
    free(selection->runs.items);
}

bool dump_selection_take(struct dump_selection *selection, const struct packet *packet)
{
    const uint64_t number = selection->next_packet++;

    while (selection->next_run < selection->runs.count &&
           selection->runs.items[selection->next_run].end <= number)
        selection->next_run++;
    if (selection->next_run == selection->runs.count)
        return false;

    struct packet_run *run = &selection->runs.items[selection->next_run];
    if (number < run->first || !run->skip)
        return number >= run->first;
    run->skip -= packet->kind != PACKET_PAD;
    return false;
}
