/* The trace formats that tell the flow of control. */
#pragma once

#include "src/flow/stream.h"

extern const struct flow_format intel_pt_flow, intel_bts_flow, cs_etm_flow;

/* NULL if the recording has no trace, or its trace tells no flow. */
const struct flow_format *flow_format_of(const struct recording *recording);
