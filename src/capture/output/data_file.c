#include "src/capture/output/data_file.h"

#include "pmu/base/text.h"
#include "src/capture/output/kcore.h"
#include "src/capture/output/synth_tasks.h"

#include <errno.h>

static bool create_output(struct data_file *file)
{
    const struct record_options *options = file->job->plan->options;

    free(file->name);
    file->name = options->split.on ? xasprintf("%s.%u", file->job->output, file->finished + 1)
                                   : xstrdup(file->job->output);
    if (!options->kcore.on)
        return output_create(&file->output, file->name, true, file->problems);
    if (!output_create_directory(&file->output, file->name, file->problems))
        return false;
    if (kcore_save(file->name, file->problems))
        return true;
    kcore_remove(file->name);
    output_undo(&file->output);
    return false;
}

/* Returns 0, or the errno of the first write that failed. */
static int close_writer(struct data_file *file)
{
    const struct family *family = file->job->plan->family;
    struct buffer *sections = file->description.sections.bodies;

    file->finished_size += writer_size(file->writer);

    const enum index_need index = !family               ? INDEX_NONE
                                  : family->needs_index ? INDEX_VITAL
                                                        : INDEX_USEFUL;
    const int error = writer_finish(file->writer, &file->description.sections, index);
    file->writer = NULL;
    buffer_free(&sections[FEATURE_BUILD_ID]);
    buffer_free(&sections[FEATURE_AUXTRACE]);
    return error;
}

static void undo(struct data_file *file)
{
    if (file->job->plan->options->kcore.on)
        kcore_remove(file->name);
    output_undo(&file->output);
    output_close(&file->output);
}

static bool start_file(struct data_file *file)
{
    const written_event_list *events = &file->description.events;
    const struct family *family = file->job->plan->family;

    file->failed = !create_output(file);
    if (file->failed)
        return false;
    if (file->output.is_pipe && family && family->needs_index)
        problem_warning(
            file->problems, NOWHERE, NULL,
            "perf cannot decode %s from a pipe. Save it, and give that to \"auxcap repair\" first",
            family->name);
    file->writer =
        (file->output.is_pipe ? writer_start_pipe : writer_start)(file->output.fd, events);
    if (writer_append(file->writer, span_of(&file->description.first_records)) &&
        writer_checkpoint(file->writer))
        return true;
    const int error = close_writer(file);
    if (error == E2BIG)
        fail(file->problems, file->name,
             "the pipe form has no room for so many threads on so many CPUs. Record into a file, "
             "or use -a");
    else
        fail(file->problems, file->name, "cannot write it: %s. %s", strerror(error),
             error == EPIPE ? "Check why its reader ended" : "Make room, or name another file");
    undo(file);
    file->failed = true;
    return false;
}

bool data_file_create(struct data_file *file, const struct capture_job *job,
                      const struct event_set *events, struct problems *problems)
{
    *file = (struct data_file){
        .job = job, .problems = problems, .output.fd = -1, .processes = pid_set_make()};
    array_each (id, &job->plan->target.ids)
        pid_set_add(&file->processes, process_of(*id));
    describe_recording(&file->description, events, job->argv, problems);
    return start_file(file);
}

void data_file_add_processes(struct data_file *file)
{
    const struct plan *plan = file->job->plan;
    pid_list processes = all_processes();
    struct buffer records = {0};
    size_t hidden = 0;

    array_each (pid, &processes) {
        if (plan->target.kind != TARGET_ALL_TASKS && !pid_set_has(&file->processes, *pid))
            continue;
        hidden += !put_process(&records, *pid, plan->events.items[0].attr.fields.sample_type,
                               &file->files);
        writer_append(file->writer, span_of(&records));
        records.size = 0;
    }
    if (hidden && !file->finished)
        problem_warning(file->problems, NOWHERE, NULL,
                        "the maps of %zu running process%s are hidden, so a decoder will lack that "
                        "code. Run as root",
                        hidden, hidden == 1 ? "" : "es");
    buffer_free(&records);
    free(processes.items);
}

uint64_t data_file_size(const struct data_file *file)
{
    return file->finished_size + (file->writer ? writer_size(file->writer) : 0);
}

void data_file_finish(struct data_file *file)
{
    const struct plan *plan = file->job->plan;
    const bool is_regular_file = file->output.path != NULL;
    const struct build_id_job build_ids = {
        .with_kernel = plan_covers_kernel(plan),
        .with_kallsyms = file->description.has_kernel_maps,
        .to_cache = is_regular_file && !plan->options->no_build_id_cache.on,
    };

    if (!file->writer)
        return;
    /* The copies can take a while, and until the end a kill must find all the data covered. */
    writer_checkpoint(file->writer);
    if (!file->output.is_pipe)
        put_build_ids(&file->description.sections.bodies[FEATURE_BUILD_ID], &file->files, build_ids,
                      file->problems);

    const int write_error = close_writer(file);
    const int close_error = output_close(&file->output);

    file->finished++;
    if (is_regular_file) {
        free(file->readable);
        file->readable = xstrdup(file->name);
    }
    if (write_error || close_error) {
        fail(file->problems, file->name,
             "cannot write any more: %s. The recording ends here; what it has is readable",
             strerror(write_error ? write_error : close_error));
        file->failed = true;
    }
}

void data_file_discard(struct data_file *file)
{
    if (file->writer) {
        close_writer(file);
        undo(file);
    }
}

void data_file_turn(struct data_file *file)
{
    data_file_finish(file);
    if (file->failed)
        return;
    file->job->view->show_file(file->name, file->finished, file->job->plan->options);
    if (start_file(file))
        data_file_add_processes(file);
}

void data_file_free(struct data_file *file)
{
    if (!file->job)
        return;
    output_close(&file->output);
    description_free(&file->description);
    mapped_files_free(&file->files);
    pid_set_free(&file->processes);
    free(file->name);
    free(file->readable);
}
