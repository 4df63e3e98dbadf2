/* Characters that cannot be seen, and that get into a file through copy and paste. */
#pragma once

#include "pmu/base/problems.h"

/*
 * Returns false, after an error that names the character, if the line has one outside quotes. A
 * character in the middle of a value gets only a warning.
 */
bool invisible_check_line(const char *line, struct source_location location,
                          struct problems *problems);
