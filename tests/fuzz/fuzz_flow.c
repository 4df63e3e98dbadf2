/* Follows a fuzzed trace through a fuzzed binary. */
#include "tests/fuzz/fuzz.h"

#include "src/report/flow/call_trace.h"
#include "src/report/flow/report.h"

/* Each instruction must be charged to one function, and to one call path. */
static void check_profile(struct flow *flow, struct outbuf *out)
{
    struct profile profile = {.with_tree = true};
    const struct call_sink sink = profile_sink(&profile);
    uint64_t in_tree = 0;

    flow_run(flow, &(struct call_filter){.function = NULL}, &sink);
    profile_sort(&profile, flow->has_real_time);
    array_each (node, &profile.nodes)
        in_tree += node->key.parent == PROFILE_NO_NODE ? node->counts.total.instructions : 0;
    if (profile.sum.instructions != flow->totals.instructions ||
        in_tree != profile.sum.instructions)
        abort();
    report_text(&(struct report){.profile = &profile, .unit = "instructions", .rows = 5}, out);
    profile_free(&profile);
}

static void read_all_ways(struct flow *flow, struct outbuf *out)
{
    string_list warnings = {0};

    check_profile(flow, out);
    flow_list_warnings(flow, &warnings);
    call_trace_write(flow, &(struct call_filter){.from = 1000100, .to = 1000300},
                     &(struct call_trace_options){.last = 0}, out);
    call_trace_write(flow, &(struct call_filter){.function = "f3", .depth = 3},
                     &(struct call_trace_options){.branches = true, .last = 9, .json = true}, out);
    string_list_free(&warnings);
}

static void follow(struct recording *recording, struct binaries *binaries, struct outbuf *out)
{
    struct problems problems = {0};
    struct flow flow;

    if (flow_open(&flow, recording, binaries, &problems))
        read_all_ways(&flow, out);
    flow_close(&flow);
    problems_free(&problems);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_with_binary(data, size, follow);
    return 0;
}
