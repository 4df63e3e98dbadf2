/* Parses perf's call graph modes. */
#include "pmu/event/call_graph.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

bool call_graph_parse(const char *text, struct source_location location,
                      struct call_graph *call_graph)
{
    static const char *const names[] = {
        [CALL_GRAPH_NONE] = "no", [CALL_GRAPH_FP] = "fp", [CALL_GRAPH_LBR] = "lbr"};
    uint64_t depth;

    if (number_parse(startswith(text, "fp,") ?: "", &depth) && depth <= UINT16_MAX) {
        *call_graph = (struct call_graph){CALL_GRAPH_FP, (uint16_t)depth, location};
        return true;
    }
    for (enum call_graph_mode mode = 0; mode < COUNT_OF(names); mode++) {
        if (text_same_name(text, names[mode])) {
            *call_graph = (struct call_graph){mode, 0, location};
            return true;
        }
    }
    return false;
}
