/*
 * Usage: flow_walk FILE. Follows a recording's branches without call stacks, and counts
 * instructions.
 */
#include "src/flow/flow.h"
#include "src/flow/merge.h"

#include <inttypes.h>

static size_t take(void *instructions, size_t stream, const struct flow_event *events, size_t count)
{
    (void)stream;
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)instructions += events[i].instructions;
    return count;
}

static void end_stream(void *context, size_t stream)
{
    (void)context, (void)stream;
}

static bool wants_more(void *context)
{
    (void)context;
    return true;
}

int main(int argc, char **argv)
{
    struct problems problems = {0};
    struct recording recording;
    struct flow flow;
    uint64_t instructions = 0;

    if (argc != 2 ||
        !recording_open(&recording, argv[1], &(struct reading_options){.with_sideband = true},
                        &problems) ||
        !flow_open(&flow, &recording, binaries_create(&recording, (struct binary_places){0}),
                   &problems))
        return 1;

    AUTO_FREE bool *is_skipped = xcalloc(flow.streams.count + 1, sizeof *is_skipped);
    merge_run(&(struct merge_job){.source = &flow.source,
                                  .format = flow.format,
                                  .streams = flow.streams,
                                  .is_skipped = is_skipped,
                                  .caches = flow.caches,
                                  .threads = 1,
                                  .consumer = {&instructions, take, end_stream, wants_more}});
    printf("%" PRIu64 "\n", instructions);
    return 0;
}
