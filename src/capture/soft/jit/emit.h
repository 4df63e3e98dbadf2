/*
 * The code that takes the place of each kind of instruction. None of it changes the flags or writes
 * below the stack pointer, and all of it adds the points that describe it.
 */
#pragma once

#include "src/capture/soft/jit/code_cache.h"

enum { INSTRUCTION_LIMIT = 15 };

struct instruction {
    uint64_t ip;
    uint64_t next;
    uint8_t bytes[INSTRUCTION_LIMIT + 1];
    size_t size;
};

/* Empties the cache, and writes the code that all blocks share. No thread may be in it. */
void emit_reset(struct cache *cache);

void emit_copy(struct cache *cache, const struct instruction *instruction);

/* For one that has been rewritten to use `base` where it had RIP. */
void emit_rebased(struct cache *cache, const struct instruction *instruction, enum reg base);
void emit_constant(struct cache *cache, uint64_t ip, enum reg reg, uint64_t value);

/* These end a block. */
void emit_jump(struct cache *cache, uint64_t target);
void emit_call(struct cache *cache, const struct instruction *call, uint64_t target);
void emit_return(struct cache *cache, uint64_t ip, uint32_t popped_bytes);

/* `test` holds the opcode of the branch's short form. */
void emit_conditional(struct cache *cache, const struct instruction *test, uint64_t target);

/* `load` puts the target in RCX. If it `uses_rip`, it expects its own `next` in RCX. */
void emit_indirect(struct cache *cache, const struct instruction *load, bool uses_rip,
                   bool is_call);

/* Lets indirect branches find a site that has been translated. */
void emit_table_entry(struct cache *cache, uint64_t ip);
