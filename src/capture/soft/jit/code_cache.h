/* The translated code of an address space: its blocks, their links, and the state map. */
#pragma once

#include "src/capture/soft/runtime/abi.h"
#include "src/os/procfs.h"
#include "src/util/hashmap.h"

/*
 * A block is found by its address in the program, and by whether the branch to it comes from traced
 * code. If only one side of the branch is traced, the block logs that and jumps to the other block.
 */
struct block_name {
    uint64_t ip : 63;
    uint64_t from_traced : 1;
};

struct code_block {
    struct block_name key;
    uint32_t offset; /* 0 if the block is not translated */
    uint32_t links;  /* 1 + the index of the newest link to this block */
    bool is_in_table;
};

/* The operand of a jump between blocks. */
struct block_link {
    uint32_t operand;
    uint32_t trap;    /* where the jump leads while its block is not translated */
    uint32_t earlier; /* 1 + the index of the previous link to the same block */
};

/* What a word of the log stands for. */
struct block_exit {
    uint64_t target;
    uint64_t return_address; /* of a call */
};

struct page_blocks {
    uint64_t key; /* the number of a page of the program */
    ARRAY_OF(struct block_name) blocks;
};

struct code_cache {
    /* auxcap's views of the shared memory. */
    struct control_page *control;
    uint8_t *code;
    struct state_map_entry *states;
    uint32_t size; /* of each of the last two */

    uint32_t used; /* bytes of code */
    uint32_t state_count;
    ARRAY_OF(struct block_exit) exits;
    ARRAY_OF(struct block_link) links;
    HASHMAP_OF(struct code_block) blocks;
    HASHMAP_OF(struct page_blocks) pages;
};

/* Call code_cache_close() even after a failure. */
bool code_cache_open(struct code_cache *cache, int memfd);
void code_cache_close(struct code_cache *cache);

/* Whether the process has mapped enough of the cache for another `size` bytes of code. */
bool code_cache_has_room(struct code_cache *cache, uint32_t size);

/* Finds the block, or adds it. The pointer is valid until the next block is added. */
struct code_block *code_cache_block(struct code_cache *cache, struct block_name name);
uint32_t *code_cache_table_slot(const struct code_cache *cache, struct block_name name);

/* Makes the finished code at `offset` reachable. `end` is where the program's block ends. */
void code_cache_publish(struct code_cache *cache, struct block_name name, uint64_t end,
                        uint32_t offset);

/* Makes the jump lead to the block whenever that is translated, and to `trap` otherwise. */
void code_cache_link(struct code_cache *cache, uint32_t operand, uint32_t trap,
                     struct block_name name);

/* These drop translations. A thread that is in a dropped block finishes the block. */
void code_cache_drop(struct code_cache *cache, struct block_name name);
void code_cache_drop_range(struct code_cache *cache, struct address_range range);

/* Makes every thread come out of the cache. Only code_cache_empty() may follow. */
void code_cache_unlink_all(struct code_cache *cache);

/* No thread may be in the cache, and no log may refer to its exits. */
void code_cache_empty(struct code_cache *cache);

/* The program's address for an offset in the code, or 0 if only the thread knows the address. */
uint64_t code_cache_original_ip(const struct code_cache *cache, uint64_t offset);
