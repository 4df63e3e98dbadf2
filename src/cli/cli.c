/* Option lookup, and the printing of errors and warnings, for all commands. */
#include "src/cli/cli.h"

#include "pmu/base/text.h"
#include "src/util/json.h"

#include <unistd.h>

struct outbuf cli_stdout, cli_stderr;

static char *first_error; /* that has been shown */

const char *cli_option_value(const struct arguments *arguments, const char *name)
{
    const char *value = NULL;

    array_each (option, &arguments->options) {
        if (streq(option->name, name))
            value = option->value ?: "";
    }
    return value;
}

static bool wants_colour(int fd)
{
    return !*(getenv("NO_COLOR") ?: "") && !streq(getenv("TERM") ?: "dumb", "dumb") && isatty(fd);
}

static void show_problem(const struct problem *problem, bool colour)
{
    struct outbuf *out = &cli_stderr;

    outbuf_format(out, "%s:", problem->file ?: "auxcap");
    if (problem->line)
        outbuf_format(out, "%u:", problem->line);
    if (colour)
        outbuf_text(out, problem->severity == SEVERITY_ERROR ? "\033[1;31m" : "\033[1;33m");
    outbuf_format(out, " %s:", problem_severity_name(problem->severity));
    if (colour)
        outbuf_text(out, "\033[0m");
    outbuf_line(out, " %s", problem->message);
    if (problem->severity == SEVERITY_ERROR && !first_error)
        first_error = problem->file ? xasprintf("%s: %s", problem->file, problem->message)
                                    : xstrdup(problem->message);
}

void cli_show_problems(struct problems *problems)
{
    if (problems->list.count) {
        const bool colour = wants_colour(cli_stderr.fd);

        outbuf_flush(&cli_stdout);
        problems_sort(problems);
        array_each (problem, &problems->list)
            show_problem(problem, colour);
    }
    outbuf_flush(&cli_stderr);
    problems_free(problems);
}

int cli_finish(struct problems *problems)
{
    const int status = problems->errors ? STATUS_FAILED : STATUS_OK;

    cli_show_problems(problems);
    return status;
}

void cli_write_json_failure(void)
{
    if (!first_error || cli_stdout.used || cli_stdout.has_written)
        return;

    struct json json = json_document(&cli_stdout);
    json_bool(&json, "ok", false);
    json_string(&json, "error", first_error);
    json_close_object(&json);
}

int cli_usage_error(const struct command *command, const char *format, ...)
{
    struct problems problems = {0};
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    problem_fail(&problems, NULL, "%s", message);
    cli_show_problems(&problems);
    outbuf_line(&cli_stderr, "See \"auxcap %s%s--help\".", command ? command->name : "",
                command ? " " : "");
    return command ? command->usage_status : STATUS_USAGE;
}
