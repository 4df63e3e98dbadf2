/*
 * The summary that ends a recording. The text goes to standard error, and JSON to standard output.
 */
#pragma once

#include "config/options.h"

/*
 * Reads the open descriptor. `parts` names all files of the recording, of which `path` is the last.
 * Returns whether the verdict is good, which needs --strict or JSON.
 */
bool final_summary_print(const char *path, int fd, const string_list *parts,
                         const struct record_options *options, bool as_json);
