/* The names and encodings of the kernel's software, hardware and cache events. */
#include "pmu/event/generic_events.h"

#include "pmu/base/number.h"
#include "pmu/base/perf_abi.h"
#include "pmu/base/text.h"

#define HARDWARE(id)                           \
    {                                          \
        PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id \
    }
#define SOFTWARE(id)                           \
    {                                          \
        PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id \
    }

static const struct {
    const char *name;
    struct generic_event event;
} named_events[] = {
    {"cycles", HARDWARE(CPU_CYCLES)},
    {"cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", HARDWARE(INSTRUCTIONS)},
    {"cache-references", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", HARDWARE(CACHE_MISSES)},
    {"branches", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", SOFTWARE(CPU_CLOCK)},
    {"task-clock", SOFTWARE(TASK_CLOCK)},
    {"page-faults", SOFTWARE(PAGE_FAULTS)},
    {"faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", SOFTWARE(CONTEXT_SWITCHES)},
    {"cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", SOFTWARE(EMULATION_FAULTS)},
    {"dummy", SOFTWARE(DUMMY)},
};

static const char *const caches[PERF_COUNT_HW_CACHE_MAX] = {
    [PERF_COUNT_HW_CACHE_L1D] = "L1-dcache", [PERF_COUNT_HW_CACHE_L1I] = "L1-icache",
    [PERF_COUNT_HW_CACHE_LL] = "LLC",        [PERF_COUNT_HW_CACHE_DTLB] = "dTLB",
    [PERF_COUNT_HW_CACHE_ITLB] = "iTLB",     [PERF_COUNT_HW_CACHE_BPU] = "branch",
    [PERF_COUNT_HW_CACHE_NODE] = "node",
};

/* Indexed by operation, then by result: access or miss. */
static const char *const cache_uses[PERF_COUNT_HW_CACHE_OP_MAX][PERF_COUNT_HW_CACHE_RESULT_MAX] = {
    [PERF_COUNT_HW_CACHE_OP_READ] = {"loads", "load-misses"},
    [PERF_COUNT_HW_CACHE_OP_WRITE] = {"stores", "store-misses"},
    [PERF_COUNT_HW_CACHE_OP_PREFETCH] = {"prefetches", "prefetch-misses"},
};

enum {
    RESULTS = PERF_COUNT_HW_CACHE_RESULT_MAX,
    USES_PER_CACHE = PERF_COUNT_HW_CACHE_OP_MAX * RESULTS,
    EVENT_COUNT = COUNT_OF(named_events) + COUNT_OF(caches) * USES_PER_CACHE,
};

/* Gives the event with this index, and its name for the caller to free. */
static char *event_at(size_t index, struct generic_event *event)
{
    if (index < COUNT_OF(named_events)) {
        *event = named_events[index].event;
        return xstrdup(named_events[index].name);
    }
    index -= COUNT_OF(named_events);

    const size_t cache = index / USES_PER_CACHE;
    const size_t operation = index % USES_PER_CACHE / RESULTS;
    const size_t result = index % RESULTS;
    *event = (struct generic_event){PERF_TYPE_HW_CACHE, cache | operation << 8 | result << 16};
    return xasprintf("%s-%s", caches[cache], cache_uses[operation][result]);
}

bool generic_event_find(const char *name, struct generic_event *event)
{
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        AUTO_FREE char *known = event_at(i, event);

        if (text_same_name(known, name))
            return true;
    }
    event->type = PERF_TYPE_RAW;
    return name[0] == 'r' && number_parse_hex(name + 1, &event->config);
}

string_list generic_event_names(bool with_hardware)
{
    string_list names = {0};

    for (size_t i = 0; i < EVENT_COUNT; i++) {
        struct generic_event event;
        AUTO_FREE char *name = event_at(i, &event);

        if (with_hardware || event.type == PERF_TYPE_SOFTWARE)
            *array_push(&names) = xstrdup(name);
    }
    return names;
}
