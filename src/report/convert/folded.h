/* Folded stacks, the input of flame graph tools: a line "outer;inner weight" for each call path. */
#pragma once

#include "src/report/flow/profile.h"
#include "src/util/outbuf.h"

/* The profile must be sorted, and have its tree. */
void folded_write(const struct profile *profile, bool by_time, struct outbuf *out);
