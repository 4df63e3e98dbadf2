#include "pmu/libpfm.h"

/* libpfm4 has its own, older copy of this header, which it leaves out only if this comes first. */
#include <linux/perf_event.h>

#include <perfmon/pfmlib_perf_event.h>

enum libpfm_result libpfm_encode(const char *name, struct libpfm_event *event, const char **reason)
{
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t request = {.attr = &attr, .size = sizeof request};

    /* Not done at start-up: it can take 30 ms, and most runs never get here. */
    int status = pfm_initialize();
    if (status == PFM_SUCCESS) {
        status = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
        pfm_terminate();
    }
    *event = (struct libpfm_event){attr.type, attr.config, attr.config1, attr.config2};
    *reason = pfm_strerror(status);
    if (status == PFM_SUCCESS)
        return LIBPFM_FOUND;
    return status == PFM_ERR_NOTFOUND || status == PFM_ERR_NOTSUPP ? LIBPFM_UNKNOWN_NAME
                                                                   : LIBPFM_BAD_ATTRIBUTES;
}
