/* Waits for the requests of the traced threads, and for the ends of their processes. */
#pragma once

#include "src/capture/soft/tracer.h"

/* Serves requests for a few milliseconds, or sleeps until there may be work to do. */
void loop_run(struct tracer *tracer, int limit_ms);
