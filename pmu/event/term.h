/*
 * The values that a term accepts on one machine. `list` shows this domain and the validator
 * enforces it, so the two cannot disagree.
 */
#pragma once

#include "pmu/base/suggest.h"
#include "pmu/event/event_config.h"

/* Between the items of a list. In an event string, a comma would end the term. */
#define LIST_SEPARATORS ", \t+|"

struct named_value {
    char *name;
    uint64_t value;
    bool combines;        /* the value may be ORed with other such values in a list */
    const char *excluded; /* why the value is not valid here; usually NULL */
};

struct term_domain {
    uint64_t min;
    uint64_t max;
    uint64_t choices;        /* if not 0, only the values whose bits are set here are valid */
    uint64_t forbidden_bits; /* no valid value has any of these */
    ARRAY_OF(struct named_value) names;
    bool names_only; /* a number is valid only if it could have been written with names */
    char *lack;      /* what the term needs and the machine lacks, if it must stay 0 */
    char *unchecked; /* the caps file that is needed to check the term, if it is unreadable */
};

/* A row of a family's term table. */
struct term_rule {
    const char *name;
    const char *alias; /* for a term whose values are names that only sysfs has */
    const char *meaning;
    const char *cap;      /* a flag in caps/, without which only 0 is valid */
    const char *feature;  /* what that flag stands for */
    const char *mask_cap; /* a mask in caps/: bit N allows the value N */
    bool zero_is_exempt;  /* 0 is valid whatever the mask says */
    bool takes_list;
    bool needs_perfmon;
    bool outside_attr; /* the term has no format file, and is kept in event_config.extras */

    /* Restricts the valid values further, or gives them names. */
    void (*narrow)(const struct event_config *config, struct term_domain *domain);

    /* Works out a name's value where sysfs does not list the names. */
    bool (*guess)(const char *name, uint64_t *value);

    /* Describes what a value means, such as "4 KiB". The caller frees the result. */
    char *(*explain)(uint64_t value);
};

/* Finds a rule by name or alias. Returns NULL if `family` is NULL or has no such term. */
const struct term_rule *term_rule_find(const struct family *family, const char *name);

void term_offer_names(const struct family *family, struct suggestion *suggestion);

/* The format that a name or an alias stands for, or NULL. */
const struct format *term_format(const struct event_config *config, const char *name);

struct term_domain term_domain_of(const struct event_config *config, const struct format *format);
void term_domain_free(struct term_domain *domain);

/* Helpers for a rule's narrow(). */
void term_domain_name(struct term_domain *domain, const char *name, uint64_t value, bool combines);
void term_domain_lack(struct term_domain *domain, const char *format, ...) PRINTF_LIKE(2);
void term_domain_unchecked(struct term_domain *domain, const char *path);

bool term_domain_has(const struct term_domain *domain, uint64_t value);
const struct named_value *term_domain_find(const struct term_domain *domain, uint64_t value);

/* Both use the term's current value in the config. The caller frees the name, which may be NULL. */
bool term_is_valid(const struct event_config *config, const char *term);
char *term_value_name(const struct event_config *config, const char *term);

/* Such as "0-5", "0,3,6,9" or "tmc_etf0, tmc_etr0". The caller frees it. */
char *term_domain_text(const struct term_domain *domain);

enum term_parse {
    TERM_PARSED,
    TERM_UNREADABLE,
    TERM_DOES_NOT_COMBINE, /* a list has an item that must stand alone */
};

/* Reads a number, a boolean, "min", "max" or names. It does not check that the value is valid. */
enum term_parse term_value_parse(const struct term_domain *domain, const char *text,
                                 uint64_t *value);
