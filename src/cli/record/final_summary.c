#include "src/cli/record/final_summary.h"

#include "src/cli/open_recording.h"
#include "src/report/dump.h"
#include "src/report/summary/summary.h"

#include <signal.h>

enum { DEFAULT_PACKETS_SHOWN = 10 };

static _Atomic bool is_interrupted;

static void note_interrupt(int signal_number)
{
    (void)signal_number;
    is_interrupted = true;
}

/* Ctrl-C may have been meant to be ignored, as for a job in the background of a script. */
static void catch_interrupt(void)
{
    struct sigaction old;

    if (sigaction(SIGINT, NULL, &old) == 0 && old.sa_handler != SIG_IGN)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt}, NULL);
}

static bool goes_on(uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    return !is_interrupted;
}

static bool goes_on_with_progress(uint64_t done, uint64_t total)
{
    return show_progress(done, total) && !is_interrupted;
}

static void show_summary(const struct summary *summary, bool quiet)
{
    if (quiet) {
        summary_losses(summary, &standard_error);
        return;
    }
    summary_verdict(summary, &standard_error);
    summary_facts(summary, locale_is_utf8(), &standard_error);
    summary_content(summary, locale_is_utf8(), &standard_error);
}

static void look_at(struct recording *recording, const struct record_options *options)
{
    const uint64_t usual = options->quiet.on ? 0 : DEFAULT_PACKETS_SHOWN;
    const struct dump_options dump = {.limit = is_given(options->dump.place) ? options->dump.value
                                                                             : usual};
    struct summary summary;

    summary_make(&summary, recording, !options->quiet.on);
    hide_progress();
    recording->options.on_progress = goes_on;
    if (!is_interrupted) {
        show_summary(&summary, options->quiet.on);
        dump_recording(recording, &dump, &standard_error);
    }
    if (!is_interrupted && !options->quiet.on)
        summary_next_step(&summary, &standard_error);
    summary_free(&summary);
}

void take_a_look(const char *path, const struct record_options *options)
{
    const struct reading_options reading = {
        .with_sideband = !options->quiet.on,
        .on_progress = options->quiet.on ? goes_on : goes_on_with_progress};
    struct problems problems = {0};
    struct recording recording;

    /* The command's status is still to be returned, whatever becomes of standard error. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    catch_interrupt();
    if (recording_open(&recording, path, &reading, &problems)) {
        look_at(&recording, options);
        recording_report(&recording, &problems);
    }
    recording_close(&recording);
    hide_progress();
    if (is_interrupted)
        out_line(&standard_error, "auxcap: skipped the look. %s is kept; see \"auxcap summary\".",
                 path);
    show_problems(&problems);
}
