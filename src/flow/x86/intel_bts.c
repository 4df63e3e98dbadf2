/*
 * Follows Intel BTS, which has the source and the target of each taken branch. The code tells what
 * kind of branch each was, and how many instructions ran between two branches.
 */
#include "src/flow/formats.h"
#include "src/flow/x86/blocks.h"
#include "src/trace/stream_reader.h"

#include <elf.h>
#include <sys/param.h>

enum {
    WORD = 8,
    STRAIGHT_BLOCK_LIMIT = 4096, /* blocks in a row without a taken branch */
    INSTRUCTIONS_PER_EVENT_LIMIT = 1 << 30,
};

struct bts_flow {
    struct flow_stream *stream;
    struct block_cache *cache;
    struct stream_reader reader;
    size_t position; /* in the reader's bytes */
    bool is_synchronized;

    struct block *block; /* which is about to run; NULL while the position is not known */
    uint64_t address;    /* of that block */
    bool is_in_gap;
    enum gap_cause gap;
};

/* Where the code leads if no branch is taken. */
struct straight_run {
    struct block *block;
    uint64_t address;
};

static bool is_kernel(uint64_t address)
{
    return (int64_t)address < 0;
}

/* BTS does not record the mode, but the binary tells it. */
static struct block *find_block(struct bts_flow *flow, uint64_t address)
{
    const struct dso *dso = flow_stream_find_code(flow->stream, address).dso;

    return block_cache_get_recent(flow->cache, flow->stream, address,
                                  dso && dso->machine == EM_386 ? X86_MODE_32 : X86_MODE_64);
}

static void begin_gap(struct bts_flow *flow, enum gap_cause cause)
{
    const bool is_about_code = flow->block && !gap_lacks_packets(cause);

    if (!flow->is_in_gap || (cause != flow->gap && gap_lacks_packets(cause)))
        flow_stream_emit(flow->stream,
                         (struct flow_event){.kind = FLOW_GAP,
                                             .cause = (uint8_t)cause,
                                             .from = flow->block ? flow->address : 0,
                                             .target = is_about_code ? &flow->block->site : NULL});
    flow->block = NULL;
    flow->is_in_gap = true;
    flow->gap = cause;
}

/* Missing code makes one gap, however many of its branches the trace has. */
static void start(struct bts_flow *flow, uint64_t address)
{
    struct block *block = find_block(flow, address);

    if (flow->is_in_gap && block->kind == BLOCK_GAP && block->cause == flow->gap)
        return;
    flow->block = block;
    flow->address = address;
    flow->is_in_gap = false;
    flow_stream_emit(flow->stream, (struct flow_event){
                                       .kind = FLOW_START, .to = address, .target = &block->site});
}

/* Whether the next instruction can follow the block's last without a record. */
static bool can_pass(const struct block *block)
{
    return block->kind == BLOCK_NO_BRANCH || block->kind == BLOCK_PTWRITE ||
           block->kind == BLOCK_CONDITIONAL || block->kind == BLOCK_FAR_CALL;
}

/* Looks ahead to the block that holds the address, or to the first block that cannot be passed. */
static struct straight_run look_ahead(struct bts_flow *flow, uint64_t address, bool to_syscall)
{
    struct straight_run run = {flow->block, flow->address};

    for (size_t count = 0; count < STRAIGHT_BLOCK_LIMIT; count++) {
        if (address - run.address < run.block->size || !can_pass(run.block) ||
            (to_syscall && run.block->kind == BLOCK_FAR_CALL))
            break;
        run.address += run.block->size;
        run.block = find_block(flow, run.address);
    }
    return run;
}

/* Runs the block, whose last instruction leads to `target`. */
static void branch(struct bts_flow *flow, enum flow_kind kind, unsigned flags, uint64_t target)
{
    const struct block *block = flow->block;
    struct block *next = find_block(flow, target);

    flow->stream->instructions += block->instructions;
    if (kind == FLOW_JUMP && next->site.function == block->site.function)
        kind = FLOW_LOCAL_JUMP;
    if (kind != FLOW_LOCAL_JUMP ||
        (flow->stream->source->all_branches && !(flags & FLOW_FALLS_THROUGH)))
        flow_stream_emit(flow->stream,
                         (struct flow_event){.kind = (uint8_t)kind,
                                             .flags = (uint8_t)flags,
                                             .size = block->last_size,
                                             .from = flow->address + block->size - block->last_size,
                                             .to = target,
                                             .target = &next->site});
    flow->block = next;
    flow->address = target;
}

static void run_to_block(struct bts_flow *flow, uint64_t address)
{
    while (flow->address != address)
        branch(flow, FLOW_JUMP, FLOW_FALLS_THROUGH, flow->address + flow->block->size);
}

/* How many of the block's instructions lie before the address; -1 if none starts there. */
static int count_before(const struct bts_flow *flow, struct straight_run run, uint64_t address)
{
    const uint64_t size = address - run.address;

    if (size >= MAX(run.block->size, 1U))
        return -1;
    return size ? block_count_instructions(flow->stream, run.block, size) : 0;
}

/*
 * A trace of user code has no record for an entry into the kernel, but has one for the return.
 * A return to another place, as for a signal, leaves open how far the thread had come. If a system
 * call lay ahead, the thread is taken to have made it.
 */
static void return_from_kernel(struct bts_flow *flow, uint64_t target)
{
    struct straight_run run = look_ahead(flow, target, true);
    const int count = count_before(flow, run, target);
    uint64_t stop = count >= 0 ? target : flow->address;

    if (count >= 0 || run.block->kind == BLOCK_FAR_CALL) {
        run_to_block(flow, run.address);
        flow->stream->instructions += count >= 0 ? (uint32_t)count : run.block->instructions;
        stop = count >= 0 ? target : run.address + run.block->size;
    }
    flow_stream_emit(flow->stream, (struct flow_event){.kind = FLOW_STOP, .from = stop});
    start(flow, target);
}

/* Whether the block's last instruction can be the branch, and not the victim of an interrupt. */
static bool ends_in_branch(const struct bts_flow *flow, uint64_t from, uint64_t to)
{
    const struct block *block = flow->block;
    const uint64_t end = flow->address + block->size;
    const uint64_t target = end + (uint64_t)(int64_t)block->displacement;

    if (block->kind < BLOCK_JUMP || block->kind >= BLOCK_UPROBES || from != end - block->last_size)
        return false;
    if (block->kind <= BLOCK_CONDITIONAL)
        return to == (block->mode == X86_MODE_64 ? target : (uint32_t)target);
    return block->kind >= BLOCK_FAR_CALL || is_kernel(from) || !is_kernel(to);
}

static void take_branch(struct bts_flow *flow, uint64_t from, uint64_t to)
{
    static const struct {
        enum flow_kind kind;
        unsigned flags;
    } branches[BLOCK_UPROBES] = {
        [BLOCK_JUMP] = {FLOW_JUMP, 0},
        [BLOCK_CALL] = {FLOW_CALL, 0},
        [BLOCK_CONDITIONAL] = {FLOW_JUMP, FLOW_CONDITIONAL},
        [BLOCK_RETURN] = {FLOW_RETURN, FLOW_INDIRECT},
        [BLOCK_INDIRECT_JUMP] = {FLOW_JUMP, FLOW_INDIRECT},
        [BLOCK_INDIRECT_CALL] = {FLOW_CALL, FLOW_INDIRECT},
        [BLOCK_FAR_CALL] = {FLOW_SYSCALL, FLOW_INDIRECT},
        [BLOCK_FAR_RETURN] = {FLOW_FAR_RETURN, FLOW_INDIRECT},
    };
    const struct straight_run run = look_ahead(flow, from, false);
    const bool is_last = from == run.address + run.block->size - run.block->last_size;
    const int count = is_last ? run.block->instructions - 1 : count_before(flow, run, from);

    if (count >= 0 || run.block->kind == BLOCK_GAP)
        run_to_block(flow, run.address);
    if (count >= 0 && ends_in_branch(flow, from, to)) {
        branch(flow, branches[run.block->kind].kind, branches[run.block->kind].flags, to);
    } else if (count >= 0 && run.block->size && is_kernel(to)) {
        flow->stream->instructions += (uint32_t)count;
        flow->block = find_block(flow, to);
        flow->address = to;
        flow_stream_emit(flow->stream, (struct flow_event){.kind = FLOW_INTERRUPT,
                                                           .from = from,
                                                           .to = to,
                                                           .target = &flow->block->site});
    } else {
        begin_gap(flow, flow->block->kind == BLOCK_GAP ? flow->block->cause : GAP_MISMATCH);
        start(flow, to);
    }
}

static void take_record(struct bts_flow *flow, uint64_t from, uint64_t to)
{
    if (flow->stream->instructions >= INSTRUCTIONS_PER_EVENT_LIMIT)
        flow_stream_emit(flow->stream, (struct flow_event){.kind = FLOW_PROGRESS});
    if (!flow->block)
        start(flow, to);
    else if (flow->block->size && is_kernel(from) && !is_kernel(flow->address))
        return_from_kernel(flow, to);
    else
        take_branch(flow, from, to);
}

/* Returns false if the bytes end within the next record. */
static bool take_packet(struct bts_flow *flow)
{
    const struct packet_ops *packets = &flow->stream->source->recording->decoder->packets;
    const uint8_t *bytes = flow->reader.bytes + flow->position;
    const size_t size = flow->reader.size - flow->position;
    struct packet packet;

    if (size < packets->longest_packet)
        return false;
    if (!flow->is_synchronized) {
        const size_t found = packets->find_sync(bytes, size, 0);

        flow->is_synchronized = found < size;
        flow->position += found < size ? found : (size / WORD - 2) * WORD;
        return flow->is_synchronized;
    }
    packets->next(NULL, bytes, size, 0, &packet);
    flow->position += packet.size;
    if (packet.kind != PACKET_PAD)
        take_record(flow, decode_load_word(bytes), decode_load_word(bytes + WORD));
    return true;
}

static bool decode(void *decoder)
{
    struct bts_flow *flow = decoder;
    struct stream_reader *reader = &flow->reader;

    while (flow->stream->batch->count < FLOW_BATCH_SIZE) {
        if (take_packet(flow))
            continue;
        flow->stream->bytes_read += flow->position;
        if (!stream_reader_next(reader, reader->size - flow->position)) {
            flow_stream_emit(flow->stream, (struct flow_event){.kind = FLOW_PROGRESS});
            return false;
        }
        flow->position = 0;
        if (reader->break_before != STREAM_CONTINUES) {
            begin_gap(flow, reader->break_before == STREAM_LOST ? GAP_LOST : GAP_NOT_TRACED);
            flow->is_synchronized = false;
        }
        break;
    }
    return true;
}

static void *open_stream(struct flow_stream *stream, size_t index, void *cache)
{
    struct recording *recording = stream->source->recording;
    struct bts_flow *flow = xcalloc(1, sizeof *flow);

    *flow = (struct bts_flow){.stream = stream,
                              .cache = cache,
                              .is_synchronized = !recording->info.snapshots,
                              .is_in_gap = recording->info.snapshots,
                              .gap = GAP_NOT_TRACED};
    stream_reader_begin(&flow->reader, recording, index);
    flow_stream_find_thread(stream);
    return flow;
}

static void close_stream(void *decoder)
{
    struct bts_flow *flow = decoder;

    stream_reader_end(&flow->reader);
    free(flow);
}

const struct flow_format intel_bts_flow = {
    .name = "intel_bts",
    .create_cache = block_cache_create,
    .free_cache = block_cache_free,
    .open = open_stream,
    .decode = decode,
    .close = close_stream,
};
