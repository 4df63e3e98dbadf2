/* auxcap repair: finishes a recording that was cut off. */
#include "src/perfdata/repair.h"
#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/cli/cli.h"
#include "src/os/output_file.h"
#include "src/perfdata/directory.h"
#include "src/trace/input.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* One sentence for each change. The caller frees the list. */
static string_list list_changes(const struct repair_outcome *outcome)
{
    string_list changes = {0};

    if (outcome->was_pipe)
        *array_push(&changes) = xstrdup("Converted the pipe format to the file format");
    else if (outcome->ending == FILE_UNFINISHED)
        *array_push(&changes) = xstrdup("Completed the header, which the recorder never finished");
    else if (outcome->ending != FILE_COMPLETE)
        *array_push(&changes) = xstrdup("Corrected the header to cover only what is intact");
    if (outcome->dropped_bytes)
        *array_push(&changes) =
            xasprintf("Left out the last %" PRIu64 " bytes, which %s", outcome->dropped_bytes,
                      outcome->ending == FILE_DAMAGED ? "begin with a damaged record"
                                                      : "are not whole records");
    if (outcome->index != INDEX_UNCHANGED)
        *array_push(&changes) =
            xasprintf("%s of the %" PRIu64 " AUXTRACE record%s",
                      outcome->index == INDEX_ADDED ? "Added an index" : "Rebuilt the faulty index",
                      outcome->trace_records, text_plural(outcome->trace_records));
    if (outcome->numbered_references)
        *array_push(&changes) = xasprintf(
            "Gave %" PRIu64 " AUXTRACE record%s a reference, which perf needs to tell them apart",
            outcome->numbered_references, text_plural(outcome->numbered_references));
    if (outcome->restored_sections)
        *array_push(&changes) =
            xasprintf("Made %u feature section%s from records", outcome->restored_sections,
                      text_plural(outcome->restored_sections));
    if (outcome->lost_sections)
        *array_push(&changes) =
            xasprintf("Left out %u feature section%s that could not be read",
                      outcome->lost_sections, text_plural(outcome->lost_sections));
    if (outcome->stored_kill)
        *array_push(&changes) = xstrdup("Noted in the file that the recorder was killed");
    if (outcome->stored_gap)
        *array_push(&changes) = xstrdup("Noted in the file that records are missing");
    return changes;
}

static void show_outcome(const char *source, const char *path, const struct repair_outcome *outcome)
{
    string_list changes = list_changes(outcome);

    outbuf_line(&cli_stderr, "%s: %" PRIu64 " record%s, with %s of trace.", path, outcome->records,
                text_plural(outcome->records), number_size_text(outcome->trace_bytes).text);
    array_each (change, &changes)
        outbuf_line(&cli_stderr, "%s.", *change);
    if (!changes.count)
        outbuf_line(&cli_stderr, "%s was complete already.", source);
    string_list_free(&changes);
}

/* Returns 0 or an errno. */
static int copy_part(struct repair *repair, int from, struct output_file *output, const char *name)
{
    struct input part = {name, from, (uint64_t)lseek(from, 0, SEEK_END), 0};
    const int to = output_file_create_part(output, name);

    if (to < 0)
        return errno;
    lseek(from, 0, SEEK_SET);

    const int error = directory_part_has_records(name) ? repair_copy_part(repair, &part, to)
                                                       : file_copy(from, to, FILE_TO_THE_END);
    return close(to) != 0 && !error ? errno : error;
}

/* Returns 0, or the errno of a failed write. A part that cannot be opened gets a warning. */
static int copy_parts(struct repair *repair, const char *directory, struct output_file *output,
                      struct problems *problems)
{
    string_list parts = directory_list_parts(directory);
    int error = 0;

    for (size_t i = 0; i < parts.count && !error; i++) {
        const int from = directory_open_part(directory, parts.items[i]);

        if (from < 0) {
            problem_warning(problems, IN_FILE(directory), NULL, "%s is left out: %s",
                            parts.items[i], strerror(errno));
            repair->outcome.stored_gap |= directory_part_has_records(parts.items[i]);
            continue;
        }
        error = copy_part(repair, from, output, parts.items[i]);
        close(from);
    }
    string_list_free(&parts);
    return error;
}

static void repair_into(struct recording_input *input, const char *path, struct problems *problems)
{
    const char *source = input->data_path ? input->path : input->file.name;
    struct output_file output = {.fd = -1};
    struct repair repair;

    if (output_file_would_replace(path, input->file.fd)) {
        problem_fail(problems, path, "writing it would change %s. Name another file with -o",
                     source);
        return;
    }
    if (!repair_begin(&repair, &input->file, problems))
        return;
    if (input->data_path ? output_file_create_directory(&output, path, problems)
                         : output_file_create(&output, path, false, problems)) {
        output_file_undo_on_signals(&output);

        const int error = input->data_path ? copy_parts(&repair, source, &output, problems) : 0;
        if (output_file_finish(&output, path, error ?: repair_write(&repair, output.fd), problems))
            show_outcome(source, path, &repair.outcome);
    }
    output_file_close(&output);
    repair_end(&repair);
}

static int run(const struct arguments *arguments)
{
    const char *path = cli_option_value(arguments, "--output");
    struct problems problems = {0};
    struct recording_input input;

    if (!path || streq(path, "-"))
        return cli_usage_error(&repair_command, "repair needs a new file to write: -o FILE");
    if (recording_input_open(&input, arguments->operands[0] ?: DEFAULT_FILE, NULL, &problems))
        repair_into(&input, path, &problems);
    recording_input_close(&input);
    return cli_finish(&problems);
}

const struct command repair_command = {
    .name = "repair",
    .operands = "[FILE]",
    .summary = "Write a readable copy of an auxcap or perf recording that was cut off",
    .options =
        (const struct cli_option[]){
            {"--output", 'o', "FILE", "the new file"},
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
