/* Looks up translated blocks, links the jumps between them, and drops them. */
#include "src/capture/soft/jit/code_cache.h"

#include <sys/mman.h>
#include <sys/param.h>

enum {
    PAGE_BITS = 12,
    FIRST_OFFSET = 16, /* 0 stands for no block */
};

static void *map_region(int memfd, off_t offset, size_t size)
{
    void *region = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, offset);

    return region == MAP_FAILED ? NULL : region;
}

static void forget_blocks(struct code_cache *cache)
{
    array_each (page, &cache->pages)
        free(page->blocks.items);
    hashmap_free(&cache->pages);
    hashmap_free(&cache->blocks);
    cache->links.count = 0;
}

bool code_cache_open(struct code_cache *cache, int memfd)
{
    *cache = (struct code_cache){.control = map_region(memfd, CONTROL_AT, CONTROL_SIZE),
                                 .code = map_region(memfd, CODE_AT, FIRST_CACHE_SIZE),
                                 .states = map_region(memfd, STATES_AT, FIRST_CACHE_SIZE),
                                 .size = FIRST_CACHE_SIZE};
    if (!cache->control || !cache->code || !cache->states)
        return false;
    code_cache_empty(cache);
    return true;
}

void code_cache_close(struct code_cache *cache)
{
    if (cache->control)
        munmap(cache->control, CONTROL_SIZE);
    if (cache->code)
        munmap(cache->code, cache->size);
    if (cache->states)
        munmap(cache->states, cache->size);
    forget_blocks(cache);
    free(cache->links.items);
    free(cache->exits.items);
}

static bool double_views(struct code_cache *cache)
{
    const size_t size = cache->size;
    void *code = mremap(cache->code, size, 2 * size, MREMAP_MAYMOVE);

    if (code == MAP_FAILED)
        return false;
    cache->code = code;

    void *states = mremap(cache->states, size, 2 * size, MREMAP_MAYMOVE);
    if (states == MAP_FAILED) {
        munmap(cache->code + size, size);
        return false;
    }
    cache->states = states;
    cache->size *= 2;
    return true;
}

bool code_cache_has_room(struct code_cache *cache, uint32_t size)
{
    const size_t needed = MAX(cache->used, cache->state_count * sizeof *cache->states) + size;

    while (needed > cache->size &&
           cache->size < MIN(cache->control->cache_size, CACHE_SIZE_LIMIT)) {
        if (!double_views(cache)) {
            cache->control->cannot_grow = true;
            break;
        }
    }
    return needed <= cache->size;
}

struct code_block *code_cache_block(struct code_cache *cache, struct block_name name)
{
    return hashmap_get(&cache->blocks, &name);
}

uint32_t *code_cache_table_slot(const struct code_cache *cache, struct block_name name)
{
    uint32_t *tables = (uint32_t *)((uint8_t *)cache->control + TABLES_AT - CONTROL_AT);

    return &tables[(name.from_traced ? TABLE_SLOTS : 0) + (uint16_t)name.ip];
}

/* An operand never crosses a 16-byte boundary, so a running thread sees it whole, old or new. */
static void set_jump(const struct code_cache *cache, uint32_t operand, uint32_t destination)
{
    typedef uint32_t unaligned_word __attribute__((aligned(1)));

    __atomic_signal_fence(__ATOMIC_RELEASE);
    *(volatile unaligned_word *)(cache->code + operand) =
        destination - (operand + (uint32_t)sizeof(uint32_t));
}

static void set_offset(const struct code_cache *cache, struct code_block *block, uint32_t offset)
{
    block->offset = offset;
    for (uint32_t next = block->links; next; next = cache->links.items[next - 1].earlier) {
        const struct block_link *link = &cache->links.items[next - 1];

        set_jump(cache, link->operand, offset ? offset : link->trap);
    }
}

void code_cache_publish(struct code_cache *cache, struct block_name name, uint64_t end,
                        uint32_t offset)
{
    for (uint64_t number = (uint64_t)name.ip >> PAGE_BITS; number <= (end - 1) >> PAGE_BITS;
         number++) {
        struct page_blocks *page = hashmap_get(&cache->pages, &number);

        *array_push(&page->blocks) = name;
    }
    __atomic_store_n(&cache->control->state_count, cache->state_count, __ATOMIC_RELEASE);
    set_offset(cache, code_cache_block(cache, name), offset);
}

void code_cache_link(struct code_cache *cache, uint32_t operand, uint32_t trap,
                     struct block_name name)
{
    struct code_block *block = code_cache_block(cache, name);

    *array_push(&cache->links) = (struct block_link){operand, trap, block->links};
    block->links = (uint32_t)cache->links.count;
    set_jump(cache, operand, block->offset ? block->offset : trap);
}

void code_cache_drop(struct code_cache *cache, struct block_name name)
{
    set_offset(cache, code_cache_block(cache, name), 0);
}

static void drop_page(struct code_cache *cache, struct page_blocks *page)
{
    array_each (name, &page->blocks)
        code_cache_drop(cache, *name);
    page->blocks.count = 0;
}

void code_cache_drop_range(struct code_cache *cache, struct address_range range)
{
    const uint64_t first = range.start >> PAGE_BITS;
    const uint64_t last = (range.end - 1) >> PAGE_BITS;

    if (last - first > cache->pages.count) {
        array_each (page, &cache->pages) {
            if (page->key >= first && page->key <= last)
                drop_page(cache, page);
        }
        return;
    }
    for (uint64_t number = first; number <= last; number++) {
        struct page_blocks *page = hashmap_find(&cache->pages, &number);

        if (page)
            drop_page(cache, page);
    }
}

void code_cache_unlink_all(struct code_cache *cache)
{
    array_each (link, &cache->links)
        set_jump(cache, link->operand, link->trap);
    array_each (block, &cache->blocks) {
        if (block->is_in_table)
            __atomic_store_n(code_cache_table_slot(cache, block->key), 0, __ATOMIC_RELEASE);
    }
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    forget_blocks(cache);
}

void code_cache_empty(struct code_cache *cache)
{
    cache->used = FIRST_OFFSET;
    cache->states[0] = (struct state_map_entry){.kind = STATE_FIXED};
    cache->control->state_count = cache->state_count = 1;

    /* Exit 0 is that of a block that a signal or a system call has cut short. */
    cache->exits.count = 0;
    *array_push(&cache->exits) = (struct block_exit){0};
}

uint64_t code_cache_original_ip(const struct code_cache *cache, uint64_t offset)
{
    const struct state_map_entry *state = state_map_find(cache->states, cache->state_count, offset);

    return state->ip + (state->kind == STATE_COPY ? offset - state->offset : 0);
}
