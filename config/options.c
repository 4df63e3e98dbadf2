#include "config/options.h"

#include "config/units.h"
#include "pmu/base/number.h"
#include "pmu/base/suggest.h"
#include "pmu/base/text.h"

static bool parse_flag(const char *text, struct place place, void *field)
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

static bool parse_scope(const char *text, struct place place, void *field)
{
    for (enum scope scope = SCOPE_USER; scope <= SCOPE_BOTH; scope++) {
        if (same_name(text, scope_name(scope))) {
            *(struct scope_option *)field = (struct scope_option){scope, place};
            return true;
        }
    }
    return false;
}

static bool parse_all_user(const char *text, struct place place, void *field)
{
    bool on;

    return parse_bool(text, &on) && (!on || parse_scope("user", place, field));
}

static bool parse_all_kernel(const char *text, struct place place, void *field)
{
    bool on;

    return parse_bool(text, &on) && (!on || parse_scope("kernel", place, field));
}

static bool parse_ring_size(const char *text, struct place place, void *field)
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

static bool parse_mmap_pages(const char *text, struct place place, void *all_options)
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
static bool parse_period(const char *text, struct place place, void *all_options)
{
    struct record_options *options = all_options;

    options->frequency = (struct number_option){0};
    return parse_positive(text, place, &options->period);
}

static bool parse_frequency(const char *text, struct place place, void *all_options)
{
    struct record_options *options = all_options;

    options->period = (struct number_option){0};
    return parse_positive(text, place, &options->frequency);
}

static bool parse_dump(const char *text, struct place place, void *field)
{
    struct number_option *option = field;

    *option = (struct number_option){DUMP_ALL, place};
    return same_name(text, "all") || parse_number(text, &option->value);
}

#define FIELD(name) offsetof(struct record_options, name)
#define ALL_FIELDS 0
#define ON_OR_OFF "on or off"
#define A_SIZE "a size, such as 512K or 4M"
#define A_COUNT "a number above 0"

/* clang-format off */
const struct record_option record_option_table[] = {
    {"scope", "--scope", 0, "SCOPE", "what to trace: user, kernel or both",
     "user, kernel or both", FIELD(scope), parse_scope},
    {"all_user", "--all-user", 0, NULL, "the same as --scope user",
     ON_OR_OFF, FIELD(scope), parse_all_user},
    {"all_kernel", "--all-kernel", 0, NULL, "the same as --scope kernel",
     ON_OR_OFF, FIELD(scope), parse_all_kernel},
    {"per_thread", "--per-thread", 0, NULL, "one buffer, for the command's first thread alone",
     ON_OR_OFF, FIELD(per_thread), parse_flag},
    {"aux_size", "--aux-size", 0, "SIZE", "size of each trace buffer",
     A_SIZE, FIELD(aux_size), parse_ring_size},
    {"data_size", "--data-size", 0, "SIZE", "size of each buffer for samples and sideband",
     A_SIZE, FIELD(data_size), parse_ring_size},
    {"mmap_pages", "--mmap-pages", 'm', "DATA[,AUX]", "both sizes, in pages or with a unit",
     "DATA[,AUX], each a count of pages or a size, such as 128,4M", ALL_FIELDS, parse_mmap_pages},
    {"switch_events", "--switch-events", 0, NULL, "record context switches, needed or not",
     ON_OR_OFF, FIELD(switch_events), parse_flag},
    {"timestamp", "--timestamp", 'T', NULL, "put the time in every record, also per thread",
     ON_OR_OFF, FIELD(timestamp), parse_flag},
    {"count", "--count", 'c', "N", "take a sample every N events",
     A_COUNT, ALL_FIELDS, parse_period},
    {"freq", "--freq", 'F', "N", "take N samples a second (4000 unless told)",
     A_COUNT, ALL_FIELDS, parse_frequency},
    {"call_chains", "--call-chains", 'g', NULL, "add frame-pointer call chains to samples",
     ON_OR_OFF, FIELD(call_graph), parse_flag},
    {"dump", "--dump", 0, "N|all", "packets to show afterwards (10 unless told)",
     "a number, or all", FIELD(dump), parse_dump},
    {"quiet", "--quiet", 'q', NULL, "show nothing afterwards but warnings and loss",
     ON_OR_OFF, FIELD(quiet), parse_flag},
    {0},
};
/* clang-format on */

void record_option_apply(struct record_options *options, const struct record_option *option,
                         const char *value, struct place place, struct problems *problems)
{
    const char *name = place.line ? option->key : "this option";

    if (!value && option->argument)
        problem_error(problems, place, option->key, "%s needs %s", name, option->expected);
    else if (!option->parse(text_or(value, "on"), place, (char *)options + option->offset))
        problem_error(problems, place, option->key, "%s needs %s, not \"%s\"", name,
                      option->expected, value);
}

const struct record_option *record_option_find(const char *key)
{
    for (const struct record_option *option = record_option_table; option->key; option++) {
        if (same_name(option->key, key))
            return option;
    }
    return NULL;
}

void record_options_set(struct record_options *options, const struct setting *setting,
                        struct problems *problems)
{
    const struct record_option *option = record_option_find(setting->name);
    struct suggestion suggestion = {.typed = setting->name};

    if (option) {
        record_option_apply(options, option, setting->value, setting->place, problems);
        return;
    }
    for (option = record_option_table; option->key; option++)
        suggestion_offer(&suggestion, option->key);
    problem_error(
        problems, setting->place, setting->name, "[record] has no key \"%s\". %s", setting->name,
        suggestion_advice(&suggestion, "Its keys are the options in \"auxcap record --help\""));
}
