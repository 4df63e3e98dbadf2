#include "src/capture/capture.h"

#include "pmu/base/text.h"
#include "src/capture/perf/source.h"
#include "src/capture/soft/source.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct capture {
    const struct capture_job *job;
    struct problems *problems;
    struct signals signals;
    struct control control;
    struct child child; /* its pid is 0 if there is no command */
    struct event_set events;
    struct data_file file;
    struct director director;
};

/* Returns whether the command could be started. */
static bool record_in_software(struct capture *capture)
{
    child_release(&capture->child);
    soft_record(&(struct soft_job){&capture->director, &capture->events, &capture->child,
                                   &capture->signals, &capture->file, capture->problems});
    return child_has_started(&capture->child, capture->problems);
}

static int conclude(struct capture *capture)
{
    const struct capture_job *job = capture->job;
    const struct director *director = &capture->director;
    struct data_file *file = &capture->file;
    const unsigned announced = file->finished;

    /* First, so that the next recording can have the PMU while the files are copied. */
    events_close(&capture->events, capture->problems);
    data_file_finish(file);
    if (job->plan->options->split.on && file->finished > announced && !file->failed)
        job->view->show_file(file->name, file->finished, job->plan->options);
    if (director->owes_reply)
        control_reply(&capture->control, !file->failed);
    job->view->show_problems(capture->problems);

    const bool ends_command = director->stop_is_ours && !file->failed && capture->child.pid &&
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
    const bool in_software = plan_is_software(job->plan);

    if ((job->command[0] && !child_fork(&capture->child, job->command, &capture->signals,
                                        same_text(job->output, "-"), problems)) ||
        !events_open(&capture->events, job->plan, capture->child.pid, problems) ||
        (in_software && !soft_attach(&capture->child, problems)) ||
        !data_file_create(&capture->file, job, &capture->events, problems))
        return STATUS_OWN_FAILURE;
    if (job->plan->target.kind == TARGET_COMMAND)
        pid_set_add(&capture->file.processes, capture->child.pid);
    job->view->show_problems(problems);

    if (in_software ? record_in_software(capture)
                    : rings_record(&capture->director, &capture->child))
        return conclude(capture);
    data_file_discard(&capture->file);
    return capture->child.status;
}

struct capture_result capture_run(const struct capture_job *job, struct problems *problems)
{
    struct capture capture = {.job = job, .problems = problems, .child.socket = -1};
    struct capture_result result = {job->command[0] ? child_check(job->command[0], problems) : 0,
                                    NULL};

    if (result.status)
        return result;
    capture.director = (struct director){.job = job,
                                         .problems = problems,
                                         .signals = &capture.signals,
                                         .control = &capture.control,
                                         .file = &capture.file,
                                         .events = &capture.events,
                                         .alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    result.status = STATUS_OWN_FAILURE;
    if (!signals_begin(&capture.signals) || capture.director.alarm < 0) {
        fail(problems, NULL, "cannot watch for signals: %s", strerror(errno));
    } else {
        if (control_open(&capture.control, job->plan->options, problems))
            result.status = run(&capture);
        control_close(&capture.control);
    }
    result.file = capture.file.readable ? xstrdup(capture.file.readable) : NULL;

    child_cancel(&capture.child);
    events_close(&capture.events, problems);
    data_file_free(&capture.file);
    if (capture.director.alarm >= 0)
        close(capture.director.alarm);
    signals_end(&capture.signals);
    return result;
}
