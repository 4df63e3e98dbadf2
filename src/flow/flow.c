/* Sets up a decoding pass: the decoders, their threads, and the call stacks. */
#include "src/flow/flow.h"

#include "pmu/base/text.h"
#include "src/flow/formats.h"
#include "src/flow/threads.h"

#include <inttypes.h>
#include <sys/param.h>

enum { BYTES_PER_THREAD = 256 * 1024 }; /* less trace does not pay for another cache of code */

bool flow_is_recorded(const struct recording *recording)
{
    return flow_format_of(recording);
}

static bool refuse(const struct recording *recording, struct problems *problems)
{
    AUTO_FREE char *title = recording_title(recording);

    if (!recording->has_trace)
        return problem_fail(problems, recording->input.file.name,
                            "it holds no branch trace. Record with \"auxcap record -p branches\", "
                            "or see its samples with \"auxcap report\"");
    return problem_fail(
        problems, recording->input.file.name,
        "%s does not tell which calls and branches ran. Record with \"auxcap record "
        "-p branches\", or see what the file holds with \"auxcap summary\"",
        title);
}

bool flow_open(struct flow *flow, struct recording *recording, struct binaries *binaries,
               struct problems *problems)
{
    const struct flow_format *format = flow_format_of(recording);

    *flow = (struct flow){.source = {recording, binaries, function_table_create(), false},
                          .format = format};
    if (!format)
        return refuse(recording, problems);

    const char *reason = format->why_unsupported ? format->why_unsupported(recording) : NULL;
    if (reason)
        return problem_fail(problems, recording->input.file.name, "cannot follow its trace: %s",
                            reason);
    flow->byte_cost = format->byte_cost ?: 1;
    flow->has_real_time = format->has_real_time && format->has_real_time(recording);
    if (format->list_streams) {
        format->list_streams(recording, &flow->streams);
    } else {
        array_each (stream, &recording->index.streams)
            *array_push(&flow->streams) = stream->key;
    }
    return true;
}

static void free_caches(const struct flow *flow, void **caches)
{
    for (size_t i = 0; i < POOL_THREAD_LIMIT; i++) {
        if (caches[i])
            flow->format->free_cache(caches[i]);
    }
}

void flow_drop_caches(struct flow *flow)
{
    free_caches(flow, flow->caches);
    memset(flow->caches, 0, sizeof flow->caches);
}

void flow_close(struct flow *flow)
{
    flow_drop_caches(flow);
    caller_table_free(&flow->callers);
    gap_counts_free(&flow->totals.gaps);
    function_table_free(flow->source.functions);
    free(flow->streams.items);
}

static unsigned count_threads(const struct flow *flow)
{
    const struct recording *recording = flow->source.recording;
    const uint64_t useful =
        MIN(pool_default_threads(), recording->index.aux_bytes / BYTES_PER_THREAD);

    return (unsigned)MAX(MIN(recording->options.threads ?: useful, flow->streams.count), 1);
}

static bool run_pass(const struct flow *flow, const struct flow_source *source, void **caches,
                     struct thread_table *table)
{
    AUTO_FREE bool *is_skipped = xcalloc(flow->streams.count + 1, sizeof *is_skipped);

    for (size_t i = 0; i < flow->streams.count; i++)
        is_skipped[i] = flow->streams.items[i].cpu < 0 && flow->streams.items[i].tid >= 0 &&
                        !call_filter_has_thread(flow->filter, flow->streams.items[i].tid);
    table->recording = source->recording;
    table->streams = flow->streams;
    table->setup.has_address_filter = source->recording->info.filtered;
    table->setup.has_pauses = recording_metadata(source->recording)->annotations.end.has_pauses;

    const struct merge_job job = {.source = source,
                                  .format = flow->format,
                                  .streams = flow->streams,
                                  .is_skipped = is_skipped,
                                  .caches = caches,
                                  .threads = count_threads(flow),
                                  .by_thread = table->frames.sink->by_thread,
                                  .consumer = thread_table_begin(table)};
    const bool is_complete = merge_run(&job);
    thread_table_end(table);
    return is_complete;
}

/* It runs within the main pass, whose caches are free only if that pass has no other thread. */
static const struct caller_table *get_callers(void *context)
{
    struct flow *flow = context;

    if (!flow->has_callers) {
        struct flow_source source = flow->source;
        const struct call_sink no_sink = {0};
        const struct call_filter no_filter = {.function = NULL};
        struct thread_table table = {.setup = {.revealed = &flow->callers},
                                     .frames = {.sink = &no_sink, .filter = &no_filter}};
        void *caches[POOL_THREAD_LIMIT] = {0};

        source.all_branches = false;
        flow->has_callers = true;
        run_pass(flow, &source, count_threads(flow) == 1 ? flow->caches : caches, &table);
        free_caches(flow, caches);
    }
    return &flow->callers;
}

bool flow_run(struct flow *flow, const struct call_filter *filter, const struct call_sink *sink)
{
    struct flow_totals *totals = &flow->totals;
    struct thread_table table = {
        .setup = {.get_callers = sink->ignores_outer_calls ? NULL : get_callers, .context = flow},
        .frames = {.sink = sink, .filter = filter},
        .gaps = &totals->gaps};

    gap_counts_free(&totals->gaps);
    *totals = (struct flow_totals){0};
    caller_table_free(&flow->callers);
    flow->has_callers = false;
    flow->filter = filter;
    flow->source.all_branches = sink->events;

    const bool is_complete = run_pass(flow, &flow->source, flow->caches, &table);
    totals->instructions = table.frames.shown_instructions;
    totals->threads = table.shown_threads;
    totals->has_selected_thread = table.selected_threads;
    totals->function_is_resolver = table.frames.has_matched_resolver;
    totals->calls_too_deep = table.frames.calls_too_deep;
    totals->has_function = table.frames.has_matched;
    return is_complete;
}

bool flow_is_complete(const struct flow *flow)
{
    const struct recording *recording = flow->source.recording;

    return !flow->totals.gaps.errors && !recording_metadata(recording)->annotations.gaps.count &&
           !recording->sideband.lost_records && !recording_ending(recording) &&
           !recording_early_end(recording);
}

static void list_unverified(const struct flow *flow, string_list *warnings)
{
    struct binaries *binaries = flow->source.binaries;
    string_list texts = {0};

    array_each (binary, function_table_binaries(flow->source.functions)) {
        if (binaries_check(binaries, *binary) == BINARY_UNVERIFIED)
            *array_push(&texts) = binary_explain(binaries, *binary);
    }
    string_list_sort(&texts);
    array_each (text, &texts)
        *array_push(warnings) = *text;
    free(texts.items);
}

const char *flow_thread_name(const struct flow *flow, const struct flow_thread *thread)
{
    const struct thread_state *state = threads_find(&flow->source.recording->sideband.threads,
                                                    thread->tid, thread->time ?: UINT64_MAX);

    return state && state->name[0] ? state->name : thread->tid ? "unknown" : "swapper";
}

void flow_list_warnings(const struct flow *flow, string_list *warnings)
{
    const struct recording *recording = flow->source.recording;
    const struct flow_totals *totals = &flow->totals;
    const char *doubt = flow->format->why_doubtful ? flow->format->why_doubtful(recording) : NULL;

    array_each (gap, &totals->gaps.causes)
        *array_push(warnings) = gap_count_describe(gap, flow->source.binaries);
    list_unverified(flow, warnings);
    if (doubt)
        *array_push(warnings) = xstrdup(doubt);
    recording_list_known_gaps(recording, warnings);
    if (recording->sideband.lost_records)
        *array_push(warnings) =
            xasprintf("the kernel lost %" PRIu64 " records, so threads and mappings may be wrong. "
                      "Record again with a larger data buffer (-m)",
                      recording->sideband.lost_records);
    if (totals->function_is_resolver)
        *array_push(warnings) = xasprintf(
            "%s is an IFUNC resolver, which only chooses the function that runs. \"auxcap report "
            "--limit 0\" lists that function, usually with a name such as __%s_avx2",
            flow->filter->function, flow->filter->function);
    if (totals->calls_too_deep)
        *array_push(warnings) = xasprintf("%" PRIu64 " calls were nested too deeply. They are "
                                          "counted, but the deepest call paths lack some callers",
                                          totals->calls_too_deep);
}
