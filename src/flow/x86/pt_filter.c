/* Parses a filter string such as "filter 0x1130/0x40@/bin/ls,tracestop 0x2000/0x8@/bin/ls". */
#include "src/flow/x86/pt_filter.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/decode/intel_pt/pt.h"

#include <sys/param.h>

enum { RANGE_LIMIT = 16 }; /* no CPU has more than 4 */

static void add_range(pt_filter *filter, char *text)
{
    char *rest;
    const char *kind = strtok_r(text, " ", &rest);
    const char *start = strtok_r(NULL, " /", &rest);
    const char *size = strtok_r(NULL, " @", &rest);
    struct pt_filter_range range;

    if (size && streq(kind, "filter") && number_parse(start, &range.start) &&
        number_parse(size, &range.size)) {
        const char *path = strtok_r(NULL, " @", &rest);

        range.path = path ? xstrdup(path) : NULL;
        *array_push(filter) = range;
    }
}

pt_filter pt_filter_read(const struct trace_info *info)
{
    const size_t first = PT_INFO_FILTER_STR_LEN + 1;
    pt_filter filter = {0};

    if (info->words.count <= first)
        return filter;

    AUTO_FREE char *text = xstrndup((const char *)&info->words.items[first],
                                    (size_t)MIN(trace_info_word(info, PT_INFO_FILTER_STR_LEN),
                                                (info->words.count - first) * sizeof(uint64_t)));
    char *rest;
    for (char *part = strtok_r(text, ",", &rest); part && filter.count < RANGE_LIMIT;
         part = strtok_r(NULL, ",", &rest))
        add_range(&filter, part);
    return filter;
}

void pt_filter_free(pt_filter *filter)
{
    array_each (range, filter)
        free(range->path);
    free(filter->items);
}

bool pt_filter_covers(const pt_filter *filter, const struct binary *binary, uint64_t offset)
{
    array_each (range, filter) {
        if (offset - range->start < range->size &&
            (range->path ? streq(range->path, binary->path) : binary->kind == BINARY_KERNEL))
            return true;
    }
    return false;
}
