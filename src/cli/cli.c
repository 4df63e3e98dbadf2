#include "src/cli/cli.h"

#include "pmu/base/text.h"

#include <unistd.h>

struct out standard_output, standard_error;

const char *option_value(const struct arguments *arguments, const char *name)
{
    const char *value = NULL;

    array_each (option, &arguments->options) {
        if (same_text(option->name, name))
            value = text_or(option->value, "");
    }
    return value;
}

static bool wants_colour(int fd)
{
    return !*text_or(getenv("NO_COLOR"), "") &&
           !same_text(text_or(getenv("TERM"), "dumb"), "dumb") && isatty(fd);
}

static void show_problem(const struct problem *problem, bool colour)
{
    struct out *out = &standard_error;

    out_format(out, "%s:", text_or(problem->file, "auxcap"));
    if (problem->line)
        out_format(out, "%u:", problem->line);
    if (colour)
        out_text(out, problem->severity == SEVERITY_ERROR ? "\033[1;31m" : "\033[1;33m");
    out_format(out, " %s:", severity_name(problem->severity));
    if (colour)
        out_text(out, "\033[0m");
    out_line(out, " %s", problem->message);
}

void show_problems(struct problems *problems)
{
    if (problems->list.count) {
        const bool colour = wants_colour(standard_error.fd);

        out_flush(&standard_output);
        problems_sort(problems);
        array_each (problem, &problems->list)
            show_problem(problem, colour);
    }
    out_flush(&standard_error);
    problems_free(problems);
}

int conclude(struct problems *problems)
{
    const int status = problems->errors ? STATUS_FAILED : STATUS_OK;

    show_problems(problems);
    return status;
}

int usage_error(const struct command *command, const char *format, ...)
{
    struct problems problems = {0};
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    fail(&problems, NULL, "%s", message);
    show_problems(&problems);
    out_line(&standard_error, "See \"auxcap %s%s--help\".", command ? command->name : "",
             command ? " " : "");
    return command ? command->usage_status : STATUS_USAGE;
}
