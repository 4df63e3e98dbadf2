#include "pmu/family.h"

#include "pmu/base/text.h"

#include <fnmatch.h>

extern const struct family intel_pt_family;

const struct family *const families[] = {&intel_pt_family, NULL};

static const char *const foreign_sources[] = {"intel_bts",  "arm_spe*", "cs_etm",  "hisi_ptt*",
                                              "hisi_pmcu*", "soft_pt",  "cpum_sf", "vpa_dtl"};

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
        if (fnmatch(foreign_sources[i], name, FNM_CASEFOLD) == 0)
            return true;
    }
    return family_of(name) != NULL;
}

bool same_trace_family(const char *left, const char *right)
{
    return same_name(left, right) || (family_of(left) && family_of(left) == family_of(right));
}
