/* The table of trace families, and lookup by name. */
#include "pmu/family.h"

#include "pmu/base/text.h"

#include <fnmatch.h>

extern const struct family intel_pt_family, cs_etm_family, arm_spe_family, intel_bts_family,
    hisi_ptt_family, hisi_pmcu_family, soft_pt_family;

const struct family *const families[] = {
    &intel_pt_family, &cs_etm_family,    &arm_spe_family, &intel_bts_family,
    &hisi_ptt_family, &hisi_pmcu_family, &soft_pt_family, NULL};

/* PMUs that have an AUX area, but no family. */
static const char *const unsupported_trace_pmus[] = {"cpum_sf", "vpa_dtl"};

const struct family *family_of(const char *name)
{
    for (const struct family *const *family = families; *family; family++) {
        if (text_same_name((*family)->name, name) ||
            fnmatch((*family)->pmu_pattern, name, FNM_CASEFOLD) == 0)
            return *family;
    }
    return NULL;
}

bool family_is_trace_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(unsupported_trace_pmus); i++) {
        if (text_same_name(unsupported_trace_pmus[i], name))
            return true;
    }
    return family_of(name) != NULL;
}
