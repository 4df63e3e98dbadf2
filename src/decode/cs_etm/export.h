/* Describes extracted CoreSight trace as an OpenCSD snapshot, which trc_pkt_lister reads. */
#pragma once

#include "src/decode/cs_etm/trace_ids.h"

/* `maps` is indexed by queue. */
void etm_export_snapshot(const etm_source_list *sources, const struct trace_id_map *maps,
                         const raw_file_list *raw_files, struct tool_setup *setup);
