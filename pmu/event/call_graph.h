/* How a sample gets its call chain: the value of --call-graph and of the term call-graph. */
#pragma once

#include "pmu/base/problems.h"

#define CALL_GRAPH_VALUES "fp, fp,DEPTH, lbr or no (for dwarf, use perf record)"

enum call_graph_mode {
    CALL_GRAPH_NONE,
    CALL_GRAPH_FP,  /* the kernel follows the frame pointers */
    CALL_GRAPH_LBR, /* the CPU's last branch records hold the call stack of user space */
};

struct call_graph {
    enum call_graph_mode mode;
    uint16_t max_stack; /* 0 for kernel.perf_event_max_stack */
    struct source_location location;
};

/* Returns false, and leaves `call_graph` unchanged, unless the text is in CALL_GRAPH_VALUES. */
bool call_graph_parse(const char *text, struct source_location location,
                      struct call_graph *call_graph);
