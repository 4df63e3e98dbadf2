/* Finds PSB packets, and collects timestamps and branch targets from Intel PT for a summary. */
#include "src/decode/intel_pt/pt.h"

#include <string.h>

const struct metric pt_metrics[] = {
    [PT_METRIC_TARGETS] = {"targets", "Commonest branch targets", .style = METRIC_CODE},
    {0},
};

size_t pt_find_sync(const uint8_t *bytes, size_t size, uint64_t position)
{
    static const char psb[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";
    const uint8_t *found = memmem(bytes, size, psb, PT_PSB_SIZE);

    (void)position;
    if (!found)
        return size;

    /*
     * The packet before a PSB can end in the PSB's own pattern, so align to the end of the pattern.
     */
    const size_t start = (size_t)(found - bytes);
    size_t end = start + PT_PSB_SIZE;
    while (size - end >= 2 && memcmp(bytes + end, psb, 2) == 0)
        end += 2;
    return start + (end - start) % PT_PSB_SIZE;
}

static void add_target(struct segment_stats *stats, uint8_t kind, uint64_t address)
{
    metric_counts_add(&stats->metrics[PT_METRIC_TARGETS], address, pt_is_target_kind(kind), 0);
    last_targets_add(&stats->last, address, kind);
}

void pt_collect(const struct packet *packet, struct segment_stats *stats)
{
    const struct pt_state *state = packet->state;

    if (packet->kind == PT_TSC)
        segment_stats_add_time(stats, decode_load_le(packet->bytes + 1, packet->size - 1),
                               packet->position, stats->packets[PT_MTC]);
    else if (packet->kind == PT_OVF)
        stats->overflows++;
    else if (pt_is_ip_kind(packet->kind) && packet->size > 1 && state->last_ip_is_known &&
             !(packet->kind == PT_FUP && state->in_psb))
        add_target(stats, packet->kind, state->last_ip);
}
