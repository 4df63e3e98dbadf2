/* The files of an OpenCSD snapshot, which is what trc_pkt_lister reads. */
#pragma once

#include "src/decode/cs_etm/trace_ids.h"

/* `maps` are by queue. */
void snapshot_describe(const source_list *sources, const struct id_map *maps,
                       const extract_list *extracts, struct tool_setup *setup);
