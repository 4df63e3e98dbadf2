/* What the control flow needs from a CoreSight session, the result of fragment_decoder.open(). */
#pragma once

#include "src/decode/cs_etm/trace_ids.h"

const etm_source_list *cs_etm_session_sources(const void *session);
const struct trace_id_map *cs_etm_session_map(const void *session, size_t queue);
