/* Parses the value of each kind of record option. */
#include "config/option_values.h"

#include "config/units.h"
#include "pmu/base/cpuset.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <ctype.h>
#include <limits.h>
#include <time.h>

bool option_parse_flag(const char *text, struct source_location location, void *field)
{
    struct flag_option *option = field;

    option->location = location;
    return number_parse_bool(text, &option->on);
}

bool option_parse_always_on(const char *text, struct source_location location, void *all_options)
{
    bool on;

    (void)location;
    (void)all_options;
    return number_parse_bool(text, &on) && on;
}

bool option_parse_call_graph(const char *text, struct source_location location, void *field)
{
    return call_graph_parse(text, location, field);
}

/* As in perf, -g keeps the mode of an earlier --call-graph. */
bool option_parse_call_chains(const char *text, struct source_location location, void *field)
{
    struct call_graph *option = field;
    bool on;

    if (!number_parse_bool(text, &on))
        return false;
    if (!on || !option->mode)
        *option = (struct call_graph){on ? CALL_GRAPH_FP : CALL_GRAPH_NONE, 0, location};
    return true;
}

/* As in perf, a clock is a name with or without "CLOCK_", a short name, or a number. */
bool option_parse_clock(const char *text, struct source_location location, void *field)
{
    static const struct {
        const char *name, *short_name;
        uint64_t id;
    } clocks[] = {
        {"monotonic", "mono", CLOCK_MONOTONIC},
        {"monotonic_raw", "raw", CLOCK_MONOTONIC_RAW},
        {"realtime", "real", CLOCK_REALTIME},
        {"boottime", "boot", CLOCK_BOOTTIME},
        {"tai", "tai", CLOCK_TAI},
    };
    const char *name = strncasecmp(text, "clock_", strlen("clock_")) ? text : strchr(text, '_') + 1;
    uint64_t id;

    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        if (text_same_name(name, clocks[i].name) || text_same_name(name, clocks[i].short_name) ||
            (number_parse(text, &id) && id == clocks[i].id)) {
            *(struct number_option *)field = (struct number_option){clocks[i].id, location};
            return true;
        }
    }
    return false;
}

const char *scope_name(enum scope scope)
{
    static const char *const names[] = {"hypervisor", "user", "kernel", "both"};

    return names[scope];
}

bool option_parse_scope(const char *text, struct source_location location, void *field)
{
    for (enum scope scope = SCOPE_USER; scope <= SCOPE_BOTH; scope++) {
        if (text_same_name(text, scope_name(scope))) {
            *(struct scope_option *)field = (struct scope_option){scope, location};
            return true;
        }
    }
    return false;
}

bool option_parse_all_user(const char *text, struct source_location location, void *field)
{
    bool on;

    return number_parse_bool(text, &on) && (!on || option_parse_scope("user", location, field));
}

bool option_parse_all_kernel(const char *text, struct source_location location, void *field)
{
    bool on;

    return number_parse_bool(text, &on) && (!on || option_parse_scope("kernel", location, field));
}

bool option_parse_byte_size(const char *text, struct source_location location, void *field)
{
    uint64_t bytes;

    if (!units_parse_size(text, &bytes))
        return false;
    *(struct size_option *)field = (struct size_option){.value = bytes, .location = location};
    return true;
}

/* One half of -m: a count of pages, a size with a unit, or nothing. */
static bool parse_pages(char *text, struct source_location location, struct size_option *option)
{
    struct size_option size = {.may_round = true, .location = location};

    text = text ? text_trim(text) : NULL;
    if (!text || !*text)
        return true;
    size.in_pages = number_parse(text, &size.value);
    if (!size.in_pages && !units_parse_size(text, &size.value))
        return false;
    *option = size;
    return true;
}

bool option_parse_mmap_pages(const char *text, struct source_location location, void *all_options)
{
    struct record_options *options = all_options;
    AUTO_FREE char *copy = xstrdup(text);
    char *aux = copy;
    char *data = strsep(&aux, ",");

    return (*data || (aux && *aux)) && parse_pages(data, location, &options->data_size) &&
           parse_pages(aux, location, &options->aux_size);
}

static bool parse_positive(const char *text, struct source_location location,
                           struct number_option *option)
{
    uint64_t value;

    if (!number_parse(text, &value) || !value || value > INT64_MAX)
        return false;
    *option = (struct number_option){value, location};
    return true;
}

/* A period and a frequency exclude each other, so that a flag can override the profile's choice. */
bool option_parse_period(const char *text, struct source_location location, void *all_options)
{
    struct record_options *options = all_options;

    options->frequency = (struct number_option){0};
    return parse_positive(text, location, &options->period);
}

bool option_parse_frequency(const char *text, struct source_location location, void *all_options)
{
    struct record_options *options = all_options;

    options->period = (struct number_option){0};
    if (!text_same_name(text, "max"))
        return parse_positive(text, location, &options->frequency);
    options->frequency = (struct number_option){FREQUENCY_MAX, location};
    return true;
}

bool option_parse_count(const char *text, struct source_location location, void *field)
{
    return parse_positive(text, location, field);
}

bool option_parse_dump(const char *text, struct source_location location, void *field)
{
    struct number_option *option = field;

    *option = (struct number_option){DUMP_ALL, location};
    return text_same_name(text, "all") || number_parse(text, &option->value);
}

static bool parse_time(const char *text, uint64_t default_unit, struct source_location location,
                       struct number_option *option)
{
    uint64_t value;

    if (!units_parse_time(text, default_unit, &value) || !value)
        return false;
    *option = (struct number_option){value, location};
    return true;
}

bool option_parse_duration(const char *text, struct source_location location, void *field)
{
    return parse_time(text, SECOND, location, field);
}

bool option_parse_latency(const char *text, struct source_location location, void *field)
{
    return parse_time(text, 0, location, field);
}

bool option_parse_delay(const char *text, struct source_location location, void *field)
{
    struct number_option *option = field;

    *option = (struct number_option){streq(text, "-1") ? DELAY_UNTIL_TOLD : 0, location};
    return option->value || units_parse_time(text, MILLISECOND, &option->value);
}

bool option_parse_descriptor(const char *text, struct source_location location, void *field)
{
    return parse_positive(text, location, field) &&
           ((struct number_option *)field)->value <= INT_MAX;
}

bool option_parse_sized_flag(const char *text, struct source_location location, void *field)
{
    struct sized_flag_option *option = field;

    *option = (struct sized_flag_option){.on = true, .location = location};
    return number_parse_bool(text, &option->on) || units_parse_size(text, &option->size);
}

bool option_parse_snapshot(const char *text, struct source_location location, void *field)
{
    const bool at_exit = tolower((unsigned char)*text) == 'e';

    if (!option_parse_sized_flag(at_exit && !text[1] ? "on" : text + at_exit, location, field))
        return false;
    ((struct sized_flag_option *)field)->at_exit = at_exit;
    return true;
}

bool option_parse_mode(const char *text, struct source_location location, void *field)
{
    struct sized_flag_option *option = field;

    option->on = text_same_name(text, "snapshot");
    option->location = location;
    return option->on || text_same_name(text, "full");
}

bool option_parse_switch_output(const char *text, struct source_location location,
                                void *all_options)
{
    struct record_options *options = all_options;
    const bool was_on = options->switch_output.on;

    if (!option_parse_flag(text_same_name(text, "signal") ? "on" : text, location,
                           &options->switch_output))
        return false;
    if (was_on || options->switch_output.on)
        options->split = options->switch_output;
    return true;
}

bool option_parse_text(const char *text, struct source_location location, void *field)
{
    struct text_option *option = field;

    if (!*text)
        return false;
    free(option->text);
    *option = (struct text_option){xstrdup(text), location};
    return true;
}

/* Repeated options accumulate, but they replace the profile's value. */
bool option_parse_list(const char *text, struct source_location location, void *field)
{
    struct text_option *option = field;

    if (!option->text || option->location.line || !*text)
        return option_parse_text(text, location, field);
    text_append(&option->text, ",%s", text);
    return true;
}

bool option_parse_cpus(const char *text, struct source_location location, void *field)
{
    struct cpuset cpus;

    return cpuset_parse(text, &cpus) && option_parse_text(text, location, field);
}
