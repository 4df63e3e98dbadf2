/* The program can write to its log, so every position and index that is read here is checked. */
#include "src/capture/soft/log_reader.h"

#include "src/capture/soft/task.h"

#include <string.h>
#include <sys/param.h>

enum {
    TRACE_BUFFER_SIZE = 256 * 1024,
    LAST_POSITION = AREA_SIZE - sizeof(uint32_t) - sizeof(struct log_event),
};

void log_reader_begin(struct log_reader *reader)
{
    reader->position = log_chunk_start(0);
    reader->chunk = 0;
    reader->ip = 0;
}

static void take(struct soft_task *task, void *value, uint32_t size)
{
    memcpy(value, (const uint8_t *)task->area + task->log.position, size);
    task->log.position += size;
}

static struct block_exit exit_of(const struct soft_task *task, uint32_t word)
{
    const struct code_cache *cache = &task->space->cache;

    return cache->exits.items[word >> 8 < cache->exits.count ? word >> 8 : 0];
}

static bool is_wanted(const struct tracer *tracer, const struct soft_task *task)
{
    return tracer->is_enabled && task->is_selected && !task->log.is_paused && !task->log.is_stopped;
}

static void follow_switches(const struct tracer *tracer, struct soft_task *task)
{
    if (task->log.ip && is_wanted(tracer, task))
        pt_encoder_start(&task->encoder, task->log.ip);
    else if (task->log.ip)
        pt_encoder_stop_before(&task->encoder, task->log.ip, PT_EXIT_ASYNCHRONOUS);
}

static void set_time(const struct tracer *tracer, struct soft_task *task, uint64_t tsc)
{
    const uint64_t time = soft_output_time_of(&tracer->output, tsc);

    task->encoder.time = MAX(MAX(time, task->encoder.time), task->space->last_mapping_time);
    task->log.owes_timestamp = false;
}

static bool has_own_packet(enum log_kind kind)
{
    return kind == LOG_TAKEN || (kind >= LOG_INDIRECT_JUMP && kind <= LOG_RETURN);
}

/* These packets wait for the next branch, because a LOG_LEAVE takes the last packet back. */
static void write_due_packets(struct soft_task *task)
{
    struct log_reader *log = &task->log;

    if (pt_encoder_wants_sync(&task->encoder) && log->ip && has_own_packet(log->last_kind))
        pt_encoder_sync(&task->encoder, log->ip);
    else if (log->owes_timestamp)
        pt_encoder_timestamp(&task->encoder);
    log->owes_timestamp = false;
}

static void read_branch(const struct tracer *tracer, struct soft_task *task, uint32_t word)
{
    struct pt_encoder *encoder = &task->encoder;
    const enum log_kind kind = word & 15;
    struct block_exit exit = exit_of(task, word);

    if (kind >= LOG_INDIRECT_JUMP)
        take(task, &exit.target, sizeof exit.target);
    if (encoder->on != is_wanted(tracer, task))
        follow_switches(tracer, task);
    if (encoder->on) {
        write_due_packets(task);
        pt_encoder_conditionals(encoder, word >> 4 & NOT_TAKEN_LIMIT, kind == LOG_TAKEN);
        if (kind == LOG_CALL || kind == LOG_INDIRECT_CALL)
            pt_encoder_push_return(encoder, exit.return_address);
        if (kind == LOG_RETURN)
            pt_encoder_return(encoder, exit.target);
        else if (kind >= LOG_INDIRECT_JUMP)
            pt_encoder_indirect(encoder, exit.target);
    }
    task->log.ip = exit.target;
    task->log.last_kind = kind;
}

/* Does what read_branch() would for the entries that give only TNT bits, which are most entries. */
static void read_conditionals(struct soft_task *task, uint32_t end)
{
    struct pt_encoder *encoder = &task->encoder;
    const uint8_t *log = (const uint8_t *)task->area;
    uint32_t position = task->log.position, last = 0;
    uint64_t bits = encoder->bits;
    unsigned count = encoder->bit_count;

    while (position < end) {
        uint32_t word;

        memcpy(&word, log + position, sizeof word);
        if ((word & 15) - LOG_TAKEN > LOG_FALL_THROUGH - LOG_TAKEN)
            break;

        const unsigned taken = (word & 15) == LOG_TAKEN;
        const unsigned added = (word >> 4 & NOT_TAKEN_LIMIT) + taken;
        bits = bits << added | taken;
        count += added;
        if (count >= PENDING_BITS_LIMIT) {
            encoder->bits = bits;
            encoder->bit_count = count;
            pt_encoder_write_bits(encoder);
            count = encoder->bit_count;
            end = pt_encoder_wants_sync(encoder) ? position : end;
        }
        position += sizeof word;
        last = word;
    }
    encoder->bits = bits;
    encoder->bit_count = count;
    task->log.position = position;
    if (last) {
        task->log.ip = exit_of(task, last).target;
        task->log.last_kind = last & 15;
    }
}

/* A decoder can tell a direct branch that leaves the traced code only from the address filter. */
static enum pt_exit way_out(const struct tracer *tracer, const struct log_reader *log, uint64_t ip)
{
    if (log->ip != ip || (log->last_kind < LOG_INDIRECT_JUMP && !tracer->watches.has_ranges))
        return PT_EXIT_ASYNCHRONOUS;
    if (has_own_packet(log->last_kind))
        return PT_EXIT_BY_LAST_PACKET;
    return log->last_kind == LOG_JUMP || log->last_kind == LOG_CALL ? PT_EXIT_BY_DIRECT_BRANCH
                                                                    : PT_EXIT_ASYNCHRONOUS;
}

static void read_crossing(const struct tracer *tracer, struct soft_task *task, uint32_t word)
{
    const uint64_t ip = exit_of(task, word).target;
    const enum log_kind kind = word & 15;
    uint64_t tsc;

    take(task, &tsc, sizeof tsc);
    set_time(tracer, task, tsc);
    if (kind == LOG_LEAVE)
        pt_encoder_stop_before(&task->encoder, ip, way_out(tracer, &task->log, ip));
    task->log.ip = kind == LOG_ENTER ? ip : 0;
    task->log.last_kind = kind;
    follow_switches(tracer, task);
}

static void add_hit(struct tracer *tracer, struct soft_task *task, const struct probe *probe,
                    const struct log_event *event)
{
    struct probe_hit hit = {task->encoder.time, task->tid, probe->action, .owner = event->value};

    if (!tracer->is_enabled || !task->is_selected)
        return;
    if (!probe->is_go) {
        hit.owner = (uint64_t)task->pid;
        hit.frame = event->stack;
        hit.return_address = event->value;
    }
    trigger_add_hit(&tracer->session->snapshots.trigger, hit);
    tracer->session_is_due |= probe->action != PROBE_CALL_BEGINS;
    task->importance = MAX(task->importance, hit.time);
}

static void read_probe(struct tracer *tracer, struct soft_task *task, const struct log_event *event)
{
    const struct code_map_entry *mapping = code_map_find(&task->space->map, event->ip);

    array_each (watch, &tracer->watches.list) {
        if (!mapping || watch->kind == WATCH_RANGE || !watch_covers(watch, mapping, event->ip))
            continue;
        if (watch->kind == WATCH_TRACESTOP)
            task->log.is_stopped = true;
        else if (watch->probe->action == PROBE_PAUSE || watch->probe->action == PROBE_RESUME)
            task->log.is_paused = watch->probe->action == PROBE_PAUSE;
        else
            add_hit(tracer, task, watch->probe, event);
    }
    if (!task->log.ip)
        return;
    if (task->encoder.on && is_wanted(tracer, task))
        pt_encoder_timestamp(&task->encoder);
    task->log.ip = event->ip;
    task->log.last_kind = LOG_PROBE;
    follow_switches(tracer, task);
}

static void read_interrupt(struct tracer *tracer, struct soft_task *task,
                           const struct log_event *event)
{
    /*
     * A branch to an address without code has that address in TIP.PGD, for a decoder cannot go
     * there.
     */
    const bool is_wild = task->log.ip == event->ip && task->log.last_kind >= LOG_INDIRECT_JUMP &&
                         task->log.last_kind <= LOG_RETURN &&
                         !code_map_find(&task->space->map, event->ip);

    pt_encoder_stop_before(&task->encoder, event->ip,
                           is_wild ? PT_EXIT_BY_LAST_PACKET : PT_EXIT_ASYNCHRONOUS);
    if (task->pid == tracer->session->child->pid)
        tracer_note_command_signal(tracer, event->value);
}

static void read_event(struct tracer *tracer, struct soft_task *task, enum log_kind kind)
{
    struct log_event event;

    take(task, &event, sizeof event);
    set_time(tracer, task, event.tsc);
    task->log.owes_timestamp = kind == LOG_TIME;
    if (kind == LOG_PROBE)
        read_probe(tracer, task, &event);
    if (kind == LOG_INTERRUPT)
        read_interrupt(tracer, task, &event);
    if (kind == LOG_KERNEL)
        pt_encoder_enter_kernel(&task->encoder);
    if (kind == LOG_INTERRUPT || kind == LOG_KERNEL)
        task->log.ip = 0;
}

/* Returns whether the chunk has ended before `end`. */
static bool read_chunk(struct tracer *tracer, struct soft_task *task, uint32_t end)
{
    struct log_reader *log = &task->log;

    while (log->position < end) {
        uint32_t word;

        take(task, &word, sizeof word);

        const enum log_kind kind = word & 15;
        if (kind == LOG_NEXT_CHUNK)
            return true;
        if (kind >= LOG_TIME)
            read_event(tracer, task, kind);
        else if (kind >= LOG_ENTER)
            read_crossing(tracer, task, word);
        else
            read_branch(tracer, task, word);
        if (kind <= LOG_FALL_THROUGH && task->encoder.on && !task->encoder.has_target &&
            !pt_encoder_wants_sync(&task->encoder))
            read_conditionals(task, end);
    }
    return false;
}

void log_reader_drain(struct tracer *tracer, struct soft_task *task)
{
    struct log_reader *log = &task->log;
    const uint32_t cursor = task->area ? __atomic_load_n(&task->area->cursor, __ATOMIC_ACQUIRE) : 0;
    const uint32_t last_chunk = (cursor - CHUNK_MARGIN) / CHUNK_SIZE;

    /* A thread that has not started yet has no cursor. */
    if (cursor == log->position || cursor < CHUNK_MARGIN || cursor > LAST_POSITION)
        return;
    soft_output_time(&tracer->output);
    for (unsigned i = 0; i < CHUNK_COUNT; i++) {
        const bool is_last = log->chunk % CHUNK_COUNT == last_chunk;

        if (!read_chunk(tracer, task, is_last ? cursor : LAST_POSITION) || is_last)
            break;
        log->position = log_chunk_start(++log->chunk);
        __atomic_store_n(&task->area->chunks_read, log->chunk, __ATOMIC_RELEASE);
    }
    if (task->encoder.packets.size >= TRACE_BUFFER_SIZE)
        task_flush_trace(tracer, task);
}

/* A direct branch has no packet, so a decoder would stop before the thread's last calls. */
void log_reader_end(struct soft_task *task)
{
    const enum log_kind kind = task->log.last_kind;

    if (task->encoder.on && task->log.ip && (kind == LOG_CALL || kind == LOG_JUMP))
        pt_encoder_sync(&task->encoder, task->log.ip);
    pt_encoder_flush(&task->encoder);
}

void log_reader_cut(struct soft_task *task)
{
    if (task->log.ip)
        pt_encoder_stop_before(&task->encoder, task->log.ip, PT_EXIT_ASYNCHRONOUS);
}

void log_reader_restart(const struct tracer *tracer, struct soft_task *task)
{
    task->encoder.since_psb = task->encoder.psb_period;
    if (task->space)
        follow_switches(tracer, task);
}
