/*
 * The values that a term accepts on one machine. `list` shows this domain and the validator
 * enforces it, so the two cannot disagree.
 */
#pragma once

#include "pmu/pmu.h"

/* A row of a family's term table. */
struct term_rule {
    const char *name;
    const char *meaning;
    const char *cap;      /* a flag in caps/, without which only 0 is valid */
    const char *feature;  /* what that flag stands for */
    const char *mask_cap; /* a mask in caps/: bit N allows the value N */
    bool zero_is_exempt;  /* 0 is valid whatever the mask says */

    /* The value in human terms, for the caller to free. */
    char *(*explain)(const struct pmu *pmu, uint64_t value);
};

struct term_domain {
    uint64_t min;
    uint64_t max;
    uint64_t choices; /* if not 0, only the values whose bits are set here are valid */
    char *lack;       /* what the term needs and the machine lacks, if it must stay 0 */
    char *unchecked;  /* the file that would have told, if it could not be read */
};

/* NULL if `family` is, or if it has no such term. */
const struct term_rule *term_rule_find(const struct family *family, const char *name);

struct term_domain term_domain_of(const struct pmu *pmu, const struct format *format);
void term_domain_free(struct term_domain *domain);

bool term_domain_has(const struct term_domain *domain, uint64_t value);

/* Such as "0-5" or "0,3,6,9". The caller frees it. */
char *term_domain_text(const struct term_domain *domain);

/* Reads a number, a boolean, "min" or "max". It does not check that the value is valid. */
bool term_value_parse(const struct term_domain *domain, const char *text, uint64_t *value);
