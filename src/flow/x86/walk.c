/* Where the walk starts, stops and is interrupted, and its gaps. */
#include "src/flow/x86/walk_parts.h"

#include <sys/param.h>

void walk_begin(struct walk *walk, struct flow_stream *stream, struct block_cache *cache)
{
    *walk = (struct walk){.stream = stream,
                          .cache = cache,
                          .filter = pt_filter_read(&stream->source->recording->info),
                          .tnt = WALK_NO_TNT};
}

void walk_end(struct walk *walk)
{
    pt_filter_free(&walk->filter);
}

void walk_gap(struct walk *walk, enum gap_cause cause)
{
    const struct block *block = walk->block;
    const uint64_t address = block ? walk_address(walk) : 0;
    const bool is_about_code = !gap_lacks_packets(cause) && block;

    if (!walk->is_in_gap || (cause != walk->gap && gap_lacks_packets(cause)))
        flow_stream_emit(walk->stream,
                         (struct flow_event){.kind = FLOW_GAP,
                                             .cause = (uint8_t)cause,
                                             .from = address,
                                             .target = is_about_code ? &block->site : NULL});
    walk->missing = block && block->kind == BLOCK_GAP ? walk->block : NULL;
    walk->missing_address = address;
    walk->block = NULL;
    walk->tnt = WALK_NO_TNT;
    walk->is_gap_in_kernel = block && cause == GAP_NO_CODE && !x86_is_user_address(address);
    walk->is_in_gap = true;
    walk->gap = cause;
}

static void stop(struct walk *walk, uint64_t next_address)
{
    flow_stream_emit(walk->stream, (struct flow_event){.kind = FLOW_STOP, .from = next_address});
    walk->block = NULL;
    walk->has_left = false;
}

void walk_fail(struct walk *walk)
{
    if (walk->block->kind == BLOCK_UPROBES)
        stop(walk, walk_address(walk));
    else
        walk_gap(walk, walk->block->kind == BLOCK_GAP ? walk->block->cause : GAP_MISMATCH);
}

/* A return that ran outside the address filter has taken its entry from the CPU's stack. */
static void drop_untraced_return(struct walk *walk, uint64_t address)
{
    if (walk->has_left && address && walk_return_address(walk_last_call(walk)) == address)
        walk->return_top--;
}

/* The CPU can compress a return of another process, whose code at that address may differ. */
void walk_check_process(struct walk *walk)
{
    for (size_t i = 0; walk->return_pid != walk->stream->pid && i < WALK_RETURN_LIMIT; i++)
        walk->returns[i].resume = NULL;
    walk->return_pid = walk->stream->pid;
}

/* No file holds the copy, so the walk follows a probed instruction at its own address. */
uint64_t walk_enter_user_space(struct walk *walk, uint64_t address)
{
    const bool is_copy = walk_find_block(walk, address)->kind == BLOCK_UPROBES &&
                         walk->interrupted_address && walk->interrupted_tid == walk->stream->tid;

    walk->slot = is_copy ? address : 0;
    return is_copy ? walk->interrupted_address : address;
}

/* Returns the address that stands for `address` in the walk. */
static uint64_t note_interrupt(struct walk *walk, uint64_t address)
{
    if (!x86_is_user_address(address))
        return address;
    if (walk->slot && address - walk->slot <= X86_INSTRUCTION_SIZE_LIMIT)
        address += walk->interrupted_address - walk->slot;
    walk->slot = 0;
    walk->interrupted_tid = walk->stream->tid;
    return walk->interrupted_address = address;
}

/* A kernel's calls and returns balance, so the thread's own returns can still be followed. */
static void end_gap(struct walk *walk, uint64_t address, bool is_same_thread)
{
    if (!walk->is_gap_in_kernel || !is_same_thread || !x86_is_user_address(address) ||
        !x86_is_user_address(walk_return_address(walk_last_call(walk))))
        *walk_last_call(walk) = (struct walk_return){0};
    walk->is_in_gap = false;
}

static void emit_start(const struct walk *walk)
{
    flow_stream_emit(walk->stream, (struct flow_event){.kind = FLOW_START,
                                                       .to = walk_address(walk),
                                                       .target = &walk->block->site});
}

void walk_start(struct walk *walk, uint64_t address)
{
    const int32_t previous_tid = walk->stream->tid;

    if (walk->block)
        stop(walk, walk_address(walk));
    if (walk->is_in_gap)
        flow_stream_find_thread_after_gap(walk->stream, walk->gap);
    else
        flow_stream_find_thread(walk->stream);

    walk_check_process(walk);
    address = walk_enter_user_space(walk, address);

    struct block *block = walk_find_block(walk, address);
    if (block->kind == BLOCK_GAP && block->cause == GAP_NO_MAPPING &&
        flow_stream_catch_up(walk->stream, address))
        block = walk_find_block(walk, address);

    /* Missing code makes one gap, however many of its branches the trace shows. */
    if (walk->is_in_gap && block->kind == BLOCK_GAP && block->cause == walk->gap &&
        walk->stream->tid == previous_tid)
        return;
    drop_untraced_return(walk, address);
    walk_move_to(walk, block, address);
    walk->tnt = WALK_NO_TNT;
    if (walk->is_in_gap)
        end_gap(walk, address, walk->stream->tid == previous_tid);
    emit_start(walk);
}

void walk_switch_thread(struct walk *walk)
{
    flow_stream_emit(walk->stream,
                     (struct flow_event){.kind = FLOW_STOP, .from = walk_address(walk)});
    flow_stream_switch_thread(walk->stream);
    walk_check_process(walk);
    emit_start(walk);
}

/* Where a block that needs no packet goes on. */
static uint64_t successor_of(const struct walk *walk)
{
    return walk->block->kind >= BLOCK_JUMP ? walk_direct_target(walk) : walk_end_address(walk);
}

static bool leaves_filter(const struct walk *walk)
{
    const struct code_site *site = &walk->block->site;

    return walk->block->kind >= BLOCK_JUMP &&
           pt_filter_covers(&walk->filter, site->function->binary, site->offset) &&
           !pt_filter_covers(&walk->filter, site->function->binary,
                             successor_of(walk) - walk->bias);
}

static void leave_to(struct walk *walk, uint64_t target)
{
    const bool is_near = walk->block->kind < BLOCK_FAR_CALL;

    if (!walk->block->size ||
        (walk->block->kind == BLOCK_CONDITIONAL && target != walk_direct_target(walk) &&
         target != walk_end_address(walk))) {
        walk_fail(walk);
        return;
    }
    walk_branch_to(walk, target, FLOW_LEAVES_TRACE);

    /* Without a filter, this is soft_pt passing over code that it cannot trace. */
    if (is_near && walk->block->kind == BLOCK_GAP && walk->block->cause != GAP_NO_MAPPING &&
        !walk->stream->source->recording->info.filtered) {
        walk_fail(walk);
        return;
    }
    stop(walk, target);
    walk->has_left = is_near;
}

void walk_leave(struct walk *walk, const uint64_t *target)
{
    struct loop_check check = {0};

    if (!walk_is_ready(walk))
        return;
    while (walk->block->kind <= BLOCK_CALL && !(target && *target == successor_of(walk))) {
        if (!target && leaves_filter(walk)) {
            leave_to(walk, successor_of(walk));
            return;
        }
        if (!walk_step(walk, &check))
            return;
    }
    if (target) {
        leave_to(walk, *target);
    } else if (walk->block->size) {
        walk->stream->instructions += walk->block->instructions;
        stop(walk, walk_end_address(walk));
    } else {
        walk_fail(walk);
    }
}

/* Runs the blocks before the block that holds the address. False, after a gap, if there is none. */
static bool reach_block_of(struct walk *walk, uint64_t address)
{
    struct loop_check check = {0};

    while (walk_is_ready(walk) && address - walk_address(walk) >= MAX(walk->block->size, 1U)) {
        if (walk->block->kind > BLOCK_CALL)
            walk_fail(walk);
        else
            walk_step(walk, &check);
    }
    return walk->block;
}

/* Runs the instructions before the address. */
static bool reach(struct walk *walk, uint64_t address)
{
    if (walk->block && walk->block->kind == BLOCK_UPROBES)
        return true;
    if (!reach_block_of(walk, address))
        return false;

    const uint64_t size = address - walk_address(walk);
    const int count = size ? block_count_instructions(walk->stream, walk->block, size) : 0;
    if (count < 0)
        walk_fail(walk);
    else
        walk->stream->instructions += (uint32_t)count;
    return count >= 0;
}

void walk_interrupt(struct walk *walk, enum flow_kind kind, uint64_t from, uint64_t target)
{
    from = note_interrupt(walk, from);
    if (!reach(walk, from)) {
        walk_start(walk, target);
        return;
    }
    walk_move_to(walk, walk_find_block(walk, target), target);
    flow_stream_emit(walk->stream, (struct flow_event){.kind = (uint8_t)kind,
                                                       .from = from,
                                                       .to = target,
                                                       .target = &walk->block->site});
}

void walk_stop_at(struct walk *walk, uint64_t from)
{
    from = note_interrupt(walk, from);
    if (reach(walk, from))
        stop(walk, from);
}

void walk_confirm(struct walk *walk, uint64_t address)
{
    if (walk->slot == address)
        return;
    if (!reach_block_of(walk, address))
        walk_start(walk, address);
}

void walk_ptwrite(struct walk *walk, uint64_t value)
{
    struct loop_check check = {0};

    while (walk_is_ready(walk) && walk->block->kind != BLOCK_PTWRITE) {
        if (walk->block->kind > BLOCK_CALL)
            walk_fail(walk);
        else
            walk_step(walk, &check);
    }

    /* The value is worth having even where the flow is unknown. */
    const uint64_t from = walk->block ? walk_end_address(walk) - walk->block->last_size : 0;
    if (walk->block)
        walk_branch_to(walk, walk_end_address(walk), 0);
    flow_stream_emit(walk->stream,
                     (struct flow_event){.kind = FLOW_PTWRITE, .from = from, .to = value});
}
