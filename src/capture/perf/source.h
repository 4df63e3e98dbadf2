/* The source that records through perf_event_open(2) and the kernel's ring buffers. */
#pragma once

#include "src/capture/source.h"

extern const struct source perf_source;
