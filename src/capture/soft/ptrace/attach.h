/* Loads the runtime into the running processes that --pid or -t names. */
#pragma once

#include "src/capture/soft/task.h"

/* Reports what would keep auxcap from tracing a process, without touching the process. */
bool attach_check_targets(const struct tracer *tracer);

/* Returns false after an error. A process that has not got the runtime runs on as before. */
bool attach_to_targets(struct tracer *tracer);
