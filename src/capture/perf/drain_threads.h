/* Threads that each wait for a few channels, so that no ring waits for another's write. */
#pragma once

#include "src/capture/perf/drain.h"

struct drain_threads;

/* A thread writes to `alarm`, an eventfd, when the file has reached its limit or fails. */
struct drain_threads *drain_threads_start(struct drain *drain, int alarm,
                                          struct problems *problems);
void drain_threads_stop(struct drain_threads *threads);
