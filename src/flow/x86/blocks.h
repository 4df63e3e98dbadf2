/* A cache of x86 code, in blocks that end at a branch. Each block is decoded once. */
#pragma once

#include "src/flow/stream.h"
#include "src/util/hashmap.h"

enum { X86_INSTRUCTION_SIZE_LIMIT = 15 };

enum x86_mode { X86_MODE_64, X86_MODE_32, X86_MODE_16 };

/* By the last instruction. The walk needs no packet to pass the kinds up to BLOCK_CALL. */
enum block_kind {
    BLOCK_NO_BRANCH, /* it ends with its function, or at a limit on its size */
    BLOCK_PTWRITE,
    BLOCK_JUMP,
    BLOCK_CALL,
    BLOCK_CONDITIONAL,
    BLOCK_RETURN,
    BLOCK_INDIRECT_JUMP,
    BLOCK_INDIRECT_CALL,
    BLOCK_FAR_CALL,
    BLOCK_FAR_RETURN,

    /* These have no instructions. */
    BLOCK_UPROBES, /* the kernel's page for uprobes, whose code is never recorded */
    BLOCK_GAP,     /* the code is missing or invalid */
};

/* A block knows its offset and not its address, so all processes share a binary's blocks. */
struct block {
    /* Not taken, or after a call; and taken. They are NULL until the walk has linked them. */
    struct block *next[2];
    uint16_t instructions;
    uint8_t local;     /* bit N is set if next[N] is linked and lies in the same function */
    uint8_t tnt_bits;  /* 1 for a conditional branch, else 0 */
    uint8_t kind;      /* enum block_kind */
    uint8_t last_size; /* of its last instruction */
    uint16_t size;
    struct code_site site;
    int32_t displacement; /* of a direct branch's target, from the end of the block */
    uint8_t mode;         /* enum x86_mode */
    uint8_t cause;        /* enum gap_cause, for BLOCK_GAP */
    bool is_patched;      /* the code changes over time, so nothing may keep a link to the block */
    struct block *neighbour; /* the next block in the same region */
};

/* Blocks are found by their region of code, so that the table is small enough for a CPU's cache. */
struct region_key {
    const struct binary *binary;
    uint64_t number __attribute__((aligned(sizeof(void *))));
    uint32_t version; /* of patched kernel code, or the cause of a gap */
    uint32_t mode;
};

struct region {
    struct region_key key;
    struct block *blocks;
};

/* A target of an indirect branch, which is found again without a search of the maps. */
struct recent_target {
    uint64_t address;
    struct block *block;
    uint64_t maps_valid_until;
    int32_t pid;
    uint32_t mode;
};

enum { RECENT_TARGET_BITS = 13 };

struct block_cache {
    const struct flow_source *source;
    HASHMAP_OF(struct region) regions;
    size_t block_count;
    ARRAY_OF(struct block *) slabs;
    struct recent_target recent[1 << RECENT_TARGET_BITS];
};

/* They have the types that struct flow_format needs. */
void *block_cache_create(const struct flow_source *source);
void block_cache_free(void *cache);

/* The block that starts at this address in the stream's process, at its time. Never NULL. */
struct block *block_cache_get(struct block_cache *cache, struct flow_stream *stream,
                              uint64_t address, enum x86_mode mode);

/* The instructions in the block's first `size` bytes, or -1 if no instruction starts there. */
int block_count_instructions(const struct flow_stream *stream, const struct block *block,
                             uint64_t size);

/* As block_cache_get(), and quicker for an address that comes again. */
static inline struct block *block_cache_get_recent(struct block_cache *cache,
                                                   struct flow_stream *stream, uint64_t address,
                                                   enum x86_mode mode)
{
    struct recent_target *recent = &cache->recent[hash_bucket(address, RECENT_TARGET_BITS)];

    if (recent->address == address && recent->pid == stream->pid && recent->mode == mode &&
        recent->maps_valid_until == stream->maps_valid_until && recent->block)
        return recent->block;

    struct block *block = block_cache_get(cache, stream, address, mode);
    if (!block->is_patched && block->kind != BLOCK_GAP)
        *recent =
            (struct recent_target){address, block, stream->maps_valid_until, stream->pid, mode};
    return block;
}
