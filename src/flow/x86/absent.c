/* Stands in for this folder in a build without Zydis. */
#include "src/flow/formats.h"

static const char *why_unsupported(const struct recording *recording)
{
    (void)recording;
    return "this auxcap was built without Zydis, which decodes x86 code. Build auxcap with "
           "libzydis-dev, or read the file on another machine";
}

const struct flow_format intel_pt_flow = {.name = "intel_pt", .why_unsupported = why_unsupported};
const struct flow_format intel_bts_flow = {.name = "intel_bts", .why_unsupported = why_unsupported};
