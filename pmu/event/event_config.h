/* The config words of one event, and where each value in them came from. */
#pragma once

#include "pmu/machine/pmu.h"
#include "pmu/base/setting.h"

struct given_term {
    const struct format *format;
    struct place place;
    bool applied; /* false if its value had a problem */
};

/* As the attr has them. The first goes on a trace, the others on an event that steers it. */
enum aux_action {
    AUX_NO_ACTION = 0,
    AUX_START_PAUSED = 1,
    AUX_PAUSE = 2,
    AUX_RESUME = 4,
};

struct event_config {
    const struct pmu *pmu; /* NULL for an event that is known by a generic name only */
    format_list formats;
    struct cpuset cpus; /* on which it is opened */
    bool cpus_known;
    struct place place; /* of the section or the option */
    uint64_t words[CONFIG_WORDS];
    struct place word_places[CONFIG_WORDS]; /* where a whole word was given, if it was */
    ARRAY_OF(struct given_term) given;

    /* From the terms that every event has. They are 0 or NULL unless given. */
    uint64_t period;
    uint64_t frequency;
    struct place rate_place;
    bool rate_is_term;
    char *label;
    enum aux_action aux_action;
    struct place aux_action_place;

    setting_list extras; /* terms that do not go into the attr */

    /* What the family's check() has made of it all. */
    word_list list;
    uint64_t sample_type;
    uint64_t min_aux_size;
};

void event_config_init(struct event_config *config, const struct pmu *pmu, struct place place);
void event_config_free(struct event_config *config);

/* A term that the kernel does not know reads as 0 and cannot be set. */
uint64_t event_config_get(const struct event_config *config, const char *term);
void event_config_set(struct event_config *config, const char *term, uint64_t value);
uint64_t event_config_mask(const struct event_config *config, const char *term);

/* Whether the user set the term, by name or as part of a whole word. */
bool event_config_is_given(const struct event_config *config, const char *term);

/* Whether the user tried to, with a value that has been reported. */
bool event_config_was_refused(const struct event_config *config, const char *term);

/* Where the user set the term; failing that, where the event was asked for. */
struct place event_config_place(const struct event_config *config, const char *term);

/* The terms that are not 0, as "tsc=1,psb_period=3". The caller frees the result. */
char *event_config_text(const struct event_config *config);

#define term_error(config, problems, term, ...) \
    problem_error(problems, event_config_place(config, term), term, __VA_ARGS__)
#define term_warning(config, problems, term, ...) \
    problem_warning(problems, event_config_place(config, term), term, __VA_ARGS__)
