#include "src/capture/capture.h"

#include "src/capture/child.h"
#include "src/capture/describe.h"
#include "src/capture/drain.h"
#include "src/capture/output_file.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

/* Rings below their watermark are drained this often, which bounds what a kill can lose. */
enum {
    IDLE_DRAIN_MS = 200
};

struct capture {
    const struct capture_job *job;
    struct problems *problems;
    struct signals signals;
    struct child child;
    struct event_set events;
    struct description description;
    struct output_file output;
    struct mapped_files files;
    struct drain drain;
};

/* Until the command ends, a signal asks for a stop, or the file cannot be written. */
static void follow_command(struct capture *capture)
{
    const size_t channel_count = capture->events.channels.count;
    AUTO_FREE struct pollfd *watched = xcalloc(channel_count + 1, sizeof *watched);
    struct pollfd *signal_watch = &watched[channel_count];

    for (size_t i = 0; i < channel_count; i++)
        watched[i] = (struct pollfd){.fd = capture->events.channels.items[i].fd, .events = POLLIN};
    *signal_watch = (struct pollfd){.fd = capture->signals.fd, .events = POLLIN};

    do {
        poll(watched, channel_count + 1, IDLE_DRAIN_MS);
        for (size_t i = 0; i < channel_count; i++) {
            if (watched[i].revents & (POLLHUP | POLLERR))
                watched[i].fd = -1; /* its tasks are gone, and it would wake every poll */
        }
        if (signal_watch->revents) {
            signals_collect(&capture->signals);
            if (capture->signals.stop || child_has_ended(&capture->child))
                return;
        }
    } while (drain_all(&capture->drain));
}

/* Returns 0, or the errno of the first write that failed. */
static int finish_file(struct capture *capture)
{
    const struct plan *plan = capture->job->plan;
    struct feature_sections *sections = &capture->description.sections;

    put_build_ids(&sections->bodies[FEATURE_BUILD_ID], &capture->files, plan_covers_kernel(plan));
    return writer_finish(capture->drain.writer, sections, plan->family != NULL);
}

static bool start_file(struct capture *capture)
{
    const struct capture_job *job = capture->job;

    describe_recording(&capture->description, &capture->events, job->argv, capture->problems);
    if (!output_create(&capture->output, job->output, capture->problems))
        return false;

    struct writer *writer = writer_start(capture->output.fd, &capture->description.events);
    capture->drain = (struct drain){&capture->events, writer, &capture->files, 0};
    if (writer_append(writer, span_of(&capture->description.first_records)) &&
        writer_checkpoint(writer))
        return true;

    fail(capture->problems, job->output, "cannot write it: %s. Make room, or name another file",
         strerror(finish_file(capture)));
    output_undo(&capture->output);
    return false;
}

static struct capture_result record_command(struct capture *capture)
{
    const struct capture_job *job = capture->job;
    const bool is_regular_file = capture->output.path != NULL;

    follow_command(capture);

    /* A driver hands over the last of its trace only when it is stopped. */
    events_disable(&capture->events);
    drain_finally(&capture->drain);

    const int write_error = finish_file(capture);
    const int close_error = output_close(&capture->output);
    events_close(&capture->events);
    if (write_error || close_error) {
        fail(capture->problems, job->output,
             "cannot write any more: %s. The recording ends here; what it has is readable",
             strerror(write_error ? write_error : close_error));
        job->show_problems(capture->problems);
    }
    child_finish(&capture->child, &capture->signals, capture->problems);
    return (struct capture_result){
        write_error || close_error ? STATUS_OWN_FAILURE : capture->child.status, is_regular_file};
}

static struct capture_result run(struct capture *capture)
{
    const struct capture_job *job = capture->job;
    struct problems *problems = capture->problems;

    if (!child_fork(&capture->child, job->command, &capture->signals, problems) ||
        !events_open(&capture->events, job->plan, capture->child.pid, problems) ||
        !start_file(capture))
        return (struct capture_result){.status = STATUS_OWN_FAILURE};

    job->show_problems(problems);
    events_enable(&capture->events);
    if (child_release(&capture->child, problems))
        return record_command(capture);

    finish_file(capture);
    output_undo(&capture->output);
    return (struct capture_result){.status = capture->child.status};
}

struct capture_result capture_run(const struct capture_job *job, struct problems *problems)
{
    struct capture capture = {
        .job = job, .problems = problems, .child.socket = -1, .output.fd = -1};
    struct capture_result result = {.status = child_check(job->command[0], problems)};

    if (result.status)
        return result;
    if (signals_begin(&capture.signals)) {
        result = run(&capture);
    } else {
        fail(problems, NULL, "cannot watch for signals: %s", strerror(errno));
        result.status = STATUS_OWN_FAILURE;
    }
    child_cancel(&capture.child);
    output_close(&capture.output);
    events_close(&capture.events);
    description_free(&capture.description);
    mapped_files_free(&capture.files);
    signals_end(&capture.signals);
    return result;
}
