/* Lists of NAME=VALUE settings, each with its source location. */
#include "pmu/base/setting.h"

#include "pmu/base/text.h"

void setting_add(setting_list *settings, const char *name, const char *value,
                 struct source_location location)
{
    /* perf's spelling of sink=NAME. */
    if (*name == '@' && !value) {
        value = name + 1;
        name = "sink";
    }
    *array_push(settings) =
        (struct setting){xstrdup(name), value ? xstrdup(value) : NULL, location};
}

void setting_add_terms(setting_list *settings, const char *terms, struct source_location location)
{
    do {
        const size_t length = text_span_unquoted(terms, ",");
        AUTO_FREE char *term = xstrndup(terms, length);
        char *value = term;
        const char *name = text_trim(strsep(&value, "="));

        if (*name || value)
            setting_add(settings, name, value ? text_unquote(text_trim(value)) : NULL, location);
        terms += length;
    } while (*terms++);
}

void setting_remove(setting_list *settings, const char *name)
{
    size_t kept = 0;

    array_each (setting, settings) {
        if (text_same_name(setting->name, name)) {
            free(setting->name);
            free(setting->value);
        } else {
            settings->items[kept++] = *setting;
        }
    }
    settings->count = kept;
}

void setting_override(setting_list *settings, const setting_list *overrides)
{
    array_each (setting, overrides)
        setting_remove(settings, setting->name);
    array_each (setting, overrides)
        setting_add(settings, setting->name, setting->value, setting->location);
}

const struct setting *setting_find(const setting_list *settings, const char *name)
{
    for (size_t i = settings->count; i-- > 0;) {
        if (text_same_name(settings->items[i].name, name))
            return &settings->items[i];
    }
    return NULL;
}

void setting_check_repeats(const setting_list *settings, struct problems *problems)
{
    array_each (later, settings) {
        const struct setting *first = settings->items;

        while (!text_same_name(first->name, later->name))
            first++;

        const char *first_value = first->value ?: "on";
        const char *later_value = later->value ?: "on";
        if (streq(first_value, later_value))
            continue;

        AUTO_FREE char *where =
            first->location.line ? xasprintf(" on line %u", first->location.line) : xstrdup("");
        problem_error(problems, later->location, later->name,
                      "%s is \"%s\" here but \"%s\"%s. Keep one of them", later->name, later_value,
                      first_value, where);
    }
}

void setting_list_free(setting_list *settings)
{
    array_each (setting, settings) {
        free(setting->name);
        free(setting->value);
    }
    free(settings->items);
    *settings = (setting_list){0};
}
