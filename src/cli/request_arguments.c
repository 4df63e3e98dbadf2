/* Builds a request from -p, -e and the record options. */
#include "src/cli/request_arguments.h"

#include "config/event_string.h"
#include "config/profile.h"
#include "config/profile_path.h"
#include "pmu/base/text.h"

/*
 * Errors name the option as it was typed. The text is static because it must outlive the request.
 */
static struct source_location location_of(const struct given_option *given)
{
    static char short_forms[128][sizeof "-x"];
    char *form = short_forms[given->letter & 127];

    form[0] = '-';
    form[1] = given->letter;
    return IN_FILE(given->letter ? form : given->name);
}

static void add_option(struct request *request, const struct given_option *given,
                       struct problems *problems)
{
    for (const struct record_option *option = record_option_table; option->key; option++) {
        if (!streq(option->flag, given->name))
            continue;
        record_option_apply(&request->options, option, given->value, location_of(given), problems);
        request_note_option(request, option->key,
                            record_option_list(&request->options, option) ?: given->value);
    }
}

/* As in perf, "-p 412" attaches to a process, unless there is a profile of that name. */
static bool names_processes(const struct given_option *given)
{
    return given->letter == 'p' && *given->value &&
           !given->value[strspn(given->value, "0123456789,")] && !profile_exists(given->value);
}

static bool add_profile(struct request *request, const struct arguments *arguments,
                        struct problems *problems)
{
    const char *profile = NULL;

    array_each (given, &arguments->options) {
        if (!streq(given->name, "--profile") || names_processes(given))
            continue;
        if (profile)
            return problem_fail(problems, "-p",
                                "only one profile can be used. Choose \"%s\" or \"%s\"", profile,
                                given->value);
        profile = given->value;
    }
    return !profile || request_add_profile(request, profile, problems);
}

static void check_output(const struct record_options *options, const struct arguments *arguments,
                         struct problems *problems)
{
    if (streq(cli_option_value(arguments, "--output") ?: "", "-") &&
        (options->split.on || options->kcore.on))
        problem_fail(problems, "-o", "%s writes several files, and so cannot be used with -o -",
                     options->switch_output.on ? "--switch-output"
                     : options->split.on       ? "--split"
                                               : "--kcore");
}

bool request_from_arguments(struct request *request, const struct arguments *arguments,
                            struct problems *problems)
{
    *request = (struct request){.command = arguments->operands[0]};
    if (!add_profile(request, arguments, problems))
        return false;
    array_each (given, &arguments->options) {
        if (streq(given->name, "--event"))
            request_add_event_string(request, given->value, problems);
        else if (names_processes(given))
            add_option(request, &(struct given_option){"--pid", 'p', given->value}, problems);
        else
            add_option(request, given, problems);
    }
    check_output(&request->options, arguments, problems);

    /* If no event could be parsed, errors about the default event would only confuse the user. */
    return !problems->errors || request->traces.count || request->samples.count ||
           !cli_option_value(arguments, "--event");
}
