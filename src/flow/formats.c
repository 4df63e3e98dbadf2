/* The table of formats. */
#include "src/flow/formats.h"

#include "pmu/base/text.h"

const struct flow_format *flow_format_of(const struct recording *recording)
{
    static const struct flow_format *const formats[] = {&intel_pt_flow, &intel_bts_flow,
                                                        &cs_etm_flow};

    for (size_t i = 0; recording->decoder && i < COUNT_OF(formats); i++) {
        if (streq(formats[i]->name, recording->decoder->name))
            return formats[i];
    }
    return NULL;
}
