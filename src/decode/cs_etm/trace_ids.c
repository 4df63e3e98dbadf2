#include "src/decode/cs_etm/trace_ids.h"

#include "pmu/base/number.h"

#include <inttypes.h>

#define ANY_SINK UINT64_MAX

enum { LAST_SOURCE_ID = 0x6f };

/* A CPU's use of an ID. Without sinks, as in HW_ID version 0 and the metadata, IDs are global. */
struct claim {
    const struct source *source;
    uint8_t id;
    uint64_t sink;
    bool only_raw; /* its CPU has a buffer without frames */
};

struct mapping {
    const struct trace_layout *layout;
    ARRAY_OF(struct claim) claims;
    bool per_thread;
    const char *file;
    struct problems *problems;
};

static struct claim *claim_of_cpu(const struct mapping *mapping, int32_t cpu)
{
    array_each (claim, &mapping->claims) {
        if (claim->source->cpu == cpu)
            return claim;
    }
    return NULL;
}

static bool add_announced(struct mapping *mapping, const source_list *sources,
                          const struct announced_id *announced)
{
    const struct claim claim = {
        source_of_cpu(sources, announced->cpu), (uint8_t)bits(announced->value, 6, 0),
        bits(announced->value, 59, 56) ? bits(announced->value, 39, 8) : ANY_SINK, false};
    const struct claim *earlier = claim_of_cpu(mapping, announced->cpu);

    if (bits(announced->value, 63, 60))
        return fail(mapping->problems, mapping->file,
                    "its AUX_OUTPUT_HW_ID records have version %" PRIu64
                    ". They need a newer auxcap",
                    bits(announced->value, 63, 60));
    if (!claim.source)
        return fail(mapping->problems, mapping->file,
                    "trace ID %#x is announced for CPU %" PRId32
                    ", whose tracer the file does not describe. Record it again",
                    claim.id, announced->cpu);
    if (!earlier)
        *array_push(&mapping->claims) = claim;
    else if (earlier->id != claim.id)
        return fail(mapping->problems, mapping->file,
                    "CPU %" PRId32 " has both trace ID %#x and trace ID %#x. Record it again",
                    announced->cpu, earlier->id, claim.id);
    else if (earlier->sink != claim.sink && !mapping->per_thread)
        return fail(mapping->problems, mapping->file,
                    "CPU %" PRId32 " has trace ID %#x in two different sinks. Record it again",
                    announced->cpu, claim.id);
    return true;
}

/* One HW_ID record is enough to show that the IDs in the metadata were only a guess. */
static bool collect_claims(struct mapping *mapping, const source_list *sources)
{
    array_each (announced, &mapping->layout->ids) {
        if (!add_announced(mapping, sources, announced))
            return false;
    }
    array_each (source, sources) {
        if (!mapping->layout->ids.count)
            *array_push(&mapping->claims) =
                (struct claim){source, source->trace_id, ANY_SINK, false};
    }
    array_each (queue, &mapping->layout->queues) {
        struct claim *own = claim_of_cpu(mapping, queue->cpu);

        if (own)
            own->only_raw = queue->has_raw && !queue->has_frames;
    }
    return true;
}

/* Whether the queue can carry that CPU's trace. `own` is the claim of the queue's CPU, if any. */
static bool reaches(const struct claim *claim, const struct queue *queue, const struct claim *own)
{
    if (queue->cpu < 0 || claim == own)
        return true;
    if (!queue->has_frames)
        return false;
    if (own && own->sink != ANY_SINK)
        return claim->sink == own->sink;
    return !claim->only_raw;
}

static bool fill_map(const struct mapping *mapping, const struct queue *queue, struct id_map *map)
{
    const struct claim *own = claim_of_cpu(mapping, queue->cpu);

    array_each (claim, &mapping->claims) {
        const struct source *holder = map->sources[claim->id];

        if (!claim->id || claim->id > LAST_SOURCE_ID || !reaches(claim, queue, own))
            continue;
        if (holder)
            return fail(mapping->problems, mapping->file,
                        "trace ID %#x stands for both CPU %" PRId32 " and CPU %" PRId32
                        " in one buffer, so their trace cannot be told apart. Record it again%s",
                        claim->id, holder->cpu, claim->source->cpu,
                        queue->cpu < 0 ? ", per CPU" : "");
        map->sources[claim->id] = claim->source;
    }
    return true;
}

bool id_maps_build(struct id_map *maps, const struct trace_layout *layout,
                   const source_list *sources, const char *file, struct problems *problems)
{
    struct mapping mapping = {
        .layout = layout,
        .per_thread = layout->queues.count && layout->queues.items[0].cpu < 0,
        .file = file,
        .problems = problems,
    };
    bool sound = collect_claims(&mapping, sources);

    for (size_t i = 0; sound && i < layout->queues.count; i++)
        sound = fill_map(&mapping, &layout->queues.items[i], &maps[i]);
    free(mapping.claims.items);
    return sound;
}
