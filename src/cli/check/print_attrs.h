/* What -v shows, for `check` and `record`. */
#pragma once

#include "src/plan/plan.h"
#include "src/util/outbuf.h"

/* Prints the fields of each event's perf_event_attr that are not 0. */
void print_attrs(const struct plan *plan, struct outbuf *out);
