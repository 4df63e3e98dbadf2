#include "pmu/family.h"

#include "pmu/base/text.h"

#include <fnmatch.h>

extern const struct family intel_pt_family, cs_etm_family, arm_spe_family, intel_bts_family,
    hisi_ptt_family, hisi_pmcu_family, soft_pt_family;

const struct family *const families[] = {
    &intel_pt_family, &cs_etm_family,    &arm_spe_family, &intel_bts_family,
    &hisi_ptt_family, &hisi_pmcu_family, &soft_pt_family, NULL};

static const char *const foreign_sources[] = {"cpum_sf", "vpa_dtl"};

const struct family *family_of(const char *name)
{
    for (const struct family *const *family = families; *family; family++) {
        if (same_name((*family)->name, name) ||
            fnmatch((*family)->pmu_pattern, name, FNM_CASEFOLD) == 0)
            return *family;
    }
    return NULL;
}

bool is_trace_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(foreign_sources); i++) {
        if (same_name(foreign_sources[i], name))
            return true;
    }
    return family_of(name) != NULL;
}
