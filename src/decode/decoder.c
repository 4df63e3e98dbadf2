#include "src/decode/decoder.h"

#include "pmu/base/text.h"

extern const struct decoder intel_pt_decoder;

const struct decoder *const decoders[] = {&intel_pt_decoder, NULL};

const struct decoder *decoder_by_name(const char *name)
{
    for (const struct decoder *const *decoder = decoders; *decoder; decoder++) {
        if (same_name((*decoder)->name, name))
            return *decoder;
    }
    return NULL;
}

const struct decoder *decoder_by_type(uint32_t auxtrace_type)
{
    for (const struct decoder *const *decoder = decoders; *decoder; decoder++) {
        if ((*decoder)->auxtrace_type == auxtrace_type)
            return *decoder;
    }
    return NULL;
}
