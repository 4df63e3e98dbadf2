#include "src/capture/capture.h"

#include "src/capture/child.h"
#include "src/capture/describe.h"
#include "src/capture/drain.h"
#include "src/capture/output_file.h"
#include "src/capture/soft/soft.h"
#include "src/capture/syscall.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>

/* Rings below their watermark are drained this often, which bounds what a kill can lose. */
enum { IDLE_DRAIN_MS = 200 };

enum { LINGER_LIMIT_MS = 10000 };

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

static bool drain(struct capture *capture)
{
    const bool healthy = drain_all(&capture->drain);

    describe_hardware_ids(&capture->description, capture->job->plan->family,
                          &capture->drain.hardware_ids, capture->drain.writer, capture->problems);
    return healthy;
}

/* How long to record on after the command's end, for a driver that would drop what it has. */
static uint64_t linger_ms(struct capture *capture, uint64_t elapsed_ms)
{
    const struct plan *plan = capture->job->plan;

    if (!plan->family || !plan->family->linger_ms)
        return 0;

    const uint64_t wanted = plan->family->linger_ms(&plan->events.items[0].config, elapsed_ms);
    if (wanted <= LINGER_LIMIT_MS)
        return wanted;
    problem_warning(capture->problems, NOWHERE, NULL,
                    "the command ended up to %" PRIu64
                    " s before %s would have handed over its last samples, so those are lost. Take "
                    "fewer or shorter samples",
                    wanted / 1000, plan->family->name);
    return 0;
}

/* Until the command ends, a signal asks for a stop, or the file cannot be written. */
static void follow_command(struct capture *capture)
{
    const size_t channel_count = capture->events.channels.count;
    AUTO_FREE struct pollfd *watched = xcalloc(channel_count + 1, sizeof *watched);
    struct pollfd *signal_watch = &watched[channel_count];
    const uint64_t start_ms = monotonic_ms();
    uint64_t end_ms = UINT64_MAX;

    for (size_t i = 0; i < channel_count; i++)
        watched[i] = (struct pollfd){.fd = capture->events.channels.items[i].fd, .events = POLLIN};
    *signal_watch = (struct pollfd){.fd = capture->signals.fd, .events = POLLIN};

    do {
        poll(watched, channel_count + 1, IDLE_DRAIN_MS);
        for (size_t i = 0; i < channel_count; i++) {
            if (watched[i].revents & (POLLHUP | POLLERR))
                watched[i].fd = -1; /* its tasks are gone, and it would wake every poll */
        }

        const uint64_t now_ms = monotonic_ms();
        if (signal_watch->revents) {
            signals_collect(&capture->signals);
            if (end_ms == UINT64_MAX && child_has_ended(&capture->child))
                end_ms = now_ms + linger_ms(capture, now_ms - start_ms);
        }
        if (capture->signals.stop || now_ms >= end_ms)
            return;
    } while (drain(capture));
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
    capture->drain =
        (struct drain){.events = &capture->events, .writer = writer, .files = &capture->files};
    if (writer_append(writer, span_of(&capture->description.first_records)) &&
        writer_checkpoint(writer))
        return true;

    fail(capture->problems, job->output, "cannot write it: %s. Make room, or name another file",
         strerror(finish_file(capture)));
    output_undo(&capture->output);
    return false;
}

/* Both ways of recording return whether the command could be started. */
static bool record_from_rings(struct capture *capture)
{
    const struct family *family = capture->job->plan->family;

    events_enable(&capture->events);
    child_release(&capture->child);
    if (!child_has_started(&capture->child, capture->problems))
        return false;
    follow_command(capture);

    /* A driver hands over the last of its trace only when it is stopped. */
    events_disable(&capture->events);
    drain_finally(&capture->drain);
    describe_hardware_ids(&capture->description, family, &capture->drain.hardware_ids,
                          capture->drain.writer, capture->problems);
    if (capture->drain.ended_full)
        problem_warning(capture->problems, NOWHERE, NULL,
                        "%s cannot be restarted, so its trace ends where the buffer was first full",
                        family->name);
    return true;
}

static bool record_in_software(struct capture *capture)
{
    child_release(&capture->child);
    soft_record(&(struct soft_job){&capture->events, &capture->child, &capture->signals,
                                   capture->drain.writer, &capture->files, capture->problems});
    return child_has_started(&capture->child, capture->problems);
}

static struct capture_result conclude(struct capture *capture)
{
    const struct capture_job *job = capture->job;
    const bool is_regular_file = capture->output.path != NULL;
    const int write_error = finish_file(capture);
    const int close_error = output_close(&capture->output);
    events_close(&capture->events, capture->problems);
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
    const bool in_software = plan_is_software(job->plan);

    if (!child_fork(&capture->child, job->command, &capture->signals, problems) ||
        !events_open(&capture->events, job->plan, capture->child.pid, problems) ||
        (in_software && !soft_attach(&capture->child, problems)) || !start_file(capture))
        return (struct capture_result){.status = STATUS_OWN_FAILURE};

    job->show_problems(problems);
    if (in_software ? record_in_software(capture) : record_from_rings(capture))
        return conclude(capture);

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
    events_close(&capture.events, problems);
    free(capture.drain.hardware_ids.items);
    description_free(&capture.description);
    mapped_files_free(&capture.files);
    signals_end(&capture.signals);
    return result;
}
