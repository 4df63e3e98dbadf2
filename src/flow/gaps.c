/* The causes of gaps. */
#include "src/flow/gaps.h"

#include "pmu/base/text.h"

#include <inttypes.h>

static const struct {
    const char *name, *text, *remedy;
} causes[GAP_CAUSE_COUNT] = {
    [GAP_NO_CODE] = {"no_code", "the code is not available",
                     "Give the directory that holds the file with --symfs"},
    [GAP_NO_MAPPING] = {"no_mapping", "no MMAP record covers these addresses",
                        "The program may have jumped to an invalid address. If records were lost, "
                        "record again with a larger data buffer (-m)"},
    [GAP_AMBIGUOUS] = {"ambiguous", "the trace does not tell which program was mapped there",
                       "Record with timestamps, or with --per-thread"},
    [GAP_MISMATCH] = {"mismatch", "the trace does not fit the code",
                      "The code changed while it ran, or the trace is damaged"},
    [GAP_BAD_PACKET] = {"bad_packet", "the trace has bytes that are no packet",
                        "\"auxcap dump\" shows these bytes"},
    [GAP_OVERFLOW] = {"overflow", "the CPU dropped packets",
                      "Trace less, with an address filter or with fewer timing packets"},
    [GAP_LOST] = {"lost", "the AUX buffer was full",
                  "Record again with a larger AUX buffer (-m ,SIZE)"},
    [GAP_NOT_TRACED] = {"not_traced", "the next snapshot or sample starts here",
                        "Nothing is missing from the snapshots or samples themselves"},
};

const char *gap_cause_name(enum gap_cause cause)
{
    return causes[cause].name;
}

const char *gap_cause_text(enum gap_cause cause)
{
    return causes[cause].text;
}

void gap_counts_add(struct gap_counts *counts, const struct flow_event *gap)
{
    const struct gap_key key = {gap->target ? gap->target->function->binary : NULL, gap->cause};

    if (gap->cause == GAP_NOT_TRACED || (gap->flags & FLOW_SAME_GAP))
        return;

    struct gap_count *count = hashmap_get(&counts->causes, &key);
    if (!count->count++)
        count->first_address = gap->from;
    counts->errors++;
}

void gap_counts_free(struct gap_counts *counts)
{
    hashmap_free(&counts->causes);
}

char *binary_explain(struct binaries *binaries, const struct binary *binary)
{
    const struct binary_advice *advice = binary_state_advice(binaries_check(binaries, binary));

    return advice->problem ? xasprintf("%s %s. %s", binary->path, advice->problem, advice->remedy)
                           : NULL;
}

char *gap_count_describe(const struct gap_count *gap, struct binaries *binaries)
{
    const struct binary *binary = gap->key.binary;
    AUTO_FREE char *reason = binary && gap->key.cause == GAP_NO_CODE &&
                                     binaries_check(binaries, binary) > BINARY_UNVERIFIED
                                 ? binary_explain(binaries, binary)
                                 : NULL;
    char *text = xasprintf("%" PRIu64 " gap%s", gap->count, text_plural(gap->count));

    if (binary && !reason)
        text_append(&text, " in %s", binary->path);
    if (gap->first_address && !reason)
        text_append(&text, "%s at 0x%" PRIx64, gap->count > 1 ? ", the first" : "",
                    gap->first_address);
    if (reason)
        text_append(&text, ": %s", reason);
    else
        text_append(&text, ": %s. %s", causes[gap->key.cause].text, causes[gap->key.cause].remedy);
    return text;
}
