/* The rules by which ranges, exceptions and pauses become branches and gaps. */
#include "src/flow/arm/ranges.h"

#include <sys/param.h>

enum { FIXED_SIZE = 4, INSTRUCTIONS_PER_EVENT_LIMIT = 1 << 30 };

static const struct arm_site *site_at(const struct range_walk *walk, uint64_t address)
{
    return site_cache_get(walk->cache, walk->stream, address);
}

/* Exceptions leave the running instruction. All other branches belong to their range. */
static bool is_exception(const struct flow_event *branch)
{
    return branch->kind == FLOW_SYSCALL || branch->kind >= FLOW_INTERRUPT;
}

bool range_walk_is_running(const struct range_walk *walk)
{
    return walk->site && !(walk->has_branch && is_exception(&walk->branch));
}

/* The target of the pending branch if it is an A64 instruction that holds its target; else 0. */
static uint64_t direct_target(const struct range_walk *walk)
{
    static const struct {
        uint32_t mask, opcode;
        unsigned high, low; /* the bits of the distance, in instructions */
    } forms[] = {
        {0x7c000000, 0x14000000, 25, 0}, /* B, BL */
        {0xff000000, 0x54000000, 23, 5}, /* B.cond, BC.cond */
        {0x7e000000, 0x34000000, 23, 5}, /* CBZ, CBNZ */
        {0x7e000000, 0x36000000, 18, 5}, /* TBZ, TBNZ */
    };
    uint8_t bytes[FIXED_SIZE];

    if (!walk->site || !walk->has_branch || is_exception(&walk->branch) ||
        walk->isa != ETM_ISA_A64 ||
        arm_read_code(walk->stream, walk->branch.from, bytes, sizeof bytes) < sizeof bytes)
        return 0;

    const uint64_t instruction = decode_load_le(bytes, sizeof bytes);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const uint64_t sign = bit(forms[i].high - forms[i].low);

        if ((instruction & forms[i].mask) == forms[i].opcode)
            return walk->branch.from +
                   FIXED_SIZE * ((bits(instruction, forms[i].high, forms[i].low) ^ sign) - sign);
    }
    return 0;
}

static void take_branch(struct range_walk *walk, uint64_t target)
{
    const struct arm_site *site = site_at(walk, target);
    struct flow_event event = walk->branch;

    /* A call to the next instruction only reads the PC. */
    if (event.kind == FLOW_CALL && !(event.flags & FLOW_INDIRECT) && target == walk->next)
        event.kind = FLOW_JUMP;
    if (event.kind == FLOW_JUMP && site->site.function == walk->site->site.function)
        event.kind = FLOW_LOCAL_JUMP;
    event.to = target;
    event.target = &site->site;
    if (event.kind != FLOW_LOCAL_JUMP || walk->stream->source->all_branches)
        flow_stream_emit(walk->stream, event);
    walk->has_branch = false;
    walk->site = site;
    walk->next = target;
}

static void take_direct_branch(struct range_walk *walk)
{
    const uint64_t target = direct_target(walk);

    if (target)
        take_branch(walk, target);
}

static void emit_gap(struct range_walk *walk, enum gap_cause cause, const struct arm_site *site)
{
    if (!walk->is_in_gap || (cause != walk->gap && gap_lacks_packets(cause)))
        flow_stream_emit(walk->stream, (struct flow_event){.kind = FLOW_GAP,
                                                           .cause = (uint8_t)cause,
                                                           .from = walk->site ? walk->next : 0,
                                                           .target = site ? &site->site : NULL});
    walk->site = NULL;
    walk->has_branch = false;
    walk->is_in_gap = true;
    walk->gap = cause;
}

void range_walk_gap(struct range_walk *walk, enum gap_cause cause)
{
    take_direct_branch(walk);
    emit_gap(walk, cause, gap_lacks_packets(cause) ? NULL : walk->site);
}

static void start(struct range_walk *walk, uint64_t address)
{
    walk->site = site_at(walk, address);
    walk->next = address;
    walk->is_in_gap = false;
    flow_stream_emit(
        walk->stream,
        (struct flow_event){.kind = FLOW_START, .to = address, .target = &walk->site->site});
}

void range_walk_arrive(struct range_walk *walk, uint64_t address)
{
    if (walk->site && walk->has_branch)
        take_branch(walk, address);
    else if (walk->site && address != walk->next)
        range_walk_gap(walk, GAP_MISMATCH);
    if (!walk->site)
        start(walk, address);
}

/* Code without a branch can run into the next function. Padding belongs to the function before. */
static const struct arm_site *run_into(struct range_walk *walk, uint64_t address)
{
    const struct arm_site *site = site_at(walk, address);

    if (site->room && site->site.function != walk->site->site.function) {
        flow_stream_emit(walk->stream, (struct flow_event){.kind = FLOW_JUMP,
                                                           .flags = FLOW_FALLS_THROUGH,
                                                           .size = walk->last_size,
                                                           .from = address - walk->last_size,
                                                           .to = address,
                                                           .target = &site->site});
        walk->site = site;
    }
    return site;
}

/* T32 has instructions of two sizes, so a range of it counts for the function that it starts in. */
static void run_range(struct range_walk *walk, const struct etm_element *range)
{
    uint32_t left = range->instructions;

    for (uint64_t address = range->address; left;) {
        const uint64_t room = run_into(walk, address)->room;
        const uint32_t count =
            range->isa == ETM_ISA_T32 ? left : (uint32_t)MIN(MAX(room / FIXED_SIZE, 1), left);

        walk->stream->instructions += count;
        walk->last_size = range->last_size;
        address += (uint64_t)count * FIXED_SIZE;
        left -= count;
    }
    walk->next = range->end;
    walk->isa = range->isa;
}

static void take_range(struct range_walk *walk, const struct etm_element *range)
{
    static const uint8_t kinds[] = {[ETM_BRANCH_JUMP] = FLOW_JUMP,
                                    [ETM_BRANCH_CALL] = FLOW_CALL,
                                    [ETM_BRANCH_RETURN] = FLOW_RETURN,
                                    [ETM_BRANCH_EXCEPTION_RETURN] = FLOW_FAR_RETURN};

    range_walk_arrive(walk, range->address);
    if (walk->stream->instructions >= INSTRUCTIONS_PER_EVENT_LIMIT)
        flow_stream_emit(walk->stream, (struct flow_event){.kind = FLOW_PROGRESS});
    run_range(walk, range);
    walk->has_branch = range->branch != ETM_BRANCH_NONE;
    walk->branch = (struct flow_event){.kind = kinds[range->branch],
                                       .flags = (uint8_t)(range->is_indirect * FLOW_INDIRECT |
                                                          range->is_conditional * FLOW_CONDITIONAL),
                                       .size = range->last_size,
                                       .from = range->end - range->last_size};
}

/* Missing code hides calls and returns from OpenCSD, so only later calls have known returns. */
static void check_return_stack(struct range_walk *walk, enum etm_branch branch)
{
    walk->calls_since += branch == ETM_BRANCH_CALL;
    if (branch != ETM_BRANCH_RETURN || !walk->missing_code)
        return;
    walk->is_astray = !walk->calls_since;
    if (walk->is_astray)
        emit_gap(walk, walk->missing_code->cause, walk->missing_code);
    else
        walk->calls_since--;
}

/* Missing code makes one gap, however many of its addresses the trace has. */
static void take_missing_code(struct range_walk *walk, uint64_t address)
{
    const struct arm_site *site = site_at(walk, address);
    const enum gap_cause cause = site->has_code ? GAP_MISMATCH : site->cause;

    walk->missing_code = walk->has_return_stack ? site : NULL;
    walk->calls_since = 0;
    if (walk->is_in_gap && walk->gap == cause)
        return;
    if (walk->has_branch || !walk->site)
        range_walk_arrive(walk, address);
    walk->next = address;
    emit_gap(walk, cause, site);
}

/* `address` is where the flow will go on after the exception, or 0. */
static void take_exception(struct range_walk *walk, enum flow_kind kind, uint64_t address)
{
    const uint8_t size = kind != FLOW_SYSCALL ? 0 : walk->last_size ?: FIXED_SIZE;

    if (!address)
        take_direct_branch(walk);
    else if (walk->site || site_at(walk, address)->has_code)
        range_walk_arrive(walk, address);
    walk->has_branch = walk->site;
    walk->branch = (struct flow_event){.kind = (uint8_t)kind,
                                       .flags = kind == FLOW_SYSCALL ? FLOW_INDIRECT : 0,
                                       .size = size,
                                       .from = walk->next - size};
}

/*
 * Only an address filter lets user code branch out of the trace, and perf does not note a filter in
 * its file. The kernel also stops the trace unit at arbitrary places.
 */
static bool leaves_filter(const struct range_walk *walk)
{
    return walk->has_branch && walk->branch.kind <= FLOW_RETURN &&
           (walk->stream->source->recording->info.filtered || (int64_t)walk->next >= 0);
}

void range_walk_pause(struct range_walk *walk)
{
    if (!walk->site)
        return;
    if (walk->is_strobed) {
        range_walk_gap(walk, GAP_NOT_TRACED);
        return;
    }

    const uint8_t flags = leaves_filter(walk) ? FLOW_LEAVES_TRACE : 0;
    walk->branch.flags |= flags;
    if (flags)
        take_branch(walk, direct_target(walk));
    else
        take_direct_branch(walk);
    flow_stream_emit(walk->stream,
                     (struct flow_event){.kind = FLOW_STOP, .flags = flags, .from = walk->next});
    walk->site = NULL;
    walk->has_branch = false;
}

static void take_unknown_path(struct range_walk *walk, const struct etm_element *element)
{
    if (element->instructions && element->instructions < INSTRUCTIONS_PER_EVENT_LIMIT &&
        site_at(walk, element->address)->has_code) {
        range_walk_arrive(walk, element->address);
        walk->stream->instructions += element->instructions;
    }
    if (!walk->is_in_gap)
        range_walk_gap(walk, GAP_NOT_TRACED);
}

void range_walk_take(struct range_walk *walk, const struct etm_element *element)
{
    /* An address follows these two, and the first also empties the return stack. */
    if (element->kind == ETM_TRACE_ON)
        walk->missing_code = NULL;
    if (element->kind == ETM_TRACE_ON || element->kind == ETM_CONTEXT)
        walk->is_astray = false;
    if (walk->is_astray && element->kind != ETM_OVERFLOW)
        return;
    switch (element->kind) {
    case ETM_RANGE:
        take_range(walk, element);
        check_return_stack(walk, element->branch);
        break;
    case ETM_UNKNOWN_PATH:
        take_unknown_path(walk, element);
        break;
    case ETM_NO_CODE:
        take_missing_code(walk, element->address);
        break;
    case ETM_INTERRUPT:
        take_exception(walk, FLOW_INTERRUPT, element->address);
        break;
    case ETM_SYSCALL:
        take_exception(walk, FLOW_SYSCALL, element->address);
        break;
    case ETM_ABORT:
        take_exception(walk, FLOW_ABORT, 0);
        break;
    case ETM_EXCEPTION_RETURN:
        if (!is_exception(&walk->branch))
            walk->branch.kind = FLOW_FAR_RETURN;
        break;
    case ETM_OVERFLOW:
        range_walk_gap(walk, GAP_OVERFLOW);
        break;
    case ETM_BAD_PACKET:
        range_walk_gap(walk, GAP_BAD_PACKET);
        break;
    case ETM_TRACE_ON:
        range_walk_pause(walk);
        break;
    default:
        break;
    }
}
