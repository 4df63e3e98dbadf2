/* Encodes and lists CPU events through libpfm4. */
#include "pmu/event/libpfm.h"

#include "pmu/base/lazy_library.h"
#include "pmu/base/text.h"

/* This header must come first, or libpfm4 uses its own, older copy. */
#include <linux/perf_event.h>

#include <perfmon/pfmlib_perf_event.h>

#define FUNCTIONS(X)             \
    X(pfm_get_event_attr_info)   \
    X(pfm_get_event_info)        \
    X(pfm_get_event_next)        \
    X(pfm_get_os_event_encoding) \
    X(pfm_get_pmu_info)          \
    X(pfm_initialize)            \
    X(pfm_strerror)              \
    X(pfm_terminate)

DEFINE_LIBRARY(FUNCTIONS)

#define LIBRARY_FILE "libpfm.so.4"

enum libpfm_result libpfm_encode(const char *name, struct libpfm_event *event, const char **reason)
{
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t request = {.attr = &attr, .size = sizeof request};

    if (!load_library(LIBRARY_FILE)) {
        *reason = "Install that library";
        return LIBPFM_ABSENT;
    }

    /* libpfm4 is initialized on first use, because that can take 30 ms. */
    int status = library.pfm_initialize();
    if (status == PFM_SUCCESS) {
        status = library.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
                                                   &request);
        library.pfm_terminate();
    }
    *event = (struct libpfm_event){attr.type,    attr.config,       attr.config1,
                                   attr.config2, attr.exclude_user, attr.exclude_kernel};
    *reason = library.pfm_strerror(status);
    if (status == PFM_SUCCESS)
        return LIBPFM_FOUND;
    return status == PFM_ERR_NOTFOUND || status == PFM_ERR_NOTSUPP ? LIBPFM_UNKNOWN_NAME
                                                                   : LIBPFM_BAD_ATTRIBUTES;
}

static void visit_event(int index, const char *typed, libpfm_visitor *visit, void *context)
{
    const size_t length = strcspn(typed, ":.");
    pfm_event_info_t event = {.size = sizeof event};

    if (library.pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    if (!typed[length]) {
        visit(context, event.name, event.desc);
        return;
    }
    for (int i = 0; i < event.nattrs && strncasecmp(event.name, typed, length) == 0; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};

        if (library.pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;

        AUTO_FREE char *name = xasprintf("%s%c%s", event.name, typed[length], mask.name);
        visit(context, name, mask.desc);
    }
}

void libpfm_list(const char *typed, libpfm_visitor *visit, void *context)
{
    if (!load_library(LIBRARY_FILE) || library.pfm_initialize() != PFM_SUCCESS)
        return;
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};

        if (library.pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = pmu.first_event; index != -1; index = library.pfm_get_event_next(index))
            visit_event(index, typed, visit, context);
    }
    library.pfm_terminate();
}
