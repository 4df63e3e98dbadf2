/* Adds the sections of a profile to a request. */
#include "config/profile.h"

#include "config/event_string.h"
#include "config/ini_file.h"
#include "config/profile_path.h"
#include "pmu/base/text.h"
#include "pmu/family.h"

#include <ctype.h>

static void read_record_section(struct request *request, const struct ini_section *section,
                                struct problems *problems)
{
    const struct setting *frequency = setting_find(&section->settings, "freq");

    setting_check_repeats(&section->settings, problems);
    array_each (setting, &section->settings) {
        record_options_set(&request->options, setting, problems);
        request_note_option(request, setting->name, setting->value);
    }
    if (frequency && setting_find(&section->settings, "count"))
        problem_error(problems, frequency->location, "freq",
                      "count and freq exclude each other. Keep one of them");
}

/* The event in a section name of the form "KEYWORD EVENT", or NULL. */
static const char *event_after(const char *keyword, const char *name)
{
    const size_t length = strlen(keyword);

    if (strncasecmp(name, keyword, length) != 0 ||
        (name[length] && !isspace((unsigned char)name[length])))
        return NULL;
    return name + length + strspn(name + length, " \t");
}

/* Without `text`, the section's name is that of a PMU. */
static bool parse_event_section(const struct ini_section *section, const char *text,
                                struct event_request *event, struct problems *problems)
{
    if (!text)
        *event = (struct event_request){.form = EVENT_BY_PMU,
                                        .name = xstrdup(section->name),
                                        .spelling = xstrdup(section->name),
                                        .location = section->location};
    else if (!event_string_parse(text, section->location, event, problems))
        return false;
    array_each (setting, &section->settings)
        setting_add(&event->terms, setting->name, setting->value, setting->location);
    return true;
}

static void read_event_section(struct request *request, const struct ini_section *section,
                               struct problems *problems)
{
    const char *text = event_after("event", section->name);
    struct event_request event;

    if (text && event_string_is_group(text)) {
        request_add_group(request, text, section->location, problems);
        array_each (setting, &section->settings)
            problem_error(problems, setting->location, setting->name,
                          "the section of a group takes no keys. Give %s to a member, as in "
                          "{EVENT/TERMS/,EVENT}",
                          setting->name);
    } else if (parse_event_section(section, text, &event, problems)) {
        request_add_event(request, &event, problems);
    }
}

static void read_fallback_section(struct request *request, const struct ini_section *section,
                                  const char *text, struct problems *problems)
{
    struct event_request event;

    if (!*text || event_string_is_group(text)) {
        problem_error(problems, section->location, NULL,
                      "a fallback section names one sampled event, as in [fallback cpu-clock]");
    } else if (parse_event_section(section, text, &event, problems)) {
        setting_check_repeats(&event.terms, problems);
        if (family_is_trace_name(event.name)) {
            problem_error(problems, section->location, NULL,
                          "%s is a trace, and a fallback is a sampled event. Write [%s] after the "
                          "other trace sections",
                          event.name, event.name);
            event_request_free(&event);
        } else {
            *array_push(&request->fallbacks) = event;
        }
    }
}

static void read_sections(struct request *request, char *text, const char *path,
                          struct problems *problems)
{
    ini_section_list sections = ini_file_parse(text, path, problems);

    if (!sections.count && !problems->errors)
        problem_warning(problems, IN_FILE(path), NULL,
                        "this profile is empty, so the defaults apply");
    array_each (section, &sections) {
        const char *fallback = event_after("fallback", section->name);

        if (text_same_name(section->name, "record"))
            read_record_section(request, section, problems);
        else if (fallback)
            read_fallback_section(request, section, fallback, problems);
        else
            read_event_section(request, section, problems);
    }
    ini_section_list_free(&sections);
}

bool request_add_profile(struct request *request, const char *name, struct problems *problems)
{
    AUTO_FREE char *text = profile_read(name, &request->profile, problems);

    if (text)
        read_sections(request, text, request->profile, problems);
    return text != NULL;
}
