/* An INI file as sections of settings, each with its line. */
#pragma once

#include "pmu/base/setting.h"

struct ini_section {
    char *name;
    struct source_location location;
    setting_list settings;
};

typedef ARRAY_OF(struct ini_section) ini_section_list;

/*
 * Parses `text`, which it modifies. Sections of one name are merged, and empty ones are kept. A bad
 * line is reported and skipped. The source locations borrow `path`.
 */
ini_section_list ini_file_parse(char *text, const char *path, struct problems *problems);
void ini_section_list_free(ini_section_list *sections);
