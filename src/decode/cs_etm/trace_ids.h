/* Which CPU a trace ID stands for. Sinks can reuse IDs, so every queue has a map of its own. */
#pragma once

#include "src/decode/cs_etm/metadata.h"
#include "src/decode/fragments.h"

enum { TRACE_ID_LIMIT = 128 };

struct id_map {
    const struct source *sources[TRACE_ID_LIMIT]; /* NULL for an ID that is not in use */
};

/* Fills a map for each of the layout's queues. False, with problems, if the IDs conflict. */
bool id_maps_build(struct id_map *maps, const struct trace_layout *layout,
                   const source_list *sources, const char *file, struct problems *problems);
