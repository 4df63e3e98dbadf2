/*
 * The drain threads. Each polls a few mmaps, so that no ring waits while another ring is written
 * out.
 */
#pragma once

#include "src/capture/perf/drain.h"

struct drain_threads;

/* A thread signals `alarm`, an eventfd, when the file reaches --max-size or a write fails. */
struct drain_threads *drain_threads_start(struct drain *drain, int alarm,
                                          struct problems *problems);
void drain_threads_stop(struct drain_threads *threads);
