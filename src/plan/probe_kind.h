/* Chooses between hardware breakpoints and probes in tracefs. */
#pragma once

#include "src/plan/planner.h"

/* One instruction at which a probe fires. */
struct probe_site {
    struct probe probe;
    struct source_location location;
    const char *key;
};

typedef ARRAY_OF(struct probe_site) probe_site_list;

/* One choice holds for all the sites. Reports an error if the user can have neither kind. */
bool probe_kind_is_breakpoint(const struct planner *planner, const probe_site_list *sites);
