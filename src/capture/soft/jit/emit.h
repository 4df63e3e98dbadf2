/*
 * Emits the code that replaces each kind of instruction, with its state map entries. The emitted
 * code never changes the flags or writes below the stack pointer.
 *
 * A block runs on through conditional branches that are not taken. Only the exit that a thread
 * takes from the block adds a word to the log, and that word counts the branches before it.
 */
#pragma once

#include "src/capture/soft/jit/code_cache.h"

enum {
    INSTRUCTION_LIMIT = 15,
    SIDE_EXIT_LIMIT = 8,
};

struct x86_instruction {
    uint64_t ip;
    uint64_t next;
    uint8_t bytes[INSTRUCTION_LIMIT + 1];
    size_t size;
};

/* A conditional branch, whose taken path is emitted behind the block. */
struct side_exit {
    uint32_t operand;
    uint64_t target;
};

/* The block that is being emitted. To begin, set the first two members and zero the rest. */
struct emitter {
    struct code_cache *cache;
    bool is_traced;
    bool is_copying; /* the last state map entry also covers another copied instruction */
    unsigned side_exit_count;
    struct side_exit side_exits[SIDE_EXIT_LIMIT];
};

/* These may begin a block. The check makes the block stale once the bytes at `ip` differ. */
void emit_probe(struct emitter *emitter, uint64_t ip, bool is_go);
void emit_check(struct emitter *emitter, uint64_t ip, const uint8_t *bytes, size_t size);

void emit_copy(struct emitter *emitter, const struct x86_instruction *instruction);
void emit_constant(struct emitter *emitter, uint64_t ip, enum reg reg, uint64_t value);

/*
 * For an instruction that has been rewritten to use `base` in place of RIP. If the instruction
 * `overwrites` all of `base`, the register is not restored.
 */
void emit_rebased(struct emitter *emitter, const struct x86_instruction *instruction, enum reg base,
                  bool overwrites);

/* `test` holds the opcode of the branch's short form. */
void emit_conditional(struct emitter *emitter, const struct x86_instruction *test, uint64_t target);

/* One of the following ends a block, and then emit_side_exits() completes it. */

/* `kind` is LOG_JUMP or LOG_FALL_THROUGH. The word is left out if it says nothing new. */
void emit_jump(struct emitter *emitter, uint64_t target, enum log_kind kind, bool must_log);
void emit_call(struct emitter *emitter, const struct x86_instruction *call, uint64_t target);
void emit_return(struct emitter *emitter, uint64_t ip, uint32_t popped_bytes);

/* `load` puts the target in RAX. With `uses_rip`, `load` expects its own `next` address in RAX. */
void emit_indirect(struct emitter *emitter, const struct x86_instruction *load, bool uses_rip,
                   bool is_call);
void emit_syscall(struct emitter *emitter, uint64_t ip);
void emit_interrupt(struct emitter *emitter, const struct x86_instruction *instruction);

void emit_side_exits(struct emitter *emitter);

/* A whole block, which passes from traced code to untraced code at `ip`, or the other way. */
void emit_crossing(struct emitter *emitter, uint64_t ip);

/* Lets indirect branches and the runtime find the block. */
void emit_table_entry(struct code_cache *cache, struct block_name name);
