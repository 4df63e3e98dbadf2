/* auxcap repair: finishes a recording that was cut off. */
#include "src/perfdata/repair.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/os/output_file.h"
#include "src/cli/cli.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

static bool is_same_file(const struct input *input, const char *path)
{
    struct stat read, written;

    return fstat(input->fd, &read) == 0 && stat(path, &written) == 0 &&
           read.st_dev == written.st_dev && read.st_ino == written.st_ino;
}

/* An existing output is moved to NAME.old, which could be the input too. */
static bool would_change_input(const struct input *input, const char *path)
{
    AUTO_FREE char *target = realpath(path, NULL);
    AUTO_FREE char *backup = xasprintf("%s.old", text_or(target, path));

    return target && (is_same_file(input, target) || is_same_file(input, backup));
}

static void show_outcome(const struct input *input, const char *path, const struct repair *repair)
{
    out_line(&standard_error, "%s: %" PRIu64 " record%s, with %s of trace.", path, repair->records,
             plural(repair->records), size_text(repair->trace_bytes).text);
    if (repair->was_complete && !repair->is_pipe)
        out_line(&standard_error, "%s was complete already.", input->name);
    else if (repair->dropped_bytes)
        out_line(&standard_error,
                 "The last %" PRIu64 " bytes of %s make no record, and are left out.",
                 repair->dropped_bytes, input->name);
}

static void repair_into(struct input *input, const char *path, struct problems *problems)
{
    struct output_file output = {.fd = -1};
    struct repair repair;

    if (would_change_input(input, path)) {
        fail(problems, path, "writing it would change %s. Name another file with -o", input->name);
    } else if (repair_begin(&repair, input, problems)) {
        if (output_create(&output, path, false, problems)) {
            const int error = repair_write(&repair, output.fd);

            if (error) {
                fail(problems, path, "cannot write it: %s. Make room, or name another file",
                     strerror(error));
                output_undo(&output);
            } else {
                show_outcome(input, path, &repair);
            }
        }
        repair_end(&repair);
    }

    const int error = output_close(&output);
    if (error)
        fail(problems, path, "cannot write it: %s. Make room, or name another file",
             strerror(error));
}

static int run(const struct arguments *arguments)
{
    const char *path = option_value(arguments, "--output");
    struct problems problems = {0};
    struct input input;

    if (!path || same_text(path, "-"))
        return usage_error(&repair_command, "repair needs a new file to write: -o FILE");
    signal(SIGXFSZ, SIG_IGN);
    if (input_open(&input, text_or(arguments->operands[0], DEFAULT_FILE), &problems)) {
        repair_into(&input, path, &problems);
        input_close(&input);
    }
    return conclude(&problems);
}

const struct command repair_command = {
    .name = "repair",
    .operands = "[FILE]",
    .summary = "Finish a recording that was cut off, auxcap's or perf's, in a new file",
    .options =
        (const struct cli_option[]){
            {"--output", 'o', "FILE", "the new file"},
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
