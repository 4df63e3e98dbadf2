/* A name and a value as the user wrote them, in a profile or on the command line. */
#pragma once

#include "pmu/base/problems.h"

struct setting {
    char *name;
    char *value; /* NULL for a bare name, which turns a flag on */
    struct source_location location;
};

typedef ARRAY_OF(struct setting) setting_list;

/* Appends a setting with copies of `name` and `value`. */
void setting_add(setting_list *settings, const char *name, const char *value,
                 struct source_location location);

/* Adds each of "name=value,name,...". */
void setting_add_terms(setting_list *settings, const char *terms, struct source_location location);

/* Adds copies of `overrides`, which replace any setting of the same name. */
void setting_override(setting_list *settings, const setting_list *overrides);

/* The last setting with that name, or NULL. */
const struct setting *setting_find(const setting_list *settings, const char *name);

/* Reports each name that is given two different values. */
void setting_check_repeats(const setting_list *settings, struct problems *problems);

void setting_remove(setting_list *settings, const char *name);
void setting_list_free(setting_list *settings);
