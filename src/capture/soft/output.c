/* Writes each thread's packets, and the records that the kernel would have made. */
#include "src/capture/soft/output.h"

#include "pmu/base/text.h"
#include "src/capture/output/synth_tasks.h"
#include "src/capture/soft/ptrace/tracee.h"
#include "src/util/clock.h"

#include <sys/param.h>

static struct clock_reading read_clocks(void)
{
    enum { TRIES = 4, UNDISTURBED_CYCLES = 10000 };
    struct clock_reading reading;

    for (unsigned i = 0; i < TRIES; i++) {
        reading.tsc = __builtin_ia32_rdtsc();
        reading.ns = clock_monotonic_ns();
        if (__builtin_ia32_rdtsc() - reading.tsc < UNDISTURBED_CYCLES)
            break;
    }
    return reading;
}

void soft_output_init(struct soft_output *output, struct data_file *file, uint64_t sample_type)
{
    *output = (struct soft_output){
        .file = file, .sample_type = sample_type, .first_reading = read_clocks()};
}

uint64_t soft_output_time(struct soft_output *output)
{
    const struct clock_reading first = output->first_reading;
    const struct clock_reading now = read_clocks();

    output->last_reading = now;
    if (now.tsc > first.tsc)
        output->ns_per_cycle = (double)(now.ns - first.ns) / (double)(now.tsc - first.tsc);
    output->last_time = MAX(now.ns, output->last_time + 1);
    return output->last_time;
}

uint64_t soft_output_time_of(const struct soft_output *output, uint64_t tsc)
{
    const struct clock_reading last = output->last_reading;
    const uint64_t cycles_ago = last.tsc - MIN(MAX(tsc, output->first_reading.tsc), last.tsc);

    return last.ns - (uint64_t)((double)cycles_ago * output->ns_per_cycle);
}

void soft_output_packets(struct soft_output *output, struct trace_stream *stream,
                         struct buffer *packets)
{
    struct writer *writer = output->file->writer;

    if (!packets->size)
        return;
    if (!stream->has_number)
        stream->number = output->stream_count++;
    stream->has_number = true;

    const struct auxtrace_record record = {.offset = stream->written,
                                           .reference = soft_output_time(output),
                                           .buffer = stream->number,
                                           .tid = stream->tid,
                                           .cpu = NO_CPU};
    if (writer)
        writer_append_trace(writer, record, span_of(packets));
    stream->written += packets->size;
    packets->size = 0;
}

static void put_pair(struct buffer *records, pid_t first, pid_t second)
{
    buffer_put_u32(records, (uint32_t)first);
    buffer_put_u32(records, (uint32_t)second);
}

static struct sample_id make_sample_id(const struct soft_output *output, struct thread_id thread,
                                       uint64_t time)
{
    return (struct sample_id){thread.pid, thread.tid, time, output->sideband_id, NO_CPU};
}

static void end_record(struct soft_output *output, size_t start, struct thread_id thread,
                       uint64_t time)
{
    const struct sample_id sample_id = make_sample_id(output, thread, time);

    sample_id_put(&output->records, output->sample_type, &sample_id);
    record_end(&output->records, start);
}

void soft_output_comm(struct soft_output *output, struct thread_id thread, bool by_exec)
{
    const size_t start =
        record_begin(&output->records, PERF_RECORD_COMM, by_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    AUTO_FREE char *name = tracee_name(thread.tid);

    put_pair(&output->records, thread.pid, thread.tid);
    buffer_put_padded_text(&output->records, name, RECORD_ALIGNMENT);
    end_record(output, start, thread, soft_output_time(output));
}

void soft_output_mapping(struct soft_output *output, struct thread_id thread,
                         const struct code_mapping *mapping)
{
    const struct sample_id sample_id = make_sample_id(output, thread, soft_output_time(output));

    put_mapping(&output->records, mapping, output->sample_type, &sample_id, &output->file->files);
}

static void put_task_record(struct soft_output *output, uint32_t type, struct thread_id thread,
                            struct thread_id parent)
{
    const size_t start = record_begin(&output->records, type, 0);
    const uint64_t time = soft_output_time(output);

    put_pair(&output->records, thread.pid, parent.pid);
    put_pair(&output->records, thread.tid, parent.tid);
    buffer_put_u64(&output->records, time);
    end_record(output, start, thread, time);
}

void soft_output_fork(struct soft_output *output, struct thread_id child, struct thread_id parent)
{
    pid_set_add(&output->file->processes, child.pid);
    put_task_record(output, PERF_RECORD_FORK, child, parent);
}

void soft_output_exit(struct soft_output *output, struct thread_id thread)
{
    put_task_record(output, PERF_RECORD_EXIT, thread, thread);
}

bool soft_output_end_round(struct soft_output *output)
{
    if (output->records.size) {
        record_put_empty(&output->records, RECORD_FINISHED_ROUND);
        data_file_append_sideband(output->file, &output->records);
        output->records.size = 0;
    }
    return writer_checkpoint(output->file->writer);
}
