/* Sets up a recording, runs its session, and then finishes the file and the command. */
#include "src/capture/capture.h"

#include "pmu/base/text.h"
#include "src/capture/perf/probes.h"
#include "src/capture/session.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct capture {
    const struct capture_job *job;
    struct problems *problems;
    struct signals signals;
    struct control control;
    struct child child; /* its pid is 0 if there is no command */

    struct data_file file;
    struct session session;
};

static void close_source(struct session *session)
{
    if (session->source_context)
        session->source->close(session->source_context);
    session->source_context = NULL;
}

static void store_filter_cuts(struct data_file *file, const struct plan *plan)
{
    array_each (filter, &plan->filters) {
        AUTO_FREE char *text = xasprintf(
            "the first %" PRIu64 " bytes of %s were not traced, because the kernel cannot filter "
            "on them in a running process",
            filter->cut, filter->code.name);

        if (filter->cut && filter->kind == FILTER_RANGE)
            data_file_add_gap(file, &(struct known_gap){.kind = "filter_cut",
                                                        .text = text,
                                                        .remedy = "Let auxcap start the command",
                                                        .count = 1,
                                                        .cpu = -1,
                                                        .tid = -1});
    }
}

static bool create_file(struct capture *capture)
{
    const struct capture_job *job = capture->job;
    const struct session *session = &capture->session;
    const struct data_file_spec spec = {job->plan, job->output, job->view->show_file,
                                        &capture->signals};
    const struct header_event_ids ids = session->source->event_ids(session->source_context);
    const struct header_input input = {job->plan, &ids,
                                       session->source->clock(session->source_context), job->argv};
    const bool created = data_file_create(&capture->file, spec, &input, capture->problems);

    free(ids.list.items);
    if (created)
        store_filter_cuts(&capture->file, job->plan);
    return created;
}

static int finish(struct capture *capture)
{
    const struct capture_job *job = capture->job;
    const struct session *session = &capture->session;
    struct data_file *file = &capture->file;
    const unsigned already_shown = file->finished;

    /* Close the events first, so that another recording can use the PMU while files are copied. */
    close_source(&capture->session);
    data_file_finish(file, session->end);
    mapped_files_finish_cache(&file->files, &file->header.kernel, capture->problems);
    if (job->plan->options->split.on && file->finished > already_shown && !file->failed)
        job->view->show_file(file->name, file->finished, job->plan->options);
    if (session->owes_reply)
        control_reply(&capture->control, !file->failed);
    job->view->show_problems(capture->problems);

    const bool ends_command = session->stop_is_ours && !file->failed && capture->child.pid &&
                              !child_has_ended(&capture->child);
    if (ends_command) {
        capture->signals.stop = SIGTERM;
        capture->signals.from_terminal = false;
    }
    if (capture->child.pid)
        child_finish(&capture->child, &capture->signals, capture->problems);
    if (file->failed)
        return STATUS_OWN_FAILURE;
    return ends_command ? 0 : capture->child.status;
}

static int run(struct capture *capture)
{
    const struct capture_job *job = capture->job;
    struct problems *problems = capture->problems;
    struct session *session = &capture->session;

    /* As perf does, this asks a JIT to stamp its jitdump file with the trace's clock. */
    if (job->plan->family && job->plan->family->caps.uses_tsc)
        setenv("JITDUMP_USE_ARCH_TIMESTAMP", "1", 1);
    if (job->plan->permissions.probes)
        probes_remove_stale();
    if ((job->command[0] && !child_fork(&capture->child, job->command, &capture->signals,
                                        streq(job->output, "-"), problems)) ||
        !session->source->open(session, &session->source_context) || !create_file(capture))
        return STATUS_OWN_FAILURE;
    if (job->plan->target.kind == TARGET_COMMAND)
        pid_set_add(&capture->file.processes, capture->child.pid);
    job->view->show_problems(problems);

    if (session_record(session))
        return finish(capture);
    data_file_discard(&capture->file);
    return capture->child.status;
}

struct capture_result capture_run(const struct capture_job *job, struct problems *problems)
{
    struct capture capture = {.job = job, .problems = problems, .child.socket = -1};
    struct capture_result result = {
        .status = job->command[0] ? child_check(job->command[0], problems) : 0};

    if (result.status)
        return result;
    capture.session = (struct session){.plan = job->plan,
                                       .view = job->view,
                                       .problems = problems,
                                       .signals = &capture.signals,
                                       .control = &capture.control,
                                       .file = &capture.file,
                                       .child = &capture.child,
                                       .source = source_for_plan(job->plan),
                                       .alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    result.status = STATUS_OWN_FAILURE;
    if (!signals_begin(&capture.signals) || capture.session.alarm < 0) {
        problem_fail(problems, NULL, "cannot watch for signals: %s", strerror(errno));
    } else {
        if (control_open(&capture.control, job->plan->options, problems))
            result.status = run(&capture);
        control_close(&capture.control);
    }
    result.file = capture.file.last.name;
    result.fd = capture.file.last.fd;
    capture.file.last = (struct finished_file){0};
    result.parts = capture.file.finished_names;
    capture.file.finished_names = (string_list){0};

    child_cancel(&capture.child);
    close_source(&capture.session);
    data_file_free(&capture.file);
    if (capture.session.alarm >= 0)
        close(capture.session.alarm);
    signals_end(&capture.signals);
    return result;
}
