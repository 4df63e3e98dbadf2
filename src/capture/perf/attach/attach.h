/* Attaches to running processes and threads. */
#pragma once

#include "src/capture/perf/evlist.h"

/* Opens the events for each thread of the target, including the threads that appear meanwhile. */
bool attach_to_target(struct evlist *evlist, struct problems *problems);
