/* A machine file: its PMUs are loaded, and an event of each kind is planned on it. */
#include "config/event_string.h"
#include "tests/fuzz/fuzz.h"

static void plan_event(struct machine *machine, const char *text)
{
    struct problems problems = {0};
    struct request request = {0};

    request_add_event_string(&request, text, &problems);
    fuzz_plan(&request, machine);
    request_free(&request);
    problems_free(&problems);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const events[] = {
        "intel_pt/cyc,psb_period=max/u,cycles",           "intel_bts//,cpu/cache-misses/",
        "arm_spe/event_filter=l1d-refill,min_latency=9/", "cs_etm/@tmc_etr0,timestamp/",
        "hisi_ptt/filter=0000:01:00.1,type=posted/",      "hisi_pmcu/events=cpu_cycles/",
    };
    struct problems problems = {0};
    struct machine *machine = machine_open(fuzz_file(data, size), &problems);

    if (machine) {
        free(machine_pmus(machine).items);
        for (size_t i = 0; i < COUNT_OF(events); i++)
            plan_event(machine, events[i]);
    }
    machine_close(machine);
    problems_free(&problems);
    return 0;
}
