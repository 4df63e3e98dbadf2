/*
 * Maps CoreSight trace IDs to CPUs. Different sinks can reuse an ID, so each queue has its own map.
 */
#pragma once

#include "src/decode/cs_etm/metadata.h"
#include "src/decode/fragments.h"

enum { TRACE_ID_LIMIT = 128, LAST_SOURCE_ID = 0x6f };

struct trace_id_map {
    const struct etm_source *sources[TRACE_ID_LIMIT]; /* NULL for an ID that is not in use */
};

/* Fills one map for each queue of the layout. Returns NULL, or an error for the caller to free. */
char *trace_id_maps_build(struct trace_id_map *maps, const struct trace_layout *layout,
                          const etm_source_list *sources);
