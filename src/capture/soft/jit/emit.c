/* Emits the x86-64 machine code of translated blocks, and the state map entries for that code. */
#include "src/capture/soft/jit/emit.h"

#include "src/capture/soft/runtime_image.h"

#include <string.h>

#define CODE(emitter, literal) put(emitter, literal, sizeof(literal) - 1)

enum { JMP = 0xe9, JRCXZ = 0xe3 };

static uint32_t here(const struct emitter *emitter)
{
    return emitter->cache->used;
}

static void put(struct emitter *emitter, const void *bytes, size_t size)
{
    memcpy(emitter->cache->code + here(emitter), bytes, size);
    emitter->cache->used += (uint32_t)size;
}

static void put8(struct emitter *emitter, unsigned byte)
{
    emitter->cache->code[emitter->cache->used++] = (uint8_t)byte;
}

static void put32(struct emitter *emitter, uint32_t value)
{
    put(emitter, &value, sizeof value);
}

static void jump(struct emitter *emitter, uint32_t destination)
{
    put8(emitter, JMP);
    put32(emitter, destination - (here(emitter) + (uint32_t)sizeof(uint32_t)));
}

static uint32_t in_runtime(uint32_t routine)
{
    return routine - CODE_AT;
}

/* Call resolve_short_jump() with the result, at the jump's target. */
static uint32_t short_jump(struct emitter *emitter, uint8_t opcode)
{
    put8(emitter, opcode);
    put8(emitter, 0);
    return here(emitter);
}

static void resolve_short_jump(const struct emitter *emitter, uint32_t after_jump)
{
    emitter->cache->code[after_jump - 1] = (uint8_t)(here(emitter) - after_jump);
}

/* Returns the offset of the operand, which can be changed atomically. */
static uint32_t open_jump(struct emitter *emitter, const void *opcode, uint32_t size)
{
    static const char *const fillers[] = {"", "\x90", "\x66\x90", "\x0f\x1f\xc0"};
    const uint32_t before_boundary = -(here(emitter) + size) % 16;

    if (before_boundary < COUNT_OF(fillers))
        put(emitter, fillers[before_boundary], before_boundary);
    put(emitter, opcode, size);
    put32(emitter, 0);
    return here(emitter) - (uint32_t)sizeof(uint32_t);
}

static struct block_name name_of(const struct emitter *emitter, uint64_t ip)
{
    return (struct block_name){ip & INT64_MAX, emitter->is_traced};
}

/* While the target is not translated, the jump falls through. */
static void linked_jump(struct emitter *emitter, uint64_t target)
{
    const uint32_t operand = open_jump(emitter, "\xe9", 1);

    code_cache_link(emitter->cache, operand, here(emitter), name_of(emitter, target));
}

/* Returns the entry's index. */
static uint32_t map_state_with(struct emitter *emitter, enum state_kind kind, uint64_t ip,
                               enum reg reg, uint32_t unlogged)
{
    struct code_cache *cache = emitter->cache;

    cache->states[cache->state_count] =
        (struct state_map_entry){ip & (UINT64_MAX >> 8),    kind & 15,          reg & 15,
                                 here(emitter) & INT32_MAX, emitter->is_traced, unlogged};
    emitter->is_copying = kind == STATE_COPY;
    return cache->state_count++;
}

static uint32_t map_state(struct emitter *emitter, enum state_kind kind, uint64_t ip, enum reg reg)
{
    const unsigned not_taken = emitter->is_traced ? emitter->side_exit_count : 0;

    return map_state_with(emitter, kind, ip, reg,
                          not_taken ? log_word(LOG_FALL_THROUGH, not_taken, 0) : 0);
}

static uint32_t add_exit(const struct emitter *emitter, enum log_kind kind, struct block_exit exit)
{
    struct code_cache *cache = emitter->cache;

    *array_push(&cache->exits) = exit;
    return log_word(kind, emitter->side_exit_count, (uint32_t)cache->exits.count - 1);
}

/* mov between a register and gs:[field] */
static void move(struct emitter *emitter, uint8_t opcode, enum reg reg, uint32_t field)
{
    const uint8_t bytes[] = {0x65, reg < 8 ? 0x48 : 0x4c, opcode, (uint8_t)((reg & 7) << 3 | 4),
                             0x25};

    put(emitter, bytes, sizeof bytes);
    put32(emitter, field);
}

static void spill(struct emitter *emitter, enum reg reg)
{
    move(emitter, 0x89, reg, AREA_REGISTER(reg));
}

static void restore(struct emitter *emitter, enum reg reg)
{
    move(emitter, 0x8b, reg, AREA_REGISTER(reg));
}

static void set(struct emitter *emitter, enum reg reg, uint64_t value)
{
    put8(emitter, reg < 8 ? 0x48 : 0x49); /* movabs */
    put8(emitter, 0xb8 + (reg & 7));
    put(emitter, &value, sizeof value);
}

/* RCX, and no other register, must be spilled. */
static void trap(struct emitter *emitter, uint32_t state)
{
    put8(emitter, 0xb9); /* mov ecx, state */
    put32(emitter, state);
    jump(emitter, in_runtime(runtime_image_header()->enter));
}

static void spill_and_trap(struct emitter *emitter, enum state_kind kind, uint64_t ip)
{
    const uint32_t state = map_state(emitter, kind, ip, REG_CX);

    spill(emitter, REG_CX);
    trap(emitter, state);
}

static void load_cursor(struct emitter *emitter)
{
    CODE(emitter, "\x65\x8b\x0c\x25"); /* mov ecx, gs:[cursor] */
    put32(emitter, AREA_CURSOR);
}

/* Between open_entry() and close_entry(), RCX is the position of the entry. */
static void open_entry(struct emitter *emitter, uint32_t word)
{
    load_cursor(emitter);
    CODE(emitter, "\x65\xc7\x01"); /* mov dword gs:[rcx], word */
    put32(emitter, word);
}

static void close_entry(struct emitter *emitter, uint8_t size)
{
    CODE(emitter, "\x8d\x49"); /* lea ecx, [rcx + size] */
    put8(emitter, size);
    CODE(emitter, "\x65\x89\x0c\x25"); /* mov gs:[cursor], ecx */
    put32(emitter, AREA_CURSOR);
}

static uint32_t jump_if_log_is_full(struct emitter *emitter)
{
    CODE(emitter, "\x0f\xb6\xcd"); /* movzx ecx, ch */
    return short_jump(emitter, JRCXZ);
}

/* `kind` is STATE_EXIT, or STATE_CALLED if RCX is spilled. */
static void logged_exit(struct emitter *emitter, enum state_kind kind, uint64_t target,
                        uint32_t word)
{
    const uint32_t state = map_state_with(emitter, kind, target, REG_CX, word);

    if (kind == STATE_EXIT)
        spill(emitter, REG_CX);
    open_entry(emitter, word);
    close_entry(emitter, sizeof word);

    const uint32_t if_full = jump_if_log_is_full(emitter);
    restore(emitter, REG_CX);
    linked_jump(emitter, target);
    resolve_short_jump(emitter, if_full);
    trap(emitter, state);
}

/* RCX is spilled, and the log has nothing to add. */
static void restore_and_jump(struct emitter *emitter, uint64_t target)
{
    const uint32_t state = map_state(emitter, STATE_SPILLED, target, REG_CX);

    restore(emitter, REG_CX);
    linked_jump(emitter, target);
    trap(emitter, state);
}

static void borrow_cx_and_ax(struct emitter *emitter, uint64_t ip)
{
    map_state(emitter, STATE_SPILLING_3, ip, REG_CX);
    spill(emitter, REG_CX);
    spill(emitter, REG_AX);
}

void emit_probe(struct emitter *emitter, uint64_t ip, bool is_go)
{
    spill_and_trap(emitter, is_go ? STATE_GO_PROBE : STATE_PROBE, ip);
}

void emit_check(struct emitter *emitter, uint64_t ip, const uint8_t *bytes, size_t size)
{
    const uint32_t stale_state = map_state(emitter, STATE_STALE, ip, REG_CX);
    const size_t step = size < sizeof(uint32_t) ? 1 : sizeof(uint32_t);

    borrow_cx_and_ax(emitter, ip);

    const uint32_t if_stale = short_jump(emitter, 0xeb); /* jmp */
    restore(emitter, REG_AX);
    trap(emitter, stale_state);
    resolve_short_jump(emitter, if_stale);

    set(emitter, REG_AX, ip);
    for (size_t done = 0; done < size; done += step) {
        const size_t offset = done + step > size ? size - step : done;
        uint32_t expected = 0;

        memcpy(&expected, bytes + offset, step);
        if (step == 1)
            CODE(emitter, "\x0f\xb6\x88"); /* movzx ecx, byte [rax + offset] */
        else
            CODE(emitter, "\x8b\x88"); /* mov ecx, [rax + offset] */
        put32(emitter, (uint32_t)offset);
        CODE(emitter, "\x8d\x89"); /* lea ecx, [rcx - expected] */
        put32(emitter, -expected);
        CODE(emitter, "\xe3\x05"); /* jrcxz over the jmp */
        jump(emitter, if_stale);
    }
    restore(emitter, REG_AX);
    restore(emitter, REG_CX);
}

void emit_copy(struct emitter *emitter, const struct x86_instruction *instruction)
{
    if (!emitter->is_copying)
        map_state(emitter, STATE_COPY, instruction->ip, REG_CX);
    put(emitter, instruction->bytes, instruction->size);
}

void emit_constant(struct emitter *emitter, uint64_t ip, enum reg reg, uint64_t value)
{
    map_state(emitter, STATE_FIXED, ip, REG_CX);
    set(emitter, reg, value);
}

void emit_rebased(struct emitter *emitter, const struct x86_instruction *instruction, enum reg base,
                  bool overwrites)
{
    map_state(emitter, STATE_SPILLING, instruction->ip, base);
    spill(emitter, base);
    set(emitter, base, instruction->next);
    put(emitter, instruction->bytes, instruction->size);
    if (overwrites)
        return;
    map_state(emitter, STATE_SPILLED, instruction->next, base);
    restore(emitter, base);
}

void emit_conditional(struct emitter *emitter, const struct x86_instruction *test, uint64_t target)
{
    struct side_exit *exit = &emitter->side_exits[emitter->side_exit_count];
    const uint8_t opcode = test->bytes[test->size - 1];

    map_state(emitter, STATE_FIXED, test->ip, REG_CX);
    if (opcode >> 4 == 7) {
        *exit = (struct side_exit){open_jump(emitter, (uint8_t[]){0x0f, opcode + 0x10}, 2), target};
        emitter->side_exit_count++;
        return;
    }

    /* loop and jrcxz have only a short form. */
    const uint32_t word =
        emitter->is_traced ? add_exit(emitter, LOG_TAKEN, (struct block_exit){target, 0}) : 0;
    put(emitter, test->bytes, test->size);
    put8(emitter, 2);
    emitter->side_exit_count++;
    map_state(emitter, STATE_FIXED, test->next, REG_CX);

    const uint32_t if_not_taken = short_jump(emitter, 0xeb); /* jmp */
    map_state_with(emitter, STATE_FIXED, target, REG_CX, word);
    *exit = (struct side_exit){open_jump(emitter, "\xe9", 1), target};
    resolve_short_jump(emitter, if_not_taken);
}

void emit_jump(struct emitter *emitter, uint64_t target, enum log_kind kind, bool must_log)
{
    if (emitter->is_traced && (must_log || emitter->side_exit_count)) {
        logged_exit(emitter, STATE_EXIT, target,
                    add_exit(emitter, kind, (struct block_exit){target, 0}));
        return;
    }
    map_state(emitter, STATE_FIXED, target, REG_CX);
    linked_jump(emitter, target);
    spill_and_trap(emitter, STATE_SPILLING, target);
}

/* Pushes the original return address, so that unwinding and longjmp work unchanged. */
static void push_return_address(struct emitter *emitter, uint64_t address)
{
    set(emitter, REG_CX, address);
    put8(emitter, 0x51); /* push rcx */
}

void emit_call(struct emitter *emitter, const struct x86_instruction *call, uint64_t target)
{
    /* Return compression passes over a call to the next instruction, which only fetches RIP. */
    const enum log_kind kind = target == call->next ? LOG_JUMP : LOG_CALL;

    map_state(emitter, STATE_SPILLING, call->ip, REG_CX);
    spill(emitter, REG_CX);
    push_return_address(emitter, call->next);
    if (emitter->is_traced)
        logged_exit(emitter, STATE_CALLED, target,
                    add_exit(emitter, kind, (struct block_exit){target, call->next}));
    else
        restore_and_jump(emitter, target);
}

/* The target is in RAX and in the thread's context. */
static void look_up(struct emitter *emitter, enum log_kind kind, uint64_t ip, uint64_t next)
{
    const struct runtime_header *runtime = runtime_image_header();
    const uint32_t word =
        emitter->is_traced ? add_exit(emitter, kind, (struct block_exit){0, next}) : 0;

    map_state_with(emitter, STATE_AT_TARGET, ip, REG_CX, word);
    if (word)
        open_entry(emitter, word);
    jump(emitter, in_runtime(word ? runtime->log_and_look_up : runtime->look_up_untraced));
}

void emit_indirect(struct emitter *emitter, const struct x86_instruction *load, bool uses_rip,
                   bool is_call)
{
    borrow_cx_and_ax(emitter, load->ip);
    if (uses_rip)
        set(emitter, REG_AX, load->next);
    put(emitter, load->bytes, load->size);
    move(emitter, 0x89, REG_AX, AREA_IP);
    if (is_call)
        push_return_address(emitter, load->next);
    look_up(emitter, is_call ? LOG_INDIRECT_CALL : LOG_INDIRECT_JUMP, load->ip, load->next);
}

void emit_return(struct emitter *emitter, uint64_t ip, uint32_t popped_bytes)
{
    borrow_cx_and_ax(emitter, ip);
    CODE(emitter, "\x48\x8b\x04\x24"); /* mov rax, [rsp] */
    move(emitter, 0x89, REG_AX, AREA_IP);
    CODE(emitter, "\x48\x8d\xa4\x24"); /* lea rsp, [rsp + popped_bytes] */
    put32(emitter, popped_bytes);
    look_up(emitter, LOG_RETURN, ip, 0);
}

void emit_syscall(struct emitter *emitter, uint64_t ip)
{
    spill_and_trap(emitter, STATE_SYSCALL, ip);
}

void emit_interrupt(struct emitter *emitter, const struct x86_instruction *instruction)
{
    emit_copy(emitter, instruction);
    spill_and_trap(emitter, STATE_INTERRUPTED, instruction->next);
}

void emit_side_exits(struct emitter *emitter)
{
    const unsigned count = emitter->side_exit_count;

    for (unsigned i = 0; i < count; i++) {
        const struct side_exit exit = emitter->side_exits[i];
        const uint32_t distance = here(emitter) - (exit.operand + (uint32_t)sizeof(uint32_t));

        emitter->side_exit_count = i;
        if (emitter->is_traced) {
            memcpy(emitter->cache->code + exit.operand, &distance, sizeof distance);
            logged_exit(emitter, STATE_EXIT, exit.target,
                        add_exit(emitter, LOG_TAKEN, (struct block_exit){exit.target, 0}));
        } else {
            code_cache_link(emitter->cache, exit.operand, here(emitter),
                            name_of(emitter, exit.target));
            spill_and_trap(emitter, STATE_SPILLING, exit.target);
        }
    }
}

void emit_crossing(struct emitter *emitter, uint64_t ip)
{
    const uint32_t state = map_state(emitter, STATE_SPILLING_3, ip, REG_DX);

    spill(emitter, REG_CX);
    spill(emitter, REG_AX);
    spill(emitter, REG_DX);
    load_cursor(emitter);

    const uint32_t if_full = jump_if_log_is_full(emitter);
    CODE(emitter, "\x0f\x31"); /* rdtsc */
    open_entry(emitter, add_exit(emitter, emitter->is_traced ? LOG_LEAVE : LOG_ENTER,
                                 (struct block_exit){ip, 0}));
    CODE(emitter, "\x65\x89\x41\x04"); /* mov gs:[rcx + 4], eax */
    CODE(emitter, "\x65\x89\x51\x08"); /* mov gs:[rcx + 8], edx */
    close_entry(emitter, sizeof(uint32_t) + sizeof(uint64_t));
    restore(emitter, REG_DX);
    restore(emitter, REG_AX);
    emitter->is_traced = !emitter->is_traced;
    restore_and_jump(emitter, ip);
    resolve_short_jump(emitter, if_full);
    trap(emitter, state);
}

void emit_table_entry(struct code_cache *cache, struct block_name name)
{
    struct emitter *emitter = &(struct emitter){cache, .is_traced = name.from_traced};
    struct code_block *block = code_cache_block(cache, name);
    uint32_t *slot = code_cache_table_slot(cache, name);
    const uint32_t start = here(emitter);

    if (block->is_in_table)
        return;
    block->is_in_table = true;

    const uint32_t state = map_state(emitter, STATE_AT_TARGET, name.ip, REG_CX);
    set(emitter, REG_CX, -(uint64_t)name.ip);
    CODE(emitter, "\x48\x8d\x0c\x08"); /* lea rcx, [rax + rcx] */
    CODE(emitter, "\xe3\x05");         /* jrcxz over the jmp to the rest of the chain */
    jump(emitter, *slot ? *slot : in_runtime(runtime_image_header()->misses[name.from_traced]));
    restore(emitter, REG_AX);
    restore(emitter, REG_CX);
    linked_jump(emitter, name.ip);
    trap(emitter, state);
    __atomic_store_n(&cache->control->state_count, cache->state_count, __ATOMIC_RELEASE);
    __atomic_store_n(slot, start, __ATOMIC_RELEASE);
}
