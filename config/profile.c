#include "config/profile.h"

#include "config/event_string.h"
#include "config/ini_file.h"
#include "config/profile_path.h"
#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <ctype.h>

#define SIZE_LIMIT MIB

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
        problem_error(problems, frequency->place, "freq",
                      "count and freq exclude each other. Keep one of them");
}

/* What follows "event " in a section's name, or NULL. */
static const char *event_of_section(const char *name)
{
    const size_t length = strlen("event");

    if (strncasecmp(name, "event", length) != 0)
        return NULL;
    return !name[length] || isspace((unsigned char)name[length]) ? name + length : NULL;
}

static void read_event_section(struct request *request, const struct ini_section *section,
                               struct problems *problems)
{
    const char *event_text = event_of_section(section->name);
    struct event_request event;

    if (!event_text)
        event = (struct event_request){.form = EVENT_BY_PMU,
                                       .name = xstrdup(section->name),
                                       .spelling = xstrdup(section->name),
                                       .place = section->place};
    else if (!parse_event(event_text, section->place, &event, problems))
        return;
    array_each (setting, &section->settings)
        setting_add(&event.terms, setting->name, setting->value, setting->place);
    request_add_event(request, &event, problems);
}

void request_add_profile_text(struct request *request, char *text, const char *path,
                              struct problems *problems)
{
    ini_section_list sections = ini_file_parse(text, path, problems);

    if (!sections.count && !problems->errors)
        problem_warning(problems, IN_FILE(path), NULL,
                        "this profile has no sections, so the defaults apply");
    array_each (section, &sections) {
        if (same_name(section->name, "record"))
            read_record_section(request, section, problems);
        else
            read_event_section(request, section, problems);
    }
    ini_section_list_free(&sections);
}

bool request_add_profile(struct request *request, const char *name, struct problems *problems)
{
    request->profile = profile_locate(name, problems);

    AUTO_FREE char *text =
        request->profile ? read_text_file(request->profile, SIZE_LIMIT, problems) : NULL;
    if (text)
        request_add_profile_text(request, text, request->profile, problems);
    return text != NULL;
}
