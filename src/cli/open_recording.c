/* Parses --raw and --threads, and opens the recording for a command that reads it. */
#include "src/cli/open_recording.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/cli/progress.h"
#include "src/util/pool.h"

/* Checks the locale's name, because loading a locale takes longer than summarizing a small file. */
bool cli_locale_is_utf8(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = getenv(variables[i]) ?: "";

        if (*name)
            return strcasestr(name, "UTF-8") || strcasestr(name, "UTF8");
    }
    return false;
}

bool cli_check_code_directories(const struct command *command, const struct arguments *arguments)
{
    static const char *const options[] = {"--symfs", "--buildid-dir"};

    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *path = cli_option_value(arguments, options[i]);

        if (path && !file_is_directory(path)) {
            cli_usage_error(command, "%s needs a directory, and \"%s\" is not one", options[i],
                            path);
            return false;
        }
    }
    return true;
}

bool cli_parse_tids(const char *text, word_list *tids)
{
    for (uint64_t tid; number_scan_digits(&text, 10, &tid) && tid <= INT32_MAX; text++) {
        *array_push(tids) = tid;
        if (*text != ',')
            return !*text;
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
        return cli_usage_error(
            command,
            "raw %s bytes cannot be read without the register values that a perf.data file stores",
            name);
    return cli_usage_error(command, "--raw cannot read \"%s\". Valid values are: %s", name, known);
}

int reading_command_run(const struct reading_command *reading, const struct arguments *arguments)
{
    const char *family = cli_option_value(arguments, "--raw");
    const char *threads_text = cli_option_value(arguments, "--threads");
    const struct decoder *raw = family ? decoder_by_name(family) : NULL;
    struct problems problems = {0};
    struct recording recording;
    uint64_t threads = 0;
    int status = STATUS_OK;

    if (family && (!raw || raw->fragments))
        return report_unknown_family(reading->command, family);
    if (threads_text &&
        (!number_parse(threads_text, &threads) || !threads || threads > POOL_THREAD_LIMIT))
        return cli_usage_error(reading->command,
                               "--threads needs a number from 1 to %d, not \"%s\"",
                               POOL_THREAD_LIMIT, threads_text);

    const struct reading_options options = {.raw = raw,
                                            .threads = (unsigned)threads,
                                            .with_sideband = reading->with_sideband,
                                            .samples = reading->samples,
                                            .on_progress =
                                                reading->with_progress ? progress_show : NULL};
    if (recording_open(&recording, arguments->operands[0] ?: DEFAULT_FILE, &options, &problems)) {
        status = reading->process(&recording, reading->context, &problems);
        recording_report(&recording, &problems);
    }
    progress_hide();
    recording_close(&recording);
    return cli_finish(&problems) == STATUS_OK ? status : STATUS_FAILED;
}
