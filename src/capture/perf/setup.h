/* Opens and closes the evlist of a plan. */
#pragma once

#include "src/capture/perf/evlist.h"

/* Only the sideband events start at once. Call setup_close_events() even after a failure. */
bool setup_open_events(struct evlist *evlist, const struct plan *plan, pid_t command,
                       struct problems *problems);
void setup_close_events(struct evlist *evlist, struct problems *problems);

/* Whether some events can be opened only once the command's code is in its memory. */
bool setup_needs_exec(const struct evlist *evlist);
bool setup_open_after_exec(struct evlist *evlist, struct problems *problems);
