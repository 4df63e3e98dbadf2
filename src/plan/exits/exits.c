/* Sweeps a function's instructions, and then those of each function that it jumps to. */
#include "src/plan/exits/exits.h"

#include "pmu/base/text.h"
#include "src/plan/exits/instruction.h"

/* A tail call to any further function counts as the end of the call. */
enum { PART_LIMIT = 32 };

struct part {
    uint64_t start, size;
};

struct search {
    const struct dso *dso;
    instruction_decoder *decode;
    ARRAY_OF(struct part) parts; /* the function itself is the first */
    struct function_exits *exits;
};

static bool has_part_with(const struct search *search, uint64_t offset)
{
    array_each (part, &search->parts) {
        if (offset - part->start < part->size)
            return true;
    }
    return false;
}

/*
 * A probe in the middle of an instruction would corrupt the program, so the code must decode to its
 * very end, and each jump within it must reach the start of an instruction.
 */
static bool is_all_instructions(const struct search *search, struct part part)
{
    enum { IS_START = 1, IS_TARGET = 2 };
    size_t available = 0;
    const uint8_t *code = dso_code(search->dso, part.start, &available);
    struct instruction instruction;

    if (!code || !part.size || part.size > available)
        return false;

    AUTO_FREE uint8_t *marks = xcalloc((size_t)part.size, 1);
    for (uint64_t at = 0; at < part.size; at += instruction.size) {
        if (!search->decode(code + at, (size_t)(part.size - at), &instruction))
            return false;

        const uint64_t target = at + (uint64_t)instruction.displacement;
        marks[at] |= IS_START;
        if (target < part.size)
            marks[target] |= IS_TARGET;
    }
    /* Older versions of glibc jump over the prefix lock. */
    for (uint64_t at = 0; at < part.size; at++) {
        if (marks[at] == IS_TARGET && code[at - 1] != 0xf0)
            return false;
    }
    return true;
}

static bool add_part(struct search *search, uint64_t start, uint64_t size)
{
    const struct part part = {start, size};

    if (search->parts.count == PART_LIMIT || !is_all_instructions(search, part))
        return false;
    *array_push(&search->parts) = part;
    return true;
}

/* A jump table or an exception can reach a cold part that no direct jump does. */
static void add_cold_parts(struct search *search, uint64_t start)
{
    array_each (symbol, &search->dso->symbols) {
        if (symbol->parent && symbol->parent->offset == start &&
            !has_part_with(search, symbol->offset))
            add_part(search, symbol->offset, symbol->size);
    }
}

static bool follow(struct search *search, uint64_t target)
{
    if (has_part_with(search, target))
        return true;

    const struct symbol *symbol = dso_function_at(search->dso, target);
    return symbol && (symbol->kind == SYMBOL_FUNCTION || symbol->kind == SYMBOL_COLD_PART) &&
           add_part(search, symbol->offset, symbol->size);
}

/* Two probes on the entry would fire in no certain order, so the entry is never an exit. */
static void add_exit(struct search *search, uint64_t offset)
{
    if (offset != search->parts.items[0].start)
        *array_push(&search->exits->offsets) = offset;
}

static void sweep(struct search *search, struct part part)
{
    size_t available;
    const uint8_t *code = dso_code(search->dso, part.start, &available);
    struct instruction instruction = {0};

    for (uint64_t at = 0; at < part.size; at += instruction.size) {
        const bool follows_addition = instruction.kind == INSTRUCTION_ADD_REGISTERS;

        search->decode(code + at, (size_t)(part.size - at), &instruction);

        const enum instruction_kind kind = instruction.kind;
        const bool is_direct = kind == INSTRUCTION_JUMP || kind == INSTRUCTION_CONDITIONAL_JUMP;
        const bool leaves =
            is_direct ? !follow(search, part.start + at + (uint64_t)instruction.displacement)
                      : kind == INSTRUCTION_INDIRECT_JUMP && !follows_addition;

        search->exits->has_unfollowed_jump |= leaves;
        /* A probe on a conditional jump would also fire when the call goes on. */
        if (kind == INSTRUCTION_RETURN || (leaves && kind != INSTRUCTION_CONDITIONAL_JUMP))
            add_exit(search, part.start + at);
    }
}

static instruction_decoder *decoder_for(const struct dso *dso)
{
    if (dso->machine == EM_X86_64 || dso->machine == EM_386)
        return instruction_decoder_x86(dso->machine == EM_X86_64);
    return dso->machine == EM_AARCH64 ? instruction_decode_arm64 : NULL;
}

enum exits_status exits_find(const struct dso *dso, const struct code_range *function,
                             struct function_exits *exits)
{
    struct search search = {.dso = dso, .decode = decoder_for(dso), .exits = exits};

    *exits = (struct function_exits){0};
    if (!search.decode)
        return EXITS_NO_DECODER;
    if (!add_part(&search, function->start, function->size))
        return EXITS_UNREADABLE;
    for (size_t i = 0; i < search.parts.count; i++) {
        add_cold_parts(&search, search.parts.items[i].start);
        sweep(&search, search.parts.items[i]);
    }
    free(search.parts.items);
    return EXITS_FOUND;
}

uint64_t exits_find_entry(const struct dso *dso, const struct code_range *function)
{
    const struct search search = {.dso = dso, .decode = decoder_for(dso)};
    size_t available;
    const uint8_t *code = dso_code(dso, function->start, &available);
    uint64_t after_check = 0, grow_stack = 0;
    struct instruction instruction;

    if (!search.decode ||
        !is_all_instructions(&search, (struct part){function->start, function->size}))
        return function->start;
    for (uint64_t at = 0; at < function->size; at += instruction.size) {
        search.decode(code + at, (size_t)(function->size - at), &instruction);

        /* The first conditional jump leads to morestack(). A large frame has a second such jump. */
        const uint64_t target = at + (uint64_t)instruction.displacement;
        if (instruction.kind == INSTRUCTION_CONDITIONAL_JUMP &&
            (!grow_stack || target == grow_stack)) {
            grow_stack = target;
            after_check = at + instruction.size;
        }

        const struct symbol *callee =
            dso_callee_before(dso, function->start + at + instruction.size);
        if (callee && callee->name && startswith(callee->name, "runtime.morestack"))
            return function->start + after_check;
    }
    return function->start;
}
