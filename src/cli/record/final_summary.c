/* Prints the summary at the end of `auxcap record`. Ctrl-C skips it. */
#include "src/cli/record/final_summary.h"

#include "src/cli/open_recording.h"
#include "src/cli/progress.h"
#include "src/report/dump.h"
#include "src/report/summary/summary.h"

#include <signal.h>

static _Atomic bool is_interrupted;

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    is_interrupted = true;
}

/* An ignored SIGINT stays ignored, as it is for a background job of a script. */
static void catch_interrupt(void)
{
    struct sigaction old;

    if (sigaction(SIGINT, NULL, &old) == 0 && old.sa_handler != SIG_IGN)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
}

static bool check_interrupt(uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    return !is_interrupted;
}

static bool show_progress(uint64_t done, uint64_t total)
{
    return progress_show(done, total) && !is_interrupted;
}

static void show_summary(const struct summary *summary, const struct record_options *options,
                         bool as_json)
{
    const struct summary_view view = {cli_locale_is_utf8(), options->verbose.on,
                                      option_is_given(options->dump.location), options->dump.value};

    if (as_json) {
        struct json json = json_document(&cli_stdout);

        summary_json(summary, &json);
        json_close_object(&json);
    } else if (!options->quiet.on) {
        summary_text(summary, &view, &cli_stderr);
        return;
    }
    summary_losses(summary, &cli_stderr);
    if (view.has_packet_count)
        dump_recording(summary->recording, &(struct dump_options){.limit = view.packet_count},
                       &cli_stderr);
}

static enum summary_depth depth_of(const struct record_options *options, bool as_json)
{
    if (options->quiet.on && !as_json)
        return options->strict.on ? SUMMARY_OF_PACKETS : SUMMARY_OF_RECORDS;
    return as_json || options->verbose.on ? SUMMARY_IN_FULL : SUMMARY_OF_SCREEN;
}

static bool summarize(struct recording *recording, struct sample_stats *samples,
                      const struct record_options *options, bool as_json)
{
    struct summary summary;

    summary_make(&summary, recording, samples, depth_of(options, as_json),
                 (struct binary_places){0});
    progress_hide();
    recording->options.on_progress = check_interrupt;
    if (!is_interrupted)
        show_summary(&summary, options, as_json);

    const bool is_good = summary.verdict.kind == VERDICT_GOOD;
    summary_free(&summary);
    return is_good;
}

/* An earlier part may have been moved away meanwhile, and then does not count. */
static bool summarize_part(const char *path, bool is_shown, enum summary_depth depth)
{
    struct sample_stats samples = {0};
    const struct reading_options reading = {.with_sideband = is_shown,
                                            .on_progress = check_interrupt};
    struct problems problems = {0};
    struct recording recording;
    bool is_good = true;

    if (recording_open(&recording, path, &reading, &problems)) {
        struct summary summary;

        summary_make(&summary, &recording, &samples, depth, (struct binary_places){0});
        is_good = summary.verdict.kind == VERDICT_GOOD;

        /* A part in which the program was idle is empty, and matters only to --strict. */
        const bool is_idle = summary.verdict.kind == VERDICT_EMPTY &&
                             !summary.verdict.losses.count && depth == SUMMARY_OF_RECORDS;
        if ((is_shown || !(is_good || is_idle)) && !is_interrupted)
            summary_brief(&summary, &cli_stderr);
        summary_free(&summary);
    }
    recording_close(&recording);
    sample_stats_free(&samples);
    problems_free(&problems);
    return is_good;
}

/*
 * Shows the last parts if `are_shown`, and every part that is not good. Returns whether all are
 * good.
 */
static bool summarize_earlier_parts(const string_list *names, bool are_shown, bool is_strict)
{
    enum { PARTS_SHOWN = 8 };
    bool are_good = true;

    for (size_t i = 0; i + 1 < names->count && !is_interrupted; i++) {
        const bool is_shown = are_shown && names->count - 1 - i <= PARTS_SHOWN;

        are_good &= summarize_part(names->items[i], is_shown,
                                   is_shown || is_strict ? SUMMARY_OF_PACKETS : SUMMARY_OF_RECORDS);
    }
    return are_good;
}

bool final_summary_print(const char *path, int fd, const string_list *parts,
                         const struct record_options *options, bool as_json)
{
    const bool is_shown = as_json || !options->quiet.on;
    struct sample_stats samples = {0};
    const struct reading_options reading = {
        .fd = &fd,
        .with_sideband = is_shown,
        .samples = is_shown ? sample_stats_visitor(&samples) : (struct sample_visitor){0},
        .on_progress = options->quiet.on ? check_interrupt : show_progress};
    struct problems problems = {0};
    struct recording recording;
    bool is_good = false;

    /*
     * The traced command's exit status must be returned even if standard error cannot be written.
     */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    catch_interrupt();

    const bool are_parts_good =
        summarize_earlier_parts(parts, !as_json && !options->quiet.on, options->strict.on);
    if (recording_open(&recording, path, &reading, &problems)) {
        is_good = summarize(&recording, &samples, options, as_json);
        recording_report(&recording, &problems);
    }
    recording_close(&recording);
    sample_stats_free(&samples);
    progress_hide();
    if (is_interrupted)
        outbuf_line(&cli_stderr, "auxcap: skipped the summary. %s is kept; see \"auxcap summary\".",
                    path);
    cli_show_problems(&problems);
    return is_good && are_parts_good && !is_interrupted;
}
