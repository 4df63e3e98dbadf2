/* Reads the samples of the --snapshot-on probes, which have rings of their own. */
#pragma once

#include "src/capture/perf/evlist.h"
#include "src/capture/trigger.h"

void probe_hits_feed_trigger(const struct evlist *evlist, struct trigger *trigger);
