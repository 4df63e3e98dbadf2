/* What a summary takes from Intel PT, and the quick way through the commonest packets. */
#include "src/decode/intel_pt/pt.h"

#include <string.h>

enum { TARGETS };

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

/* A FUP is no target, but it says where an interrupt or a fault struck. */
static inline void note_address(struct gleanings *gleanings, uint8_t kind, uint64_t address)
{
    if (kind != FUP)
        note_hits(&gleanings->topics[TARGETS], address, 1, 0);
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

/* A first byte whose packet is quick to pass, if the next byte has `value` in the bits of `mask`.
 */
struct step {
    uint8_t size;
    uint8_t kind;
    uint8_t mask;
    uint8_t value;
    bool has_address;
} __attribute__((aligned(8)));

static struct step steps[256];

/* The decoder itself says what each first byte starts. */
void pt_prepare_scan(void)
{
    enum { LONG_TNT = 0xa3 };

    for (unsigned first = 0; first < COUNT_OF(steps); first++) {
        const uint8_t bytes[PSB_SIZE] = {(uint8_t)first, first == 0x02 ? LONG_TNT : 0};
        struct pt_state state = {0};
        struct packet packet;

        intel_pt_decoder.next(&state, bytes, sizeof bytes, 0, &packet);
        steps[first] = (struct step){(uint8_t)packet.size, packet.kind, 0, bytes[1],
                                     is_ip_kind(packet.kind) && packet.size > 1};
        if (packet.kind == PACKET_BAD || packet.kind == TSC || packet.kind > MTC)
            steps[first].value = 1; /* which no byte has under an empty mask */
        else if (packet.kind == TNT && packet.size > 1)
            steps[first].mask = UINT8_MAX;
        else if (packet.kind == CYC && packet.size > 1)
            steps[first].mask = 1;
    }
}

enum { BATCH_SIZE = 2048 };

/* Addresses are dealt with after the batch, so that the loop over its packets need not branch. */
struct batch {
    const uint8_t *bytes;
    uint16_t *addressed; /* where the packets with an address start */
    size_t count;
    uint64_t *packets;
};

/* Returns the size of the packet, or 0 if it is not a quick one. */
static inline size_t pass_packet(struct batch *batch, size_t at)
{
    const struct step *step = &steps[batch->bytes[at]];

    if (__builtin_expect((batch->bytes[at + 1] & step->mask) != step->value, 0))
        return 0;
    batch->packets[step->kind]++;
    batch->addressed[batch->count] = (uint16_t)at;
    batch->count += step->has_address;
    return step->size;
}

static size_t pass_batch(struct batch *batch, size_t starts)
{
    size_t at = 0;

    for (size_t size; at < starts && (size = pass_packet(batch, at));)
        at += size;
    return at;
}

static void note_addresses(const struct batch *batch, struct pt_state *state,
                           struct gleanings *gleanings)
{
    uint64_t address = state->last_ip;

    for (size_t i = 0; i < batch->count; i++) {
        const uint8_t *bytes = batch->bytes + batch->addressed[i];

        address = expand_ip(address, bytes[0], load_word(bytes + 1));
        note_address(gleanings, steps[bytes[0]].kind, address);
    }
    state->last_ip = address;
}

size_t pt_scan(void *stream, const struct stretch *stretch, struct gleanings *gleanings)
{
    struct pt_state *state = stream;
    size_t done = 0;

    if (state->page != FIRST_BYTE || state->in_status || !state->last_ip_is_known)
        return 0;
    while (done < stretch->starts) {
        const size_t left = stretch->starts - done;
        const size_t starts = left < BATCH_SIZE ? left : BATCH_SIZE;
        uint16_t addressed[BATCH_SIZE];
        struct batch batch = {stretch->bytes + done, addressed, 0, gleanings->packets};
        const size_t passed = pass_batch(&batch, starts);

        note_addresses(&batch, state, gleanings);
        done += passed;
        if (passed < starts)
            break;
    }
    return done;
}
