#include "config/option_values.h"

#include "config/units.h"
#include "pmu/base/cpuset.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <ctype.h>
#include <limits.h>

bool parse_flag(const char *text, struct place place, void *field)
{
    struct flag_option *option = field;

    option->place = place;
    return parse_bool(text, &option->on);
}

const char *scope_name(enum scope scope)
{
    static const char *const names[] = {"hypervisor", "user", "kernel", "both"};

    return names[scope];
}

bool parse_scope(const char *text, struct place place, void *field)
{
    for (enum scope scope = SCOPE_USER; scope <= SCOPE_BOTH; scope++) {
        if (same_name(text, scope_name(scope))) {
            *(struct scope_option *)field = (struct scope_option){scope, place};
            return true;
        }
    }
    return false;
}

bool parse_all_user(const char *text, struct place place, void *field)
{
    bool on;

    return parse_bool(text, &on) && (!on || parse_scope("user", place, field));
}

bool parse_all_kernel(const char *text, struct place place, void *field)
{
    bool on;

    return parse_bool(text, &on) && (!on || parse_scope("kernel", place, field));
}

bool parse_byte_size(const char *text, struct place place, void *field)
{
    uint64_t bytes;

    if (!parse_size(text, &bytes))
        return false;
    *(struct size_option *)field = (struct size_option){.value = bytes, .place = place};
    return true;
}

/* One half of -m: a count of pages, a size with a unit, or nothing. */
static bool parse_pages(char *text, struct place place, struct size_option *option)
{
    struct size_option size = {.may_round = true, .place = place};

    text = text ? text_trim(text) : NULL;
    if (!text || !*text)
        return true;
    size.in_pages = parse_number(text, &size.value);
    if (!size.in_pages && !parse_size(text, &size.value))
        return false;
    *option = size;
    return true;
}

bool parse_mmap_pages(const char *text, struct place place, void *all_options)
{
    struct record_options *options = all_options;
    AUTO_FREE char *copy = xstrdup(text);
    char *aux = copy;
    char *data = strsep(&aux, ",");

    return (*data || (aux && *aux)) && parse_pages(data, place, &options->data_size) &&
           parse_pages(aux, place, &options->aux_size);
}

static bool parse_positive(const char *text, struct place place, struct number_option *option)
{
    uint64_t value;

    if (!parse_number(text, &value) || !value || value > INT64_MAX)
        return false;
    *option = (struct number_option){value, place};
    return true;
}

/* A period and a frequency exclude each other, so that a flag can override the profile's choice. */
bool parse_period(const char *text, struct place place, void *all_options)
{
    struct record_options *options = all_options;

    options->frequency = (struct number_option){0};
    return parse_positive(text, place, &options->period);
}

bool parse_frequency(const char *text, struct place place, void *all_options)
{
    struct record_options *options = all_options;

    options->period = (struct number_option){0};
    return parse_positive(text, place, &options->frequency);
}

bool parse_dump(const char *text, struct place place, void *field)
{
    struct number_option *option = field;

    *option = (struct number_option){DUMP_ALL, place};
    return same_name(text, "all") || parse_number(text, &option->value);
}

static bool parse_span(const char *text, uint64_t usual_unit, struct place place,
                       struct number_option *option)
{
    uint64_t value;

    if (!parse_time(text, usual_unit, &value) || !value)
        return false;
    *option = (struct number_option){value, place};
    return true;
}

bool parse_duration(const char *text, struct place place, void *field)
{
    return parse_span(text, SECOND, place, field);
}

bool parse_latency(const char *text, struct place place, void *field)
{
    return parse_span(text, 0, place, field);
}

bool parse_delay(const char *text, struct place place, void *field)
{
    struct number_option *option = field;

    *option = (struct number_option){same_text(text, "-1") ? DELAY_UNTIL_TOLD : 0, place};
    return option->value || parse_time(text, MILLISECOND, &option->value);
}

bool parse_descriptor(const char *text, struct place place, void *field)
{
    return parse_positive(text, place, field) && ((struct number_option *)field)->value <= INT_MAX;
}

bool parse_sized_flag(const char *text, struct place place, void *field)
{
    struct sized_flag_option *option = field;

    *option = (struct sized_flag_option){.on = true, .place = place};
    return parse_bool(text, &option->on) || parse_size(text, &option->size);
}

bool parse_snapshot(const char *text, struct place place, void *field)
{
    const bool at_exit = tolower((unsigned char)*text) == 'e';

    if (!parse_sized_flag(at_exit && !text[1] ? "on" : text + at_exit, place, field))
        return false;
    ((struct sized_flag_option *)field)->at_exit = at_exit;
    return true;
}

bool parse_mode(const char *text, struct place place, void *field)
{
    struct sized_flag_option *option = field;

    option->on = same_name(text, "snapshot");
    option->place = place;
    return option->on || same_name(text, "full");
}

bool parse_text(const char *text, struct place place, void *field)
{
    struct text_option *option = field;

    if (!*text)
        return false;
    free(option->text);
    *option = (struct text_option){xstrdup(text), place};
    return true;
}

/* Flags add to each other, but replace what the profile has. */
bool parse_list(const char *text, struct place place, void *field)
{
    struct text_option *option = field;

    if (!option->text || option->place.line || !*text)
        return parse_text(text, place, field);
    text_append(&option->text, ",%s", text);
    return true;
}

bool parse_cpus(const char *text, struct place place, void *field)
{
    struct cpuset cpus;

    return cpuset_parse(text, &cpus) && parse_text(text, place, field);
}
