/* Tracks gaps, losses, hardware IDs, processes and mapped files as records leave a data ring. */
#include "src/capture/perf/drain_records.h"

#include "src/capture/perf/gaps/sink_watch.h"
#include "src/capture/perf/gaps/unfollowed.h"
#include "src/perfdata/kernel_records.h"

#include <string.h>

/* All events have the same sample_id layout. */
static uint64_t sample_type(const struct drain *drain)
{
    return plan_sample_id_type(drain->evlist->plan);
}

void drain_add_record(struct drain *drain, const struct sample_id *sample_id, uint32_t type,
                      const uint64_t *words, size_t word_count)
{
    struct buffer record = {0};
    const size_t start = record_begin(&record, type, 0);

    buffer_put(&record, words, word_count * sizeof *words);
    sample_id_put(&record, sample_type(drain), sample_id);
    record_end(&record, start);
    writer_append(drain->file->writer, span_of(&record));
    buffer_free(&record);
}

/* One pass over an mmap's data ring. */
struct pass {
    struct drain *drain;
    struct perf_mmap *map;
    struct ring_status *status;
    struct buffer *kept;
};

uint64_t drain_count(struct drain *drain, uint64_t *total, uint64_t more)
{
    pthread_mutex_lock(&drain->lock);

    const uint64_t sum = *total += more;
    pthread_mutex_unlock(&drain->lock);
    return sum;
}

/* A reader that sees one HW_ID record expects one for every CPU, so the earlier IDs follow. */
static void begin_storing_hw_ids(struct drain *drain, struct sample_id sample_id)
{
    drain->stores_hw_ids = true;
    array_each (id, &drain->hw_ids) {
        sample_id.cpu = id->cpu;
        drain_add_record(drain, &sample_id, PERF_RECORD_AUX_OUTPUT_HW_ID, &id->value, 1);
    }
}

/*
 * Returns whether the file may have the ID. perf 6.12 refuses a thread's raw trace unless it knows
 * the ID of exactly one CPU.
 */
static bool note_hw_id(struct drain *drain, struct perf_mmap *map, int cpu, uint64_t value)
{
    const struct family_ops *ops = &drain->evlist->plan->family->ops;
    const bool has_frames = drain->sinks.hold_trace;
    const struct hw_id id = {cpu, value, has_frames};
    bool is_new = true;

    map->has_hw_id = true;
    pthread_mutex_lock(&drain->lock);
    array_each (known, &drain->hw_ids)
        is_new &= known->cpu != cpu;

    const bool is_wanted = map->cpu != NO_CPU || has_frames || !drain->hw_ids.count;
    if (!drain->stores_hw_ids &&
        !(ops->info_replaces_hw_id && ops->info_replaces_hw_id(&drain->file->header.info, &id)))
        begin_storing_hw_ids(drain, map->last_sample_id);
    if (is_new && is_wanted)
        *array_push(&drain->hw_ids) = id;

    const bool is_stored = is_wanted && drain->stores_hw_ids;
    pthread_mutex_unlock(&drain->lock);
    return is_stored;
}

static void synthesize_hw_id(struct drain *drain, struct perf_mmap *map, uint64_t flags)
{
    const struct family *family = drain->evlist->plan->family;
    const int cpu = map->last_sample_id.cpu;
    const uint64_t id = family->ops.synthetic_hw_id ? family->ops.synthetic_hw_id(cpu, flags) : 0;

    if (id && note_hw_id(drain, map, cpu, id))
        drain_add_record(drain, &map->last_sample_id, PERF_RECORD_AUX_OUTPUT_HW_ID, &id, 1);
    map->has_hw_id = true;
}

/* Whether the offsets in AUX records are byte counts, as opposed to offsets in the ring. */
static bool offsets_count(const struct plan *plan)
{
    return plan->context.mode == MODE_FULL || plan->family->caps.snapshots->head_counts;
}

/*
 * Corrects the record's copy. Returns whether the record is held back until a snapshot contains
 * its trace.
 */
static bool note_aux_record(const struct pass *pass, struct cursor body, uint8_t *copy_of_body)
{
    const struct plan *plan = pass->drain->evlist->plan;
    struct perf_mmap *map = pass->map;
    struct aux_record aux;

    if (!aux_record_parse(body, &aux))
        return false;
    map->last_sample_id = sample_id_parse(body, sample_type(pass->drain));
    /* perf 6.1 looks for a record's trace in the buffer that has the record's CPU. */
    if (map->cpu == NO_CPU)
        sample_id_hide_cpu(copy_of_body + body.left, sample_type(pass->drain),
                           map->last_sample_id.cpu);
    if (offsets_count(plan)) {
        aux.offset = map->aux_record_offset = ring_widen(aux.offset, map->aux_record_offset);
        memcpy(copy_of_body, &aux.offset, sizeof aux.offset);
    }
    if (aux.size && !map->has_hw_id)
        synthesize_hw_id(pass->drain, map, aux.flags);
    if (aux.size && plan->context.mode == MODE_SNAPSHOT && offsets_count(plan)) {
        snapshot_note_fragment(&map->snapshots, &map->aux,
                               (struct aux_fragment){aux.offset, aux.size, aux.flags});
        return true;
    }
    if (aux.flags & PERF_AUX_FLAG_TRUNCATED) {
        pass->status->may_have_stopped = true;
        if (pass->status->full_at == aux.offset + aux.size)
            pass->status->full_at = NOT_FULL;
        /* PT repeats the record for each task that is switched in while the ring is full. */
        drain_count(pass->drain, &pass->drain->gaps, map->reported_gap != aux.offset + aux.size);
        map->reported_gap = aux.offset + aux.size;
    }
    return false;
}

static bool is_unwanted_hw_id(const struct pass *pass, const struct perf_event_header *header,
                              struct cursor body)
{
    return header->type == PERF_RECORD_AUX_OUTPUT_HW_ID &&
           !note_hw_id(pass->drain, pass->map, sample_id_parse(body, sample_type(pass->drain)).cpu,
                       hw_id_record_value(body));
}

static void note_loss(const struct pass *pass, struct cursor body)
{
    const uint64_t lost = lost_record_count(body);

    pass->map->reported_lost += lost;
    drain_count(pass->drain, &pass->drain->lost_records, lost);
}

static void inspect_record(void *context, const struct perf_event_header *header,
                           struct cursor body)
{
    const struct pass *pass = context;
    const size_t start = pass->kept->size;
    struct task_record task;

    unfollowed_inspect(pass->drain, pass->map, header, body);
    sink_watch_inspect(pass->drain, pass->map, header, body);
    buffer_put(pass->kept, header, sizeof *header);
    buffer_put(pass->kept, body.bytes, body.left);

    uint8_t *copy = pass->kept->bytes + start;
    const bool is_fragment =
        header->type == PERF_RECORD_AUX && note_aux_record(pass, body, copy + sizeof *header);
    const bool is_in_backlog =
        pass->map->backlog.spec.snapshot_size &&
        ring_backlog_add(&pass->map->backlog, header,
                         (struct cursor){.bytes = copy + sizeof *header, .left = body.left});
    if (is_fragment || is_in_backlog || is_unwanted_hw_id(pass, header, body))
        pass->kept->size = start;
    else if (header->type == PERF_RECORD_MMAP2)
        mapped_files_add(&pass->drain->file->files, copy, MAPPING_FROM_KERNEL);
    else if (header->type == PERF_RECORD_FORK && task_record_parse(body, &task))
        pid_set_add(&pass->drain->file->processes, task.pid);
    else if (header->type == PERF_RECORD_LOST)
        note_loss(pass, body);
}

/*
 * perf takes the next thread from a CPU-wide switch-out record, which an ordinary user cannot get.
 * A per-task switch-in record has the same fact, so it is repeated in the form that perf reads.
 */
static void announce_next_thread(struct pass *pass, struct cursor switch_in)
{
    struct sample_id sample_id = sample_id_parse(switch_in, sample_type(pass->drain));
    struct buffer record = {0};
    const size_t start =
        record_begin(&record, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT);

    buffer_put_u32(&record, (uint32_t)sample_id.pid);
    buffer_put_u32(&record, (uint32_t)sample_id.tid);
    sample_id.pid = sample_id.tid = -1; /* the previous thread is unknown */
    sample_id_put(&record, sample_type(pass->drain), &sample_id);
    record_end(&record, start);
    span_each_record(span_of(&record), inspect_record, pass);
    buffer_free(&record);
}

static void visit_record(void *context, const struct perf_event_header *header, struct cursor body)
{
    struct pass *pass = context;
    const struct plan *plan = pass->drain->evlist->plan;

    if (header->type == PERF_RECORD_SWITCH && !(header->misc & PERF_RECORD_MISC_SWITCH_OUT) &&
        plan->context.per_cpu && plan->family && plan->family->caps.needs_cpu_wide_switches)
        announce_next_thread(pass, body);
    inspect_record(pass, header, body);
}

void drain_inspect(struct drain *drain, struct perf_mmap *map, struct span records,
                   struct ring_status *status, struct buffer *kept)
{
    span_each_record(records, visit_record, &(struct pass){drain, map, status, kept});
}

void drain_synthesize_start(struct drain *drain, struct perf_mmap *map)
{
    struct sample_id timeless = map->last_sample_id;
    const int32_t ids[] = {timeless.pid, timeless.tid};
    uint64_t word;

    timeless.time = 0;
    memcpy(&word, ids, sizeof word);
    if (map->aux.size && timeless.tid >= 0)
        drain_add_record(drain, &timeless, PERF_RECORD_ITRACE_START, &word, 1);

    map->has_hw_id = false;
    array_each (id, &drain->hw_ids) {
        timeless.cpu = id->cpu;
        if (drain->stores_hw_ids && (map->cpu == id->cpu || (map->cpu == NO_CPU && !map->number))) {
            drain_add_record(drain, &timeless, PERF_RECORD_AUX_OUTPUT_HW_ID, &id->value, 1);
            map->has_hw_id = true;
        }
    }
}
