/* The inner loops of the walk: the branches that TNT and TIP packets decide. */
#include "src/flow/x86/walk_parts.h"

enum {
    TNT_BITS_LIMIT = 48,
    EVENTS_PER_BIT = 3,        /* a call, a jump, and the branch that uses the bit */
    DIRECT_STEP_LIMIT = 16384, /* blocks in a row that need no packet */
};

static inline bool switches_thread(const struct block *block)
{
    return block->site.function->role == ROLE_SWITCH_TO && code_site_is_entry(&block->site);
}

/* A link holds in every process only if both blocks lie in one mapping of one binary. */
static bool can_link(const struct block *block, const struct block *next, int64_t distance)
{
    return next->site.function->binary == block->site.function->binary && !next->is_patched &&
           next->size && next->site.offset - block->site.offset == (uint64_t)distance &&
           !switches_thread(next);
}

static __attribute__((noinline)) struct block *
find_successor(const struct walk *walk, struct block *block, bool taken, uint64_t address)
{
    struct block *next = block_cache_get(walk->cache, walk->stream, address, block->mode);
    const bool is_local = next->site.function == block->site.function;

    if (!can_link(block, next, block->size + (taken ? (int64_t)block->displacement : 0)))
        return next;
    block->next[taken] = next;
    if (is_local && block->kind == BLOCK_CONDITIONAL)
        block->local |= (uint8_t)(1 << taken);

    /* Such a jump needs no check for a loop, and takes the same path as a conditional branch. */
    if (is_local && block->kind == BLOCK_JUMP && next->tnt_bits) {
        block->next[0] = next;
        block->local = 3;
    }
    return next;
}

static __attribute__((noinline)) struct block *find_return_block(const struct walk *walk,
                                                                 const struct walk_return *entry)
{
    struct block *next = walk_find_block(walk, walk_return_address(entry));

    if (can_link(entry->call, next, entry->call->size))
        entry->call->next[0] = next;
    return next;
}

/* Runs the block, whose last instruction leads to `next`. */
FLOW_INLINE void branch(struct walk *walk, enum flow_kind kind, unsigned flags, struct block *next,
                        uint64_t to)
{
    const struct block *block = walk->block;
    struct flow_stream *stream = walk->stream;

    stream->instructions += block->instructions;
    if (kind == FLOW_JUMP && next->site.function == block->site.function)
        kind = FLOW_LOCAL_JUMP;
    if (kind != FLOW_LOCAL_JUMP || (stream->source->all_branches && !(flags & FLOW_FALLS_THROUGH)))
        flow_stream_emit(stream,
                         (struct flow_event){.kind = (uint8_t)kind,
                                             .flags = (uint8_t)flags,
                                             .size = block->last_size,
                                             .from = walk_end_address(walk) - block->last_size,
                                             .to = to,
                                             .target = &next->site});
    walk_move_to(walk, next, to);
}

static inline void push_return(struct walk *walk)
{
    walk->returns[walk->return_top++ % WALK_RETURN_LIMIT] =
        (struct walk_return){walk->block, walk->block->next[0], walk->bias};
}

/* The target must be the return address of the last call. */
FLOW_INLINE void return_from_last_call(struct walk *walk, uint64_t target)
{
    const struct walk_return *entry = walk_last_call(walk);

    walk->return_top--;
    branch(walk, FLOW_RETURN, FLOW_INDIRECT, entry->resume ?: find_return_block(walk, entry),
           target);
}

FLOW_INLINE void take_direct_branch(struct walk *walk, bool taken, unsigned flags)
{
    struct block *block = walk->block;
    const uint64_t to = taken ? walk_direct_target(walk) : walk_end_address(walk);
    struct block *next = block->next[taken] ?: find_successor(walk, block, taken, to);

    if (block->kind == BLOCK_CALL) {
        push_return(walk);
        branch(walk, FLOW_CALL, flags, next, to);
    } else {
        branch(walk, FLOW_JUMP, flags | (taken ? 0 : FLOW_FALLS_THROUGH), next, to);
    }
    if (!block->next[taken] && switches_thread(next))
        walk_switch_thread(walk);
}

FLOW_INLINE bool step(struct walk *walk, struct loop_check *check)
{
    if (walk->block == check->mark || check->steps == DIRECT_STEP_LIMIT) {
        walk_gap(walk, GAP_MISMATCH);
        return false;
    }
    check->steps++;
    if (is_power_of_two(check->steps))
        check->mark = walk->block;
    take_direct_branch(walk, walk->block->kind >= BLOCK_JUMP, 0);
    return true;
}

/* A copy of the walk's position, which the inner loops can keep in registers. */
struct position {
    struct block *block;
    uint64_t bias;
    uint64_t tnt;
    uint32_t instructions;
    struct flow_event *event; /* the next event goes here */
};

FLOW_INLINE void write_event(const struct position *at, enum flow_kind kind, unsigned flags,
                             const struct block *next, uint64_t next_bias, uint64_t time)
{
    const struct block *block = at->block;

    *at->event =
        (struct flow_event){.kind = (uint8_t)kind,
                            .flags = (uint8_t)flags,
                            .size = block->last_size,
                            .instructions = at->instructions,
                            .from = at->bias + block->site.offset + block->size - block->last_size,
                            .to = next_bias + next->site.offset,
                            .time = time,
                            .target = &next->site};
}

/* Runs the branches within a function. With `all_branches`, each taken branch gets an event. */
FLOW_INLINE void run_local_branches(struct position *at, bool all_branches, uint64_t time)
{
    while (at->tnt != WALK_NO_TNT && (at->block->local >> (at->tnt >> 63) & 1)) {
        const unsigned used = at->block->tnt_bits;
        struct block *next = at->block->next[at->tnt >> 63];

        at->instructions += at->block->instructions;
        if (all_branches) {
            const uint32_t taken = (uint32_t)(at->tnt >> 63) | !used;

            write_event(at, FLOW_LOCAL_JUMP, used * FLOW_CONDITIONAL, next, at->bias, time);
            at->event += taken;
            at->instructions &= taken - 1;
        }
        at->tnt <<= used;
        at->block = next;
    }
}

FLOW_INLINE void leave_function(struct position *at, enum flow_kind kind, unsigned flags,
                                struct block *next, uint64_t next_bias, uint64_t time)
{
    at->instructions += at->block->instructions;
    write_event(at, kind, flags, next, next_bias, time);
    *at = (struct position){next, next_bias, at->tnt, 0, at->event + 1};
}

/*
 * The inner loop: the local branches, direct calls and compressed returns that have been linked.
 * Returns the TNT bits that are left.
 */
FLOW_INLINE uint64_t run_linked_blocks(struct walk *walk, uint64_t tnt, bool all_branches)
{
    struct flow_stream *stream = walk->stream;
    struct position at = {walk->block, walk->bias, tnt, stream->instructions,
                          flow_batch_reserve(stream->batch, EVENTS_PER_BIT * (TNT_BITS_LIMIT + 1))};
    uint64_t tnt_at_call = 0; /* a second call without a bit needs the check for a loop */
    uint32_t top = walk->return_top;

    for (;;) {
        run_local_branches(&at, all_branches, stream->time);
        if (at.tnt == WALK_NO_TNT)
            break;

        const struct walk_return *last = &walk->returns[(top - 1) % WALK_RETURN_LIMIT];
        if (at.block->kind == BLOCK_CALL && at.block->next[1] && at.tnt != tnt_at_call) {
            tnt_at_call = at.tnt;
            walk->returns[top++ % WALK_RETURN_LIMIT] =
                (struct walk_return){at.block, at.block->next[0], at.bias};
            __builtin_prefetch(at.block->next[0]);
            leave_function(&at, FLOW_CALL, 0, at.block->next[1], at.bias, stream->time);
        } else if (at.block->kind == BLOCK_RETURN && at.tnt >> 63 && last->resume) {
            top--;
            at.tnt <<= 1;
            leave_function(&at, FLOW_RETURN, FLOW_INDIRECT, last->resume, last->bias, stream->time);
        } else {
            break;
        }
    }
    walk->block = at.block;
    walk->bias = at.bias;
    walk->return_top = top;
    stream->instructions = at.instructions;
    stream->batch->count = (size_t)(at.event - stream->batch->events);
    return at.tnt;
}

static inline bool take_compressed_return(struct walk *walk, bool taken)
{
    const struct walk_return *entry = walk_last_call(walk);

    /* A call that the walk has not seen was made by the code that is missing. */
    if (!entry->call && taken && walk->missing)
        walk_move_to(walk, walk->missing, walk->missing_address);
    if (!entry->call || !taken) {
        walk_fail(walk);
        return false;
    }
    return_from_last_call(walk, walk_return_address(entry));
    return true;
}

/* Bits are left over only at an indirect branch, whose TIP the CPU has deferred. */
FLOW_INLINE void use_tnt_bits(struct walk *walk, uint64_t tnt, bool all_branches)
{
    struct loop_check check = {0};

    for (uint64_t checked_tnt = tnt;;) {
        tnt = run_linked_blocks(walk, tnt, all_branches);
        if (tnt == WALK_NO_TNT)
            break;

        const enum block_kind kind = walk->block->kind;
        if (kind <= BLOCK_CALL) {
            if (tnt != checked_tnt)
                check = (struct loop_check){0};
            checked_tnt = tnt;
            if (!step(walk, &check))
                return;
        } else if (kind == BLOCK_RETURN) {
            if (!take_compressed_return(walk, tnt >> 63))
                return;
            tnt <<= 1;
        } else if (kind == BLOCK_CONDITIONAL) {
            take_direct_branch(walk, tnt >> 63, FLOW_CONDITIONAL);
            tnt <<= 1;
        } else if (kind < BLOCK_UPROBES) {
            break;
        } else {
            walk_fail(walk);
            return;
        }
    }
    walk->tnt = tnt;
}

static void use_tnt(struct walk *walk, uint64_t tnt)
{
    if (walk->stream->source->all_branches)
        use_tnt_bits(walk, tnt, true);
    else
        use_tnt_bits(walk, tnt, false);
}

void walk_tnt(struct walk *walk, uint64_t tnt)
{
    if (walk_is_ready(walk))
        use_tnt(walk, tnt);
}

/* The block must end in a branch whose target only a packet can tell. */
FLOW_INLINE void take_indirect_branch(struct walk *walk, uint64_t target, unsigned flags)
{
    const enum block_kind kind = walk->block->kind;

    flags |= FLOW_INDIRECT;
    if (kind == BLOCK_RETURN && !(flags & FLOW_LEAVES_TRACE) && walk_last_call(walk)->call &&
        walk_return_address(walk_last_call(walk)) == target) {
        return_from_last_call(walk, target);
    } else if (kind == BLOCK_RETURN) {
        /* A return that leaves the trace matches a call that was not traced. */
        walk->return_top -= !(flags & FLOW_LEAVES_TRACE) && walk_last_call(walk)->call;
        branch(walk, FLOW_RETURN, flags, walk_find_block(walk, target), target);
    } else if (kind == BLOCK_INDIRECT_JUMP) {
        branch(walk, FLOW_JUMP, flags, walk_find_block(walk, target), target);
    } else if (kind == BLOCK_INDIRECT_CALL) {
        push_return(walk);
        branch(walk, FLOW_CALL, flags, walk_find_block(walk, target), target);
    } else {
        branch(walk, kind == BLOCK_FAR_CALL ? FLOW_SYSCALL : FLOW_FAR_RETURN, flags,
               walk_find_block(walk, target), target);
    }
}

void walk_tip(struct walk *walk, uint64_t target)
{
    struct loop_check check = {0};

    while (walk->block && walk->block->kind <= BLOCK_CALL && step(walk, &check))
        ;
    if (walk->block && !block_is_indirect(walk->block))
        walk_fail(walk);
    if (!walk->block) {
        walk_start(walk, target);
        return;
    }

    /* Without __switch_to()'s symbol, a return to user space is the first sign of a new thread. */
    if (walk->block->kind == BLOCK_FAR_RETURN && x86_is_user_address(target)) {
        flow_stream_find_thread(walk->stream);
        walk_check_process(walk);
        target = walk_enter_user_space(walk, target);
    }
    take_indirect_branch(walk, target, 0);
    if (walk->tnt != WALK_NO_TNT)
        use_tnt(walk, walk->tnt);
}

bool walk_step(struct walk *walk, struct loop_check *check)
{
    return step(walk, check);
}

void walk_branch_to(struct walk *walk, uint64_t target, unsigned flags)
{
    if (block_is_indirect(walk->block))
        take_indirect_branch(walk, target, flags);
    else if (walk->block->kind == BLOCK_CONDITIONAL)
        take_direct_branch(walk, target != walk_end_address(walk), flags | FLOW_CONDITIONAL);
    else
        take_direct_branch(walk, walk->block->kind >= BLOCK_JUMP, flags);
}
