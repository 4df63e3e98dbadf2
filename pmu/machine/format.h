/* A format file: which bits of which config word a term occupies. */
#pragma once

#include "pmu/base/array.h"

enum { CONFIG_WORDS = 5 }; /* config to config4 */

struct format {
    char *name;
    char *spec;    /* as written, such as "config:0-7,32-35" */
    unsigned word; /* index of the config word */
    uint64_t mask; /* 0 if the spec was not understood */
};

typedef ARRAY_OF(struct format) format_list;

/* Sets `word` and `mask` from `spec`. */
bool format_parse(struct format *format);

uint64_t format_max(const struct format *format);
uint64_t format_get(const struct format *format, const uint64_t words[CONFIG_WORDS]);

/* Replaces the field. Bits of `value` above format_max() are dropped. */
void format_set(const struct format *format, uint64_t words[CONFIG_WORDS], uint64_t value);

const struct format *format_find(const format_list *formats, const char *name);
void format_list_free(format_list *formats);

const char *format_word_name(unsigned word);
bool format_word_find(const char *name, unsigned *word);
