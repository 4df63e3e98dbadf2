#include "src/cli/open_recording.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/util/pool.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

enum { PROGRESS_DELAY_MS = 300, PROGRESS_PERIOD_MS = 100 };

static struct {
    uint64_t due_ms; /* 0 until the first call */
    bool is_shown;
} progress_line;

bool show_progress(uint64_t done, uint64_t total)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);

    const uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    if (!progress_line.due_ms)
        progress_line.due_ms = isatty(standard_error.fd) ? now_ms + PROGRESS_DELAY_MS : UINT64_MAX;
    if (now_ms < progress_line.due_ms || done >= total)
        return true;
    progress_line.due_ms = now_ms + PROGRESS_PERIOD_MS;
    progress_line.is_shown = true;
    out_text(&standard_error, "\r");
    out_format(&standard_error, "Reading: %2" PRIu64 "%% of %-12s", done * 100 / total,
               size_text(total).text);
    out_flush(&standard_error);
    return true;
}

void hide_progress(void)
{
    if (progress_line.is_shown) {
        out_text(&standard_error, "\r                                \r");
        out_flush(&standard_error);
    }
    progress_line.is_shown = false;
}

/* By its name, since to load a locale takes longer than to sum up a small file. */
bool locale_is_utf8(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = text_or(getenv(variables[i]), "");

        if (*name)
            return strcasestr(name, "UTF-8") || strcasestr(name, "UTF8");
    }
    return false;
}

static int report_unknown_family(const struct command *command, const char *name)
{
    AUTO_FREE char *known = NULL;

    for (const struct decoder *const *decoder = decoders; *decoder; decoder++) {
        if (!(*decoder)->fragments)
            text_join(&known, ", ", "%s", (*decoder)->name);
    }
    if (decoder_by_name(name))
        return usage_error(
            command, "bare %s bytes cannot be read without the registers that a perf.data has",
            name);
    return usage_error(command, "--raw cannot read \"%s\". Valid values are: %s", name, known);
}

int with_recording(const struct reading *reading, const struct arguments *arguments)
{
    const char *family = option_value(arguments, "--raw");
    const char *threads_text = option_value(arguments, "--threads");
    const struct decoder *raw = family ? decoder_by_name(family) : NULL;
    struct problems problems = {0};
    struct recording recording;
    uint64_t threads = 0;
    int status = STATUS_OK;

    if (family && (!raw || raw->fragments))
        return report_unknown_family(reading->command, family);
    if (threads_text &&
        (!parse_number(threads_text, &threads) || !threads || threads > THREAD_LIMIT))
        return usage_error(reading->command, "--threads needs a number from 1 to %d, not \"%s\"",
                           THREAD_LIMIT, threads_text);

    const struct reading_options options = {raw, (unsigned)threads, reading->with_sideband,
                                            reading->with_progress ? show_progress : NULL};
    if (recording_open(&recording, text_or(arguments->operands[0], DEFAULT_FILE), &options,
                       &problems)) {
        status = reading->look(&recording, reading->context, &problems);
        recording_report(&recording, &problems);
    }
    hide_progress();
    recording_close(&recording);
    return conclude(&problems) == STATUS_OK ? status : STATUS_FAILED;
}
