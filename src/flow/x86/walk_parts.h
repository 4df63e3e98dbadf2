/* What walk.c and walk_branches.c share. */
#pragma once

#include "src/flow/x86/walk.h"

/* Brent's method finds a loop that needs no packet. The trace cannot tell how often it ran. */
struct loop_check {
    const struct block *mark;
    uint32_t steps;
};

/* The block cannot take the packet that has come. */
void walk_fail(struct walk *walk);

/*
 * Returns the address at which the walk goes on. It differs for the copy of a probed instruction.
 */
uint64_t walk_enter_user_space(struct walk *walk, uint64_t address);

/* The kernel has come to __switch_to(), which returns in another thread. */
void walk_switch_thread(struct walk *walk);

/* Call this after the stream has looked up its thread. */
void walk_check_process(struct walk *walk);

/* Runs a block that needs no packet. False, after a gap, if such blocks have no end. */
bool walk_step(struct walk *walk, struct loop_check *check);

/* Runs the block, whose last instruction leads to `target`. */
void walk_branch_to(struct walk *walk, uint64_t target, unsigned flags);

static inline bool x86_is_user_address(uint64_t address)
{
    return (int64_t)address >= 0;
}

static inline uint64_t walk_address(const struct walk *walk)
{
    return walk->bias + walk->block->site.offset;
}

static inline uint64_t walk_end_address(const struct walk *walk)
{
    return walk_address(walk) + walk->block->size;
}

static inline uint64_t walk_direct_target(const struct walk *walk)
{
    const uint64_t target = walk_end_address(walk) + (uint64_t)(int64_t)walk->block->displacement;

    return walk->block->mode == X86_MODE_64 ? target : (uint32_t)target;
}

static inline void walk_move_to(struct walk *walk, struct block *block, uint64_t address)
{
    walk->block = block;
    walk->bias = address - block->site.offset;
}

static inline struct block *walk_find_block(const struct walk *walk, uint64_t address)
{
    return block_cache_get_recent(walk->cache, walk->stream, address, walk->mode);
}

static inline struct walk_return *walk_last_call(struct walk *walk)
{
    return &walk->returns[(walk->return_top - 1) % WALK_RETURN_LIMIT];
}

/* 0 if there is no call. */
static inline uint64_t walk_return_address(const struct walk_return *entry)
{
    return entry->call ? entry->bias + entry->call->site.offset + entry->call->size : 0;
}

/* Whether the position is known. No packet but a TIP may come while TNT bits are left. */
static inline bool walk_is_ready(struct walk *walk)
{
    if (walk->block && walk->tnt != WALK_NO_TNT)
        walk_fail(walk);
    return walk->block;
}

static inline bool block_is_indirect(const struct block *block)
{
    return block->kind > BLOCK_CONDITIONAL && block->kind < BLOCK_UPROBES;
}
