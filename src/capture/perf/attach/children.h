/* Completes the events of the child processes that the target forks while auxcap attaches. */
#pragma once

#include "src/capture/perf/attach/inherit.h"

/*
 * `earlier` are the processes from before the first event was opened. Adds to `evlist->children`.
 */
void children_adopt(struct evlist *evlist, const struct inheritance *inheritance,
                    const pid_list *earlier);
