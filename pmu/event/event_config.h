/* The config words of one event, and where each value in them came from. */
#pragma once

#include "pmu/base/setting.h"
#include "pmu/event/call_graph.h"
#include "pmu/machine/pmu.h"

struct given_term {
    const struct format *format;
    struct source_location location;
    bool applied; /* false if the value was invalid */
};

/*
 * The bits of perf_event_attr.aux_action. AUX_START_PAUSED is for the trace event; AUX_PAUSE and
 * AUX_RESUME are for other events in its group.
 */
enum aux_action {
    AUX_NO_ACTION = 0,
    AUX_START_PAUSED = 1,
    AUX_PAUSE = 2,
    AUX_RESUME = 4,
};

struct event_config {
    const struct pmu *pmu; /* NULL for an event that is known by a generic name only */
    format_list formats;
    struct cpuset cpus; /* the CPUs on which the event is opened */
    bool cpus_known;
    struct source_location location; /* of the section or the option */
    uint64_t words[CONFIG_WORDS];
    struct source_location word_locations[CONFIG_WORDS]; /* of config=, config1=, ... */
    ARRAY_OF(struct given_term) given;

    /* From the terms that every event has. They are 0 or NULL unless given. */
    uint64_t period;
    uint64_t frequency;
    char *label;
    enum aux_action aux_action;
    uint32_t aux_sample_size;
    bool aux_output;
    bool rate_is_term;
    struct source_location rate_location;
    struct source_location aux_action_location;
    struct source_location aux_sample_location;
    struct source_location aux_output_location;
    struct call_graph call_graph;

    setting_list extras; /* terms that do not go into the attr */

    /* Results of the family's check(). */
    word_list list;
    uint64_t sample_type;
    uint64_t min_aux_size;
    bool needs_contiguous_aux; /* the driver needs the AUX ring in one physical block */
    bool exclude_guest;
};

void event_config_init(struct event_config *config, const struct pmu *pmu,
                       struct source_location location);
void event_config_free(struct event_config *config);

/* A term that the kernel does not know reads as 0 and cannot be set. */
uint64_t event_config_get(const struct event_config *config, const char *term);
void event_config_set(struct event_config *config, const char *term, uint64_t value);
uint64_t event_config_mask(const struct event_config *config, const char *term);

/* Whether the user set the term, by name or as part of a whole word. */
bool event_config_is_given(const struct event_config *config, const char *term);

/* Whether the user set the term by its name. */
bool event_config_is_named(const struct event_config *config, const char *term);

/* Whether the user gave the term an invalid value, which has already been reported. */
bool event_config_was_refused(const struct event_config *config, const char *term);

/* Where the user set the term; or else where the user named the event. */
struct source_location event_config_location(const struct event_config *config, const char *term);

/* The terms that are not 0, as "tsc=1,psb_period=3". The caller frees the result. */
char *event_config_text(const struct event_config *config);

#define term_error(config, problems, term, ...) \
    problem_error(problems, event_config_location(config, term), term, __VA_ARGS__)
#define term_warning(config, problems, term, ...) \
    problem_warning(problems, event_config_location(config, term), term, __VA_ARGS__)
