/* Parses the value of --control. */
#include "config/control_spec.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <limits.h>

static bool is_descriptor(const char *text)
{
    uint64_t number;

    return number_parse(text, &number) && number <= INT_MAX;
}

bool control_spec_parse(const char *text, struct control_spec *spec)
{
    const char *paths = startswith(text, "fifo:");
    char *rest = xstrdup(paths ?: startswith(text, "fd:") ?: "");

    spec->are_paths = paths != NULL;
    spec->first = strsep(&rest, ",");
    spec->second = rest;
    if (paths)
        return *spec->first && (!rest || (*rest && !streq(rest, spec->first)));
    return is_descriptor(spec->first) && (!rest || is_descriptor(rest));
}

char *control_spec_check(const char *text)
{
    struct control_spec spec;
    const bool valid = control_spec_parse(text, &spec);

    free(spec.first);
    return valid ? NULL
                 : xasprintf("control needs fifo:CTL[,ACK] with two different FIFOs, or fd:N[,M], "
                             "not \"%s\"",
                             text);
}
