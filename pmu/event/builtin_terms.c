/* Applies perf's built-in terms, and names an alternative for each term that is not supported. */
#include "pmu/event/builtin_terms.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

/* Each of these functions returns false if the value is invalid. */

static bool apply_rate(struct event_config *config, const struct setting *setting, uint64_t *rate)
{
    uint64_t value;

    if (!number_parse(setting->value ?: "", &value) || !value || value > INT64_MAX)
        return false;
    /* A term overrides -c and -F, but not another term. */
    if (!config->rate_is_term)
        config->period = config->frequency = 0;
    config->rate_is_term = true;
    *rate = value;
    config->rate_location = setting->location;
    return true;
}

static bool apply_period(struct event_config *config, const struct setting *setting)
{
    return apply_rate(config, setting, &config->period);
}

static bool apply_frequency(struct event_config *config, const struct setting *setting)
{
    return apply_rate(config, setting, &config->frequency);
}

static bool apply_name(struct event_config *config, const struct setting *setting)
{
    free(config->label);
    config->label = setting->value && *setting->value ? xstrdup(setting->value) : NULL;
    return true;
}

static bool apply_call_graph(struct event_config *config, const struct setting *setting)
{
    return call_graph_parse(setting->value ?: "", setting->location, &config->call_graph);
}

static bool apply_aux_action(struct event_config *config, const struct setting *setting)
{
    static const char *const names[] = {"start-paused", "pause", "resume"};

    config->aux_action_location = setting->location;
    for (unsigned i = 0; i < COUNT_OF(names); i++) {
        if (text_same_name(setting->value ?: "", names[i])) {
            config->aux_action = (enum aux_action)bit(i);
            return true;
        }
    }
    return false;
}

static bool apply_aux_sample_size(struct event_config *config, const struct setting *setting)
{
    uint64_t size;

    if (!number_parse(setting->value ?: "", &size) || size > UINT32_MAX)
        return false;
    config->aux_sample_size = (uint32_t)size;
    config->aux_sample_location = setting->location;
    return true;
}

static bool apply_aux_output(struct event_config *config, const struct setting *setting)
{
    config->aux_output_location = setting->location;
    return number_parse_bool(setting->value ?: "on", &config->aux_output);
}

static const struct builtin_term {
    const char *name;
    bool (*apply)(struct event_config *config, const struct setting *setting); /* may be NULL */
    const char *text; /* completes "NAME needs ..."; without `apply`, it is the alternative */
} builtin_terms[] = {
    {"period", apply_period, "a number from 1 to 2^63-1"},
    {"freq", apply_frequency, "a number from 1 to 2^63-1"},
    {"name", apply_name, "a text"},
    {"call-graph", apply_call_graph, CALL_GRAPH_VALUES},
    {"aux-action", apply_aux_action, "start-paused, pause or resume"},
    {"aux-sample-size", apply_aux_sample_size, "a number of bytes, such as 8192"},
    {"aux-output", apply_aux_output, "on or off"},

    {"branch_type", NULL, "Trace the branches, or use --call-graph lbr"},
    {"driver-config", NULL, "Name a CoreSight sink as @SINK"},
    {"inherit", NULL, "Leave it out: child tasks are followed by default"},
    {"max-stack", NULL, "Use --call-graph fp,DEPTH"},
    {"metric-id", NULL, "Use perf stat for metrics"},
    {"no-inherit", NULL, "Use --per-thread or -t, which do not follow new tasks"},
    {"no-overwrite", NULL, "Leave it out: --overwrite applies to all events or to none"},
    {"nr", NULL, "Limit the recording with --max-size or --duration"},
    {"overwrite", NULL, "Use --overwrite, which applies to all events"},
    {"percore", NULL, "Use perf stat to count by core"},
    {"stack-size", NULL, "Use call-graph=fp, or perf record for DWARF call graphs"},
    {"time", NULL, "Use -T or --timestamp=off, which apply to all events"},
};

static const struct builtin_term *find_term(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(builtin_terms); i++) {
        if (text_same_name(name, builtin_terms[i].name))
            return &builtin_terms[i];
    }
    return NULL;
}

bool builtin_term_exists(const char *name)
{
    unsigned word;

    return find_term(name) || format_word_find(name, &word);
}

void builtin_term_apply(struct event_config *config, const struct setting *setting,
                        struct problems *problems)
{
    const struct builtin_term *term = find_term(setting->name);
    unsigned word;

    if (term && !term->apply)
        problem_error(problems, setting->location, setting->name,
                      "auxcap does not support perf's term %s. %s", term->name, term->text);
    else if (term && !term->apply(config, setting))
        problem_error(problems, setting->location, setting->name, "%s needs %s, not \"%s\"",
                      term->name, term->text, setting->value ?: "");
    if (!format_word_find(setting->name, &word))
        return;
    if (number_parse(setting->value ?: "", &config->words[word]))
        config->word_locations[word] = setting->location;
    else
        problem_error(problems, setting->location, setting->name,
                      "%s needs a number of at most 64 bits, such as 0x2401", setting->name);
}

void builtin_terms_offer_names(struct suggestion *suggestion)
{
    for (size_t i = 0; i < COUNT_OF(builtin_terms); i++) {
        if (builtin_terms[i].apply)
            suggestion_offer(suggestion, builtin_terms[i].name);
    }
}
