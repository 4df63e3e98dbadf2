/* Collects the packets of an SPE record into an operation. */
#include "src/decode/arm_spe/stats.h"

/* Returns OPERATION_FIELD_COUNT for a packet that has no field. */
static enum operation_field field_of(const struct packet *packet)
{
    switch (packet->kind) {
    case SPE_PC:
        return OPERATION_PC;
    case SPE_VA:
        return OPERATION_ADDRESS;
    case SPE_PA:
        return OPERATION_PHYSICAL_ADDRESS;
    case SPE_TGT:
        return OPERATION_TARGET;
    case SPE_LAT:
        return packet->form <= OPERATION_TRANSLATION_LATENCY - OPERATION_LATENCY
                   ? OPERATION_LATENCY + packet->form
                   : OPERATION_FIELD_COUNT;
    case SPE_EV:
        return OPERATION_EVENTS;
    case SPE_DATA_SOURCE:
        return OPERATION_SOURCE;
    case SPE_CONTEXT:
        return OPERATION_CONTEXT_ID;
    case SPE_TS:
        return OPERATION_TIMESTAMP;
    default:
        return OPERATION_FIELD_COUNT;
    }
}

static void add_chance(struct operation *operation, enum operation_chance chance, bool is_tried,
                       bool is_missed)
{
    operation->tried |= (uint8_t)((is_tried || is_missed) << chance);
    operation->missed |= (uint8_t)(is_missed << chance);
}

/* Some cores do not report accesses, so a load or store tries the L1D and the TLB in any case. */
static void finish(struct operation *operation, const struct trace_info *info, int32_t cpu)
{
    const uint64_t events = operation->fields[OPERATION_EVENTS];
    const bool is_load = operation->kind == OPERATION_LOAD;
    const bool uses_memory = is_load || operation->kind == OPERATION_STORE;
    const bool is_branch = operation->kind == OPERATION_BRANCH;
    uint64_t *source = &operation->fields[OPERATION_SOURCE];

    add_chance(operation, CHANCE_L1D, uses_memory || (events & bit(SPE_EV_L1D_ACCESS)),
               events & bit(SPE_EV_L1D_ACCESS + 1));
    add_chance(operation, CHANCE_TLB, uses_memory || (events & bit(SPE_EV_TLB_ACCESS)),
               events & bit(SPE_EV_TLB_ACCESS + 1));
    add_chance(operation, CHANCE_LLC, events & bit(SPE_EV_LLC_ACCESS),
               events & bit(SPE_EV_LLC_ACCESS + 1));
    add_chance(operation, CHANCE_BRANCH, is_branch,
               is_branch && (events & bit(SPE_EV_MISPREDICTED)));
    if (!is_load)
        operation->present &= ~(1U << OPERATION_SOURCE);
    *source =
        operation_has(operation, OPERATION_SOURCE) ? spe_qualify_source(*source, info, cpu) : 0;
    operation->is_from_peer =
        is_load && (spe_source_is_peer(*source) || (events & bit(SPE_EV_HIT_MODIFIED)));
}

bool spe_add_to_operation(struct operation *operation, const struct packet *packet,
                          const struct trace_info *info, int32_t cpu)
{
    const enum operation_field field = field_of(packet);

    if (field < OPERATION_FIELD_COUNT) {
        const uint64_t payload = spe_payload(packet);

        operation->present |= 1U << field;
        operation->fields[field] = packet->kind == SPE_PA   ? bits(payload, 55, 0)
                                   : packet->kind >= SPE_PC ? spe_full_address(payload)
                                                            : payload;
    } else if (packet->kind >= SPE_LD && packet->kind <= SPE_BRANCH) {
        operation->kind = OPERATION_LOAD + packet->kind - SPE_LD;
    }
    if (packet->kind != SPE_TS && packet->kind != SPE_END)
        return false;
    finish(operation, info, cpu);
    return true;
}
