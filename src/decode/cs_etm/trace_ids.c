/* Builds the trace ID maps from the AUX_OUTPUT_HW_ID records, or else from AUXTRACE_INFO. */
#include "src/decode/cs_etm/trace_ids.h"

#include "pmu/base/number.h"

#include <inttypes.h>

#define ANY_SINK UINT64_MAX

/* A CPU's use of a trace ID. IDs are global in AUXTRACE_INFO and in version 0 of HW_ID records. */
struct claim {
    const struct etm_source *source;
    uint8_t id;
    uint64_t sink;
    bool only_raw; /* the CPU's buffer has no formatted frames */
};

struct map_builder {
    const struct trace_layout *layout;
    ARRAY_OF(struct claim) claims;
    bool per_thread;
};

static struct claim *claim_of_cpu(const struct map_builder *builder, int32_t cpu)
{
    array_each (claim, &builder->claims) {
        if (claim->source->cpu == cpu)
            return claim;
    }
    return NULL;
}

static char *add_hw_id(struct map_builder *builder, const etm_source_list *sources,
                       const struct hw_id_record *hw_id)
{
    const struct claim claim = {
        etm_source_of_cpu(sources, hw_id->cpu), (uint8_t)bits(hw_id->value, 6, 0),
        bits(hw_id->value, 59, 56) ? bits(hw_id->value, 39, 8) : ANY_SINK, false};
    const struct claim *earlier = claim_of_cpu(builder, hw_id->cpu);

    if (bits(hw_id->value, 63, 60))
        return xasprintf("its AUX_OUTPUT_HW_ID records have version %" PRIu64
                         ". They need a newer auxcap",
                         bits(hw_id->value, 63, 60));
    if (!claim.source)
        return xasprintf("trace ID %#x is announced for CPU %" PRId32
                         ", whose tracer the file does not describe. Record it again",
                         claim.id, hw_id->cpu);
    if (!earlier)
        *array_push(&builder->claims) = claim;
    else if (earlier->id != claim.id)
        return xasprintf("CPU %" PRId32 " has both trace ID %#x and trace ID %#x. Record it again",
                         hw_id->cpu, earlier->id, claim.id);
    else if (earlier->sink != claim.sink && !builder->per_thread)
        return xasprintf("CPU %" PRId32 " has trace ID %#x in two different sinks. Record it again",
                         hw_id->cpu, claim.id);
    return NULL;
}

/* If the file has any AUX_OUTPUT_HW_ID record, the IDs in AUXTRACE_INFO are placeholders. */
static char *collect_claims(struct map_builder *builder, const etm_source_list *sources)
{
    array_each (hw_id, &builder->layout->ids) {
        char *error = add_hw_id(builder, sources, hw_id);

        if (error)
            return error;
    }
    array_each (source, sources) {
        if (!builder->layout->ids.count)
            *array_push(&builder->claims) =
                (struct claim){source, source->trace_id, ANY_SINK, false};
    }
    array_each (queue, &builder->layout->queues) {
        struct claim *own = claim_of_cpu(builder, queue->cpu);

        if (own)
            own->only_raw = queue->has_raw && !queue->has_frames;
    }
    return NULL;
}

/*
 * Whether the queue can carry the trace of `claim`. `own` is the claim of the queue's CPU, or NULL.
 */
static bool reaches(const struct claim *claim, const struct trace_queue *queue,
                    const struct claim *own)
{
    if (claim == own || !queue->has_frames)
        return claim == own;
    if (queue->cpu < 0)
        return true;
    if (own && own->sink != ANY_SINK)
        return claim->sink == own->sink;
    return !claim->only_raw;
}

static char *fill_map(const struct map_builder *builder, const struct trace_queue *queue,
                      struct trace_id_map *map)
{
    const struct claim *own = claim_of_cpu(builder, queue->cpu);

    array_each (claim, &builder->claims) {
        const struct etm_source *holder = map->sources[claim->id];

        if (!claim->id || claim->id > LAST_SOURCE_ID || !reaches(claim, queue, own))
            continue;
        if (holder)
            return xasprintf(
                "trace ID %#x stands for both CPU %" PRId32 " and CPU %" PRId32
                " in one buffer, so their trace cannot be told apart. Record it again%s",
                claim->id, holder->cpu, claim->source->cpu, queue->cpu < 0 ? ", per CPU" : "");
        map->sources[claim->id] = claim->source;
    }
    return NULL;
}

char *trace_id_maps_build(struct trace_id_map *maps, const struct trace_layout *layout,
                          const etm_source_list *sources)
{
    struct map_builder builder = {
        .layout = layout,
        .per_thread = layout->queues.count && layout->queues.items[0].cpu < 0,
    };
    char *error = collect_claims(&builder, sources);

    for (size_t i = 0; !error && i < layout->queues.count; i++)
        error = fill_map(&builder, &layout->queues.items[i], &maps[i]);
    free(builder.claims.items);
    return error;
}
