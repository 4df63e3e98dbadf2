#include "src/capture/soft/jit/emit.h"

#include <string.h>

#define AREA(field) ((uint32_t)offsetof(struct thread_area, field))
#define CODE(cache, literal) put(cache, literal, sizeof(literal) - 1)

enum {
    CX = 1 << REG_CX,
    CX_AND_AX = CX | 1 << REG_AX,
    MISS = 0, /* the offset of the trap for an indirect branch, and so an empty slot's value */
};

static void put(struct cache *cache, const void *bytes, size_t size)
{
    memcpy(cache->region->code + cache->used, bytes, size);
    cache->used += (uint32_t)size;
}

static void put8(struct cache *cache, unsigned byte)
{
    cache->region->code[cache->used++] = (uint8_t)byte;
}

static void put32(struct cache *cache, uint32_t value)
{
    put(cache, &value, sizeof value);
}

static void put_distance(struct cache *cache, uint32_t destination)
{
    put32(cache, destination - (cache->used + (uint32_t)sizeof(uint32_t)));
}

/* For a short jump forwards: leave room, then land() where it is to lead. */
static uint32_t leave_room(struct cache *cache)
{
    put8(cache, 0);
    return cache->used;
}

static void land(const struct cache *cache, uint32_t after_jump)
{
    cache->region->code[after_jump - 1] = (uint8_t)(cache->used - after_jump);
}

static void mark(struct cache *cache, uint64_t ip, unsigned spilled, enum branch unlogged)
{
    *array_push(&cache->points) =
        (struct point){ip, cache->used, (uint16_t)spilled, (uint8_t)unlogged, IP_FIXED};
}

static void mark_in_target(struct cache *cache, unsigned spilled, enum branch unlogged)
{
    mark(cache, 0, spilled, unlogged);
    cache->points.items[cache->points.count - 1].ip_is = IP_IN_TARGET;
}

/* mov between a register and gs:[field] */
static void move(struct cache *cache, uint8_t opcode, enum reg reg, uint32_t field)
{
    const uint8_t bytes[] = {0x65, reg < 8 ? 0x48 : 0x4c, opcode, (uint8_t)((reg & 7) << 3 | 4),
                             0x25};

    put(cache, bytes, sizeof bytes);
    put32(cache, field);
}

static void store(struct cache *cache, uint32_t field, enum reg reg)
{
    move(cache, 0x89, reg, field);
}

static void load(struct cache *cache, enum reg reg, uint32_t field)
{
    move(cache, 0x8b, reg, field);
}

static void spill(struct cache *cache, enum reg reg)
{
    store(cache, AREA(spills) + 8 * reg, reg);
}

static void restore(struct cache *cache, enum reg reg)
{
    load(cache, reg, AREA(spills) + 8 * reg);
}

static void set(struct cache *cache, enum reg reg, uint64_t value)
{
    put8(cache, reg < 8 ? 0x48 : 0x49); /* movabs */
    put8(cache, 0xb8 + (reg & 7));
    put(cache, &value, sizeof value);
}

/* Stops under PTRACE_SYSEMU, which unlike int3 disturbs no signal handler. RCX must be spilled. */
static void trap(struct cache *cache)
{
    spill(cache, REG_11);
    CODE(cache, "\x0f\x05"); /* syscall */
}

static void linked_jump(struct cache *cache, uint64_t target)
{
    static const char *const fillers[] = {"", "\x90", "\x66\x90", "\x0f\x1f\xc0"};
    const size_t padding = 3 - cache->used % 4;

    put(cache, fillers[padding], padding);
    CODE(cache, "\xe9\0\0\0\0"); /* jmp */
    cache_link(cache, cache->used - (uint32_t)sizeof(uint32_t), target);
}

/* Between these two, RCX is the entry's number. Afterwards it is 0 if the log is full. */
static void open_entry(struct cache *cache, enum branch branch)
{
    CODE(cache, "\x65\x8b\x0c\x25"); /* mov ecx, gs:[next_entry] */
    put32(cache, AREA(next_entry));
    CODE(cache, "\x65\xc6\x81"); /* mov byte gs:[branches + rcx], branch */
    put32(cache, AREA(branches));
    put8(cache, branch);
}

static void close_entry(struct cache *cache)
{
    CODE(cache, "\x8d\x49\xff");     /* lea ecx, [rcx - 1] */
    CODE(cache, "\x65\x89\x0c\x25"); /* mov gs:[next_entry], ecx */
    put32(cache, AREA(next_entry));
}

static void emit_dispatch(struct cache *cache)
{
    mark_in_target(cache, CX, BRANCH_INDIRECT);
    spill(cache, REG_AX);
    mark_in_target(cache, CX_AND_AX, BRANCH_INDIRECT);
    load(cache, REG_AX, AREA(target));
    open_entry(cache, BRANCH_INDIRECT);
    CODE(cache, "\x65\x48\x89\x04\xcd"); /* mov gs:[destinations + rcx * 8], rax */
    put32(cache, AREA(destinations));
    close_entry(cache);

    mark_in_target(cache, CX_AND_AX, BRANCH_NONE);
    put8(cache, 0xe3); /* jrcxz */
    put8(cache, MISS - (cache->used + 1));
    CODE(cache, "\x0f\xb7\xc8"); /* movzx ecx, ax */
    CODE(cache, "\x48\x8d\x05"); /* lea rax, [code] */
    put_distance(cache, 0);
    CODE(cache, "\x8b\x8c\x88"); /* mov ecx, [rax + table + rcx * 4] */
    put32(cache, (uint32_t)offsetof(struct region, table));
    CODE(cache, "\x48\x8d\x0c\x08"); /* lea rcx, [rax + rcx] */
    load(cache, REG_AX, AREA(target));
    CODE(cache, "\xff\xe1"); /* jmp rcx */
}

void emit_reset(struct cache *cache)
{
    cache_forget(cache);
    cache->used = MISS;
    cache->points.count = 0;
    mark_in_target(cache, CX_AND_AX, BRANCH_NONE);
    trap(cache);
    cache->dispatch = cache->used;
    emit_dispatch(cache);
}

void emit_table_entry(struct cache *cache, uint64_t ip)
{
    struct site *site = cache_site(cache, ip);
    uint32_t *slot = &cache->region->table[(uint16_t)ip];
    const uint32_t start = cache->used;

    if (site->in_table || site->kind != SITE_TRANSLATED)
        return;
    site->in_table = true;
    mark_in_target(cache, CX_AND_AX, BRANCH_NONE);
    set(cache, REG_CX, -ip);
    CODE(cache, "\x48\x8d\x0c\x08"); /* lea rcx, [rax + rcx] */
    CODE(cache, "\xe3\x05\xe9");     /* jrcxz over a jmp to the rest of the chain */
    put_distance(cache, *slot);
    restore(cache, REG_AX);
    restore(cache, REG_CX);
    put8(cache, 0xe9); /* jmp */
    put_distance(cache, site->offset);

    *array_push(&cache->table_slots) = (uint16_t)ip;
    __atomic_store_n(slot, start, __ATOMIC_RELEASE);
}

void emit_copy(struct cache *cache, const struct instruction *instruction)
{
    const struct point *last = &cache->points.items[cache->points.count - 1];

    if (last->ip_is != IP_ADVANCING) {
        mark(cache, instruction->ip, 0, BRANCH_NONE);
        cache->points.items[cache->points.count - 1].ip_is = IP_ADVANCING;
    }
    put(cache, instruction->bytes, instruction->size);
}

static void borrow(struct cache *cache, uint64_t ip, enum reg reg)
{
    mark(cache, ip, 0, BRANCH_NONE);
    spill(cache, reg);
    mark(cache, ip, 1U << reg, BRANCH_NONE);
}

void emit_rebased(struct cache *cache, const struct instruction *instruction, enum reg base)
{
    borrow(cache, instruction->ip, base);
    set(cache, base, instruction->next);
    put(cache, instruction->bytes, instruction->size);
    mark(cache, instruction->next, 1U << base, BRANCH_NONE);
    restore(cache, base);
}

void emit_constant(struct cache *cache, uint64_t ip, enum reg reg, uint64_t value)
{
    mark(cache, ip, 0, BRANCH_NONE);
    set(cache, reg, value);
}

void emit_jump(struct cache *cache, uint64_t target)
{
    mark(cache, target, 0, BRANCH_NONE);
    linked_jump(cache, target);
    borrow(cache, target, REG_CX);
    trap(cache);
}

/* The program's own return address, so that unwinding and longjmp see nothing new. */
static void push_return_address(struct cache *cache, uint64_t address)
{
    set(cache, REG_CX, address);
    put8(cache, 0x51); /* push rcx */
}

void emit_call(struct cache *cache, const struct instruction *call, uint64_t target)
{
    borrow(cache, call->ip, REG_CX);
    push_return_address(cache, call->next);
    mark(cache, target, CX, BRANCH_NONE);
    restore(cache, REG_CX);
    linked_jump(cache, target);
    trap(cache);
}

static void emit_edge(struct cache *cache, uint64_t target, enum branch branch)
{
    mark(cache, target, 0, branch);
    spill(cache, REG_CX);
    mark(cache, target, CX, branch);
    open_entry(cache, branch);
    CODE(cache, "\x65\xc7\x04\xcd"); /* mov dword gs:[destinations + rcx * 8], this point */
    put32(cache, AREA(destinations));
    put32(cache, (uint32_t)cache->points.count - 1);
    close_entry(cache);

    mark(cache, target, CX, BRANCH_NONE);
    put8(cache, 0xe3); /* jrcxz */

    const uint32_t if_full = leave_room(cache);
    restore(cache, REG_CX);
    linked_jump(cache, target);
    land(cache, if_full);
    trap(cache);
}

void emit_conditional(struct cache *cache, const struct instruction *test, uint64_t target)
{
    mark(cache, test->ip, 0, BRANCH_NONE);
    put(cache, test->bytes, test->size);

    const uint32_t if_taken = leave_room(cache);
    emit_edge(cache, test->next, BRANCH_NOT_TAKEN);
    land(cache, if_taken);
    emit_edge(cache, target, BRANCH_TAKEN);
}

static void jump_to_dispatch(struct cache *cache)
{
    mark_in_target(cache, CX, BRANCH_INDIRECT);
    put8(cache, 0xe9); /* jmp */
    put_distance(cache, cache->dispatch);
}

void emit_indirect(struct cache *cache, const struct instruction *load, bool uses_rip, bool is_call)
{
    borrow(cache, load->ip, REG_CX);
    if (uses_rip)
        set(cache, REG_CX, load->next);
    put(cache, load->bytes, load->size);
    store(cache, AREA(target), REG_CX);
    if (is_call)
        push_return_address(cache, load->next);
    jump_to_dispatch(cache);
}

void emit_return(struct cache *cache, uint64_t ip, uint32_t popped_bytes)
{
    borrow(cache, ip, REG_CX);
    CODE(cache, "\x48\x8b\x0c\x24"); /* mov rcx, [rsp] */
    store(cache, AREA(target), REG_CX);
    CODE(cache, "\x48\x8d\xa4\x24"); /* lea rsp, [rsp + popped_bytes] */
    put32(cache, popped_bytes);
    jump_to_dispatch(cache);
}
