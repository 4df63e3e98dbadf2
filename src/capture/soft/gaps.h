/* What soft_pt knows to be missing from the trace. */
#pragma once

#include "src/capture/soft/runtime/abi.h"
#include "src/capture/soft/tracer.h"

/* A clause about the process, such as "it uses the GS segment". */
const char *gaps_obstacle_text(enum obstacle obstacle);

/* `part` goes before the name of the task, as "a child of" does. */
void gaps_add_obstacle(struct tracer *tracer, pid_t tid, const char *part, enum obstacle obstacle);
void gaps_add_changing_code(struct tracer *tracer, pid_t pid);
