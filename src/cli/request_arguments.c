#include "src/cli/request_arguments.h"

#include "config/event_string.h"
#include "config/profile.h"
#include "pmu/base/text.h"

/* A problem names the option as it was typed, and a place has to outlive the request. */
static struct place place_of(const struct given_option *given)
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
        if (!same_text(option->flag, given->name))
            continue;
        record_option_apply(&request->options, option, given->value, place_of(given), problems);
        request_note_option(request, option->key,
                            text_or(record_option_list(&request->options, option), given->value));
    }
}

bool request_from_arguments(struct request *request, const struct arguments *arguments,
                            struct problems *problems)
{
    const char *profile = option_value(arguments, "--profile");

    *request = (struct request){.command = arguments->operands[0]};
    if (profile && !request_add_profile(request, profile, problems))
        return false;
    array_each (given, &arguments->options) {
        if (same_text(given->name, "--event"))
            request_add_event_string(request, given->value, problems);
        else if (same_text(given->name, "--profile") && given->value != profile)
            return fail(problems, "-p", "only one profile can be used, not also \"%s\"",
                        given->value);
        else
            add_option(request, given, problems);
    }

    /* If every event was unreadable, planning the default in their place would only confuse. */
    return !problems->errors || request->traces.count || request->samples.count ||
           !option_value(arguments, "--event");
}
