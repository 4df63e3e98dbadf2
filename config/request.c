/* Merges the events and options of the command line with those of the profile. */
#include "config/request.h"

#include "pmu/base/text.h"
#include "pmu/family.h"

void event_request_free(struct event_request *event)
{
    free(event->name);
    free(event->spelling);
    setting_list_free(&event->terms);
}

/* Finds the section that an -e option refines: by its name, or else by its family. */
static struct event_request *find_section(const struct request *request, const char *name)
{
    struct event_request *found = NULL;

    array_each (section, &request->traces) {
        if (text_same_name(section->name, name))
            return section;
        /* Two PMUs of one family are separate requests; a family and one of its PMUs are not. */
        const struct family *family = family_of(name);
        if (!found && !section->from_flag && family && family == family_of(section->name) &&
            (family->ops.matches_terms || text_same_name(family->name, name) ||
             text_same_name(family->name, section->name)))
            found = section;
    }
    return found;
}

static void refine_section(struct event_request *section, struct event_request *flag)
{
    const struct event_request old = *section;

    *section = *flag;
    section->terms = old.terms;
    setting_override(&section->terms, &flag->terms);

    /* "-e arm_spe" does not widen a section for one PMU to the whole family. */
    const struct family *family = family_of(flag->name);
    const bool keep_name = family && text_same_name(family->name, flag->name);
    section->name = keep_name ? old.name : flag->name;
    free(keep_name ? flag->name : old.name);
    free(old.spelling);
    setting_list_free(&flag->terms);
}

void request_add_event(struct request *request, struct event_request *event,
                       struct problems *problems)
{
    setting_check_repeats(&event->terms, problems);
    if (!family_is_trace_name(event->name)) {
        *array_push(&request->samples) = *event;
        return;
    }

    struct event_request *section = event->from_flag ? find_section(request, event->name) : NULL;
    if (!section) {
        *array_push(&request->traces) = *event;
    } else if (!section->from_flag) {
        refine_section(section, event);
    } else {
        problem_error(
            problems, event->location, NULL,
            "%s is given twice, but the PMU accepts only one event. Put all the terms in one -e",
            event->name);
        event_request_free(event);
    }
}

void request_note_option(struct request *request, const char *key, const char *value)
{
    setting_remove(&request->option_settings, key);
    if (text_same_name(key, "count"))
        setting_remove(&request->option_settings, "freq");
    if (text_same_name(key, "freq"))
        setting_remove(&request->option_settings, "count");
    setting_add(&request->option_settings, key, value, NO_LOCATION);
}

static void free_events(event_request_list *events)
{
    array_each (event, events)
        event_request_free(event);
    free(events->items);
}

void request_free(struct request *request)
{
    free(request->profile);
    record_options_free(&request->options);
    setting_list_free(&request->option_settings);
    free_events(&request->traces);
    free_events(&request->samples);
    free_events(&request->fallbacks);
    string_list_free(&request->groups);
    *request = (struct request){0};
}
