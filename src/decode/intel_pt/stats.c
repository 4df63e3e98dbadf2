/* What a summary takes from Intel PT. */
#include "src/decode/intel_pt/pt.h"

#include <string.h>

const struct topic pt_topics[] = {
    [TARGETS] = {"targets", "Commonest branch targets", TOPIC_CODE, false, NULL},
    {0},
};

size_t pt_find_sync(const uint8_t *bytes, size_t size, uint64_t position)
{
    static const char psb[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";
    const uint8_t *found = memmem(bytes, size, psb, PSB_SIZE);

    (void)position;
    if (!found)
        return size;

    /* The packet before a PSB can end in the same bytes. */
    const size_t start = (size_t)(found - bytes);
    size_t end = start + PSB_SIZE;
    while (size - end >= 2 && memcmp(bytes + end, psb, 2) == 0)
        end += 2;
    return start + (end - start) % PSB_SIZE;
}

static void note_address(struct gleanings *gleanings, uint8_t kind, uint64_t address)
{
    note_hits(&gleanings->topics[TARGETS], address, is_target_kind(kind), 0);
    note_last_target(&gleanings->last, address, kind);
}

void pt_glean(const struct packet *packet, struct gleanings *gleanings)
{
    const struct pt_state *state = packet->state;

    if (packet->kind == TSC)
        note_time(gleanings, load_le(packet->bytes + 1, packet->size - 1), packet->position,
                  gleanings->packets[MTC]);
    else if (packet->kind == OVF)
        gleanings->overflows++;
    else if (is_ip_kind(packet->kind) && packet->size > 1 && state->last_ip_is_known &&
             !(packet->kind == FUP && state->in_status))
        note_address(gleanings, packet->kind, state->last_ip);
}
