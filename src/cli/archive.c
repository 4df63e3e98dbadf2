/* auxcap archive: packs a recording with its code, for decoding on another machine. */
#include "src/report/archive/archive.h"
#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/cli/flow/destination.h"
#include "src/cli/open_recording.h"
#include "src/cli/progress.h"
#include "src/util/shell_quote.h"

#include <signal.h>
#include <sys/stat.h>

/*
 * The directory that tar will make: the archive's name without its suffix. tar deletes a file that
 * has the directory's name, so the name must not be that of a recording or of the archive itself.
 */
static char *directory_name(const char *output)
{
    static const char *const suffixes[] = {".tar.zst", ".tzst"};
    const char *name = file_base_name(output);

    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (*name == '.' || !endswith(name, suffixes[i]))
            continue;

        char *directory = xstrndup(name, strlen(name) - strlen(suffixes[i]));
        for (char *dot = directory; (dot = strstr(dot, ".data"));)
            *dot = '-';
        return directory;
    }
    return xstrdup(streq(name, "recording") ? "recording.d" : "recording");
}

static void show_contents(struct outbuf *out, const char *output,
                          const struct archive_contents *contents)
{
    uint64_t total = 0;

    outbuf_line(out, "Packed:");
    array_each (file, &contents->packed) {
        outbuf_line(out, "  %9s  %s", number_size_text(file->size).text, file->name);
        total += file->size;
    }
    if (contents->missing.count)
        outbuf_line(out, "Missing:");
    array_each (sentence, &contents->missing)
        outbuf_line(out, "  %s.", *sentence);
    outbuf_line(out, "%s: %s, from %s.", streq(output, "-") ? "The archive" : output,
                number_size_text(contents->compressed_size).text, number_size_text(total).text);
}

static void show_next_commands(struct outbuf *out, const char *output,
                               const struct archive_job *job)
{
    AUTO_FREE char *archive = shell_quote_path(file_base_name(output));
    AUTO_FREE char *path = xasprintf("%s/" ARCHIVED_RECORDING_NAME, job->directory);
    AUTO_FREE char *cache = xasprintf("%s/" ARCHIVED_CODE_NAME, job->directory);
    AUTO_FREE char *quoted = shell_quote_path(path);
    AUTO_FREE char *perf = recording_perf_command(job->recording, path, cache);

    outbuf_line(out, "On the other machine:");
    if (!streq(output, "-"))
        outbuf_line(out, "  tar xf %s", archive);
    outbuf_line(out, "  auxcap summary %s", quoted);
    if (perf)
        outbuf_line(out, "  %s", perf);
}

static int write_archive(const struct arguments *arguments, struct destination *destination)
{
    const char *output = cli_option_value(arguments, "--output");
    const struct reading_options options = {.with_sideband = true, .on_progress = progress_show};
    AUTO_FREE char *directory = directory_name(output);
    struct archive_contents contents = {0};
    struct problems problems = {0};
    struct recording recording;
    const struct archive_job job = {&recording,
                                    {.symfs = cli_option_value(arguments, "--symfs"),
                                     .buildid_dir = cli_option_value(arguments, "--buildid-dir")},
                                    directory,
                                    destination->out,
                                    &problems};

    /* A trace that this build cannot decode, or a cut file, is still worth taking elsewhere. */
    if (recording_open(&recording, arguments->operands[0] ?: DEFAULT_FILE, &options, &problems))
        archive_write(&job, &contents);
    progress_hide();

    const bool is_standard_output = destination->out == &cli_stdout;
    const int status = destination_close(destination, cli_finish(&problems));
    if (status == STATUS_OK && !cli_stdout.error) {
        struct outbuf *out = is_standard_output ? &cli_stderr : &cli_stdout;

        show_contents(out, output, &contents);
        show_next_commands(out, output, &job);
    }
    archive_contents_free(&contents);
    recording_close(&recording);
    return status;
}

static int run(const struct arguments *arguments)
{
    struct destination destination;

    if (!cli_option_value(arguments, "--output"))
        return cli_usage_error(&archive_command, "archive needs a file to write: -o NAME.tar.zst");
    if (!cli_check_code_directories(&archive_command, arguments))
        return STATUS_USAGE;
    signal(SIGXFSZ, SIG_IGN);
    if (!destination_open(&destination, arguments, true))
        return STATUS_FAILED;
    /* An archive is as private as a recording, whatever the mode of the file that it replaces. */
    if (destination.file.temporary)
        fchmod(destination.file.fd, S_IRUSR | S_IWUSR);
    return write_archive(arguments, &destination);
}

const struct command archive_command = {
    .name = "archive",
    .operands = "[FILE]",
    .summary = "Pack a recording with its code, to decode it on another machine",
    .options =
        (const struct cli_option[]){
            {"--output", 'o', "FILE", "the archive, such as NAME.tar.zst; - for standard output"},
            {"--symfs", 0, "DIR", "look for the recorded files under this directory"},
            {"--buildid-dir", 0, "DIR", "the build ID cache, instead of ~/.debug"},
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
