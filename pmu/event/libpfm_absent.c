/* Takes the place of libpfm.c in a build without libpfm4. */
#include "pmu/event/libpfm.h"

enum libpfm_result libpfm_encode(const char *name, struct libpfm_event *event, const char **reason)
{
    (void)name, (void)event;
    *reason = "Install that library with its headers, and build auxcap again";
    return LIBPFM_ABSENT;
}

void libpfm_list(const char *typed, libpfm_visitor *visit, void *context)
{
    (void)typed, (void)visit, (void)context;
}
