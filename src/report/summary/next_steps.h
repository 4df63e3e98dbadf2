/* The commands that a summary suggests. Each works on the file, and can be pasted into a shell. */
#pragma once

#include "src/report/summary/summary.h"

/* There is at least one command. The most useful command comes first. */
string_list next_steps_list(const struct summary *summary);
