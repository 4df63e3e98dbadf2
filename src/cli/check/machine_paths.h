/* Which machines `check` is asked about: files, sysfs copies, and directories of those. */
#pragma once

#include "src/cli/cli.h"

struct machine_paths {
    string_list paths;
    bool is_fleet; /* the user named several machines, or a directory of machines */
};

/* Expands the values of --machine. The caller frees the paths. */
struct machine_paths machine_paths_from(const struct arguments *arguments);

/* For struct command: whether the word came from a shell pattern, as in "--machine *.txt". */
bool machine_paths_continue(const struct given_option *option, const char *word);
