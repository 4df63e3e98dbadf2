/* Creates, finishes and rotates the output files of a recording. */
#include "src/capture/output/data_file.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/capture/output/earlier_parts.h"
#include "src/capture/output/kcore.h"
#include "src/capture/output/module_changes.h"
#include "src/capture/output/rescue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* The files of --split are numbered from the start. Those of --switch-output are renamed later. */
static bool has_numbered_parts(const struct record_options *options)
{
    return options->split.on && !options->switch_output.on;
}

static bool create_output(struct data_file *file)
{
    const struct record_options *options = file->spec.plan->options;

    free(file->name);
    file->name = has_numbered_parts(options)
                     ? xasprintf("%s.%u", file->spec.path, file->finished + 1)
                     : xstrdup(file->switched_path ?: file->spec.path);
    if (!options->kcore.on)
        return output_file_create(&file->output, file->name, !options->switch_output.on,
                                  file->problems);
    if (!output_file_create_directory(&file->output, file->name, file->problems))
        return false;
    if (kcore_save(&file->output, file->problems))
        return true;
    output_file_undo(&file->output);
    return false;
}

/* Standard output may be shared with the programs that write to it next. */
static void set_blocking(int fd, bool blocking)
{
    const int flags = fcntl(fd, F_GETFL) & ~O_NONBLOCK;

    fcntl(fd, F_SETFL, blocking ? flags : flags | O_NONBLOCK);
}

/* Returns 0, or the errno of the first write that failed. */
static int close_writer(struct data_file *file)
{
    const struct family *family = file->spec.plan->family;
    struct buffer *sections = file->header.sections.bodies;

    file->finished_size += writer_size(file->writer);

    const enum index_need index = !family                    ? INDEX_NONE
                                  : family->caps.needs_index ? INDEX_VITAL
                                                             : INDEX_USEFUL;
    const int error = writer_finish(file->writer, &file->header.sections, index);
    file->writer = NULL;
    if (file->output.is_pipe)
        set_blocking(file->output.fd, true);
    buffer_free(&sections[FEATURE_BUILD_ID]);
    buffer_free(&sections[FEATURE_AUXTRACE]);
    return error;
}

static void undo(struct data_file *file)
{
    output_file_undo(&file->output);
    output_file_close(&file->output);
}

uint64_t data_file_event_id(const struct data_file *file)
{
    return file->header.events.items[0].ids.items[0];
}

static struct gap_store gap_store_of(const struct data_file *file)
{
    return (struct gap_store){file->writer, data_file_event_id(file)};
}

void data_file_add_gap(struct data_file *file, const struct known_gap *gap)
{
    known_gaps_add(&file->gaps, gap, gap_store_of(file));
}

static struct recording_end end_without_details(enum end_reason reason)
{
    return (struct recording_end){.reason = reason, .status = -1, .tid = -1};
}

static bool append_end(struct data_file *file, struct recording_end end)
{
    struct buffer record = {0};

    annotation_put_end(&record, data_file_event_id(file), &end);

    const bool appended = writer_append(file->writer, span_of(&record));
    buffer_free(&record);
    return appended;
}

/* This needs no new space, so it works on a full disk. If it fails, the file reads as killed. */
static void rewrite_end(const struct data_file *file, int fd, uint64_t offset,
                        struct recording_end end)
{
    struct buffer record = {0};

    annotation_put_end(&record, data_file_event_id(file), &end);
    (void)!pwrite(fd, record.bytes, record.size, (off_t)offset);
    buffer_free(&record);
}

/* A file says that its recorder was killed until data_file_finish() says otherwise. */
static bool write_first_records(struct data_file *file)
{
    writer_append(file->writer, span_of(&file->header.first_records));
    file->end_offset = writer_offset(file->writer);
    append_end(file, end_without_details(END_KILLED));
    known_gaps_store(&file->gaps, gap_store_of(file));
    return writer_checkpoint(file->writer);
}

static bool wants_stop(const void *signals)
{
    return signals_want_stop(signals);
}

static struct writer *start_writer(const struct data_file *file)
{
    const struct writer_patience patience = {wants_stop, file->spec.signals};

    if (!file->output.is_pipe)
        return writer_start(file->output.fd, &file->header.events);
    set_blocking(file->output.fd, false);
    return writer_start_pipe(file->output.fd, &file->header.events, patience);
}

static bool start_file(struct data_file *file)
{
    const struct family *family = file->spec.plan->family;

    file->failed = !create_output(file);
    if (file->failed)
        return false;
    if (file->output.is_pipe && family && family->caps.needs_index)
        problem_warning(file->problems, NO_LOCATION, NULL,
                        "perf cannot decode %s from a pipe. Save the output in a file, and run "
                        "\"auxcap repair\" on that file",
                        family->name);
    file->writer = start_writer(file);
    file->has_released = false;
    if (write_first_records(file))
        return true;
    const int error = close_writer(file);
    if (error == E2BIG)
        problem_fail(
            file->problems, file->name,
            "the pipe format has no room for so many threads on so many CPUs. Record into a file, "
            "or use -a");
    else
        problem_fail(file->problems, file->name, "cannot write it: %s. %s", strerror(error),
                     error == EPIPE ? "Check why the program that reads the pipe exited"
                                    : "Free some space, or name another file");
    undo(file);
    file->failed = true;
    return false;
}

static enum caching choose_caching(const struct data_file *file)
{
    const struct plan *plan = file->spec.plan;
    const bool is_device = !file->output.path && !file->output.is_pipe;

    if (plan->options->no_build_id.on)
        return CACHING_NO_IDS;
    if (is_device || plan->options->no_build_id_cache.on)
        return CACHING_OFF;
    return plan->target.kind == TARGET_ALL_TASKS ? CACHING_NEW_EARLY : CACHING_EARLY;
}

static bool follows_children(const struct plan *plan)
{
    return plan->context.per_cpu ? plan->target.kind != TARGET_THREADS
                                 : !plan_uses_perf_events(plan);
}

/* Samples go to the file at once, and so they need all of the sideband. */
static bool can_hold_sideband(const struct plan *plan)
{
    array_each (event, &plan->events) {
        if (event->role == ROLE_SAMPLE)
            return false;
    }
    return plan->context.mode == MODE_SNAPSHOT;
}

bool data_file_create(struct data_file *file, struct data_file_spec spec,
                      const struct header_input *input, struct problems *problems)
{
    *file = (struct data_file){.spec = spec,
                               .problems = problems,
                               .output.fd = -1,
                               .processes = pid_set_make(),
                               .gaps.lock = PTHREAD_MUTEX_INITIALIZER};
    file->holds_sideband = can_hold_sideband(spec.plan);
    task_backlog_init(&file->backlog, plan_sample_id_type(spec.plan), follows_children(spec.plan));
    array_each (id, &spec.plan->target.ids)
        pid_set_add(&file->processes, procfs_process_of(*id));
    header_synthesize(&file->header, input, problems);
    if ((has_numbered_parts(spec.plan->options) &&
         !earlier_parts_set_aside(&file->earlier_parts, spec.path, problems)) ||
        !start_file(file))
        return false;
    mapped_files_init(&file->files, choose_caching(file));
    return true;
}

uint64_t data_file_size(const struct data_file *file)
{
    return file->finished_size + (file->writer ? writer_size(file->writer) : 0);
}

/* Returns 0, or the errno of the first write that failed. */
static int close_writer_with_end(struct data_file *file, struct recording_end end)
{
    end.has_pauses = file->has_pauses;
    if (file->output.is_pipe)
        append_end(file, end);

    const int error = close_writer(file);
    if (error) {
        end.reason = END_WRITE_ERROR;
        end.error = error;
    }
    if (!file->output.is_pipe)
        rewrite_end(file, file->output.fd, file->end_offset, end);
    return error;
}

static void store_gaps(struct data_file *file)
{
    const bool gets_summary = file->output.path && !file->spec.plan->options->split.on;

    known_gaps_store(&file->gaps, gap_store_of(file));
    if (!gets_summary)
        known_gaps_warn(&file->gaps, file->problems);
    known_gaps_forget_ended(&file->gaps);
}

/* perf ignores a kcore_dir if the recording maps a module that kcore_dir lacks. */
static void store_module_changes(struct data_file *file)
{
    const struct plan *plan = file->spec.plan;
    struct module_changes changes = module_changes_since(&file->header.kernel.modules);
    struct buffer records = {0};

    if (plan->options->kcore.on) {
        kcore_mark_replaced(&file->output, &changes.replaced, file->problems);
    } else if (changes.added.count) {
        synth_kernel_put_modules(&records, &changes.added, plan_sample_id_type(plan));
        writer_append(file->writer, span_of(&records));
    }
    buffer_free(&records);
    module_changes_free(&changes);
}

/* A shell's "> FILE" or cp(1) keeps the inode, and destroys what had been written. */
static bool was_overwritten(const struct data_file *file)
{
    const struct buffer *first = &file->header.first_records;
    AUTO_FREE uint8_t *found = xcalloc(1, first->size);
    const ssize_t size =
        pread(file->output.fd, found, first->size, (off_t)(file->end_offset - first->size));

    return size >= 0 && memcmp(found, first->bytes, first->size) != 0;
}

static void forget_last(struct data_file *file)
{
    if (file->last.name)
        close(file->last.fd);
    free(file->last.name);
    file->last = (struct finished_file){0};
}

/* Another program may have taken the file's name meanwhile, so the descriptor is kept. */
static bool keep_readable(struct data_file *file)
{
    const struct output_file *output = &file->output;

    forget_last(file);
    if (was_overwritten(file))
        return problem_fail(file->problems, file->name,
                            "another program overwrote the file, so the recording is lost. Record "
                            "into a file that no other program uses");

    AUTO_FREE char *path = rescue_output(output->fd, output->path, file->problems);
    if (!path)
        return false;

    const bool has_moved = !streq(path, output->path);
    if (has_moved) {
        free(file->name);
        file->name = xstrdup(path);
    }
    file->last.fd =
        has_moved ? open(path, O_RDWR | O_CLOEXEC) : fcntl(output->fd, F_DUPFD_CLOEXEC, 0);
    file->last.name = file->last.fd >= 0 ? xstrdup(file->name) : NULL;
    file->last.end_offset = file->end_offset;
    return true;
}

/* perf's name: the path, a dot, and the local time in hundredths of a second. */
static char *unused_name_with_time(const char *path)
{
    enum { HUNDREDTH_NS = 10000000 };

    for (;; nanosleep(&(struct timespec){.tv_nsec = HUNDREDTH_NS}, NULL)) {
        struct timespec now;
        struct tm local;
        char text[32] = "";

        clock_gettime(CLOCK_REALTIME, &now);
        strftime(text, sizeof text, "%Y%m%d%H%M%S", localtime_r(&now.tv_sec, &local));

        char *name = xasprintf("%s.%s%02ld", path, text, (long)now.tv_nsec / HUNDREDTH_NS);
        if (access(name, F_OK) != 0)
            return name;
        free(name);
    }
}

/* As in perf, a file of --switch-output gets its final name only once it is complete. */
static bool rename_with_time(struct data_file *file)
{
    const char *path = file->output.path;

    if (!file->last.name || !file_is_open_as(path, file->last.fd))
        return true; /* the user has already given it another name */

    AUTO_FREE char *name = unused_name_with_time(path);
    if (rename(path, name) != 0)
        return problem_fail(file->problems, file->name, "cannot rename it to %s: %s", name,
                            strerror(errno));
    free(file->switched_path);
    free(file->name);
    free(file->last.name);
    file->switched_path = xstrdup(path);
    file->name = xstrdup(name);
    file->last.name = xstrdup(name);
    return true;
}

static void report_write_error(struct data_file *file, int error)
{
    const bool has_stalled = file->output.is_pipe && error == ETIMEDOUT;

    problem_fail(file->problems, file->name,
                 "cannot write any more: %s. The recording ends here, and the data written so far "
                 "is readable",
                 has_stalled ? "the program that reads the pipe has stopped reading"
                             : strerror(error));
    file->failed = true;
}

void data_file_finish(struct data_file *file, struct recording_end end)
{
    const bool file_is_regular = file->output.path != NULL;

    if (!file->writer)
        return;
    if (file->header.kernel.text_start)
        store_module_changes(file);
    store_gaps(file);
    mapped_files_put_section(&file->files, &file->header.kernel,
                             &file->header.sections.bodies[FEATURE_BUILD_ID]);

    const int write_error = close_writer_with_end(file, end);
    if (write_error)
        report_write_error(file, write_error);
    if (file_is_regular && (!keep_readable(file) || (file->spec.plan->options->switch_output.on &&
                                                     !rename_with_time(file))))
        file->failed = true;

    const int close_error = output_file_close(&file->output);
    if (close_error && !write_error)
        report_write_error(file, close_error);
    earlier_parts_note_replaced(&file->earlier_parts, file->name);
    *array_push(&file->finished_names) = xstrdup(file->name);
    file->finished++;
}

void data_file_drop_empty_part(struct data_file *file, struct recording_end end)
{
    data_file_discard(file);
    end.has_pauses = file->has_pauses;
    if (file->last.name)
        rewrite_end(file, file->last.fd, file->last.end_offset, end);
}

void data_file_discard(struct data_file *file)
{
    if (file->writer) {
        close_writer(file);
        undo(file);
    }
}

void data_file_rotate(struct data_file *file)
{
    data_file_finish(file, end_without_details(END_STOPPED));
    if (file->failed)
        return;
    file->spec.on_rotate(file->name, file->finished, file->spec.plan->options);
    if (start_file(file) && (!file->holds_sideband || file->has_lost_records))
        data_file_add_processes(file);
}

void data_file_free(struct data_file *file)
{
    if (!file->spec.plan)
        return;
    output_file_close(&file->output);
    if (!file->finished)
        earlier_parts_restore(&file->earlier_parts);
    backup_list_free(&file->earlier_parts);
    header_free(&file->header);
    mapped_files_free(&file->files);
    task_backlog_free(&file->backlog);
    known_gaps_free(&file->gaps);
    pid_set_free(&file->processes);
    free(file->name);
    free(file->switched_path);
    string_list_free(&file->finished_names);
    forget_last(file);
}
