/* Translates blocks, and rewrites the instructions that depend on their own address. */
#include "src/capture/soft/jit/translate.h"

#include "src/capture/soft/jit/emit.h"

#include <Zydis/Zydis.h>
#include <string.h>
#include <sys/mman.h>

enum {
    BLOCK_SIZE_LIMIT = 256, /* bytes of the program's code; the last instruction may go beyond */
    INSTRUCTIONS_PER_BLOCK = 64,
};

struct decoded {
    struct x86_instruction instruction;
    ZydisDecodedInstruction info;
    ZydisDecoderContext context;
    bool is_rip_relative;
};

/* Few instructions need these, and decoding them takes long. */
struct operands {
    ZydisDecodedOperand items[ZYDIS_MAX_OPERAND_COUNT];
    size_t count;
};

/* The program's code from `ip` on, and what applies to it. */
struct source_code {
    uint64_t ip;
    struct watched_code watched;
    bool is_traced;
    bool is_volatile;
    uint8_t bytes[BLOCK_SIZE_LIMIT + INSTRUCTION_LIMIT];
    size_t size;
};

static const ZydisDecoder *decoder(void)
{
    static ZydisDecoder instance;
    static bool is_ready;

    if (!is_ready)
        ZydisDecoderInit(&instance, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    is_ready = true;
    return &instance;
}

static ZyanStatus decode(const struct source_code *code, uint64_t ip, struct decoded *decoded)
{
    const size_t offset = ip - code->ip;
    const ZydisDecodedInstruction *info = &decoded->info;
    const ZyanStatus status = ZydisDecoderDecodeInstruction(
        decoder(), &decoded->context, code->bytes + offset, code->size - offset, &decoded->info);

    if (!ZYAN_SUCCESS(status))
        return status;
    decoded->instruction =
        (struct x86_instruction){.ip = ip, .next = ip + info->length, .size = info->length};
    memcpy(decoded->instruction.bytes, code->bytes + offset, info->length);
    decoded->is_rip_relative = info->attributes & ZYDIS_ATTRIB_HAS_MODRM &&
                               info->raw.modrm.mod == 0 && info->raw.modrm.rm == 5 &&
                               info->raw.disp.size;
    return status;
}

static void decode_operands(const struct decoded *decoded, struct operands *operands)
{
    operands->count = decoded->info.operand_count;
    ZydisDecoderDecodeOperands(decoder(), &decoded->context, &decoded->info, operands->items,
                               decoded->info.operand_count);
}

static bool uses_gs(const ZydisDecodedInstruction *info)
{
    enum { MOV_TO_SEGMENT = 0x8e, POP_GS = 0xa9, GS = 5 };

    return info->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS ||
           info->mnemonic == ZYDIS_MNEMONIC_RDGSBASE || info->mnemonic == ZYDIS_MNEMONIC_WRGSBASE ||
           info->mnemonic == ZYDIS_MNEMONIC_LGS ||
           (info->mnemonic == ZYDIS_MNEMONIC_POP && info->opcode == POP_GS) ||
           (info->mnemonic == ZYDIS_MNEMONIC_MOV && info->opcode == MOV_TO_SEGMENT &&
            info->raw.modrm.reg == GS);
}

static enum obstacle obstacle_in(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *info = &decoded->info;
    const ZydisMnemonic mnemonic = info->mnemonic;

    if (uses_gs(info))
        return OBSTACLE_GS;
    if (info->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || mnemonic == ZYDIS_MNEMONIC_SYSENTER ||
        mnemonic == ZYDIS_MNEMONIC_IRET || mnemonic == ZYDIS_MNEMONIC_IRETD ||
        mnemonic == ZYDIS_MNEMONIC_IRETQ ||
        (mnemonic == ZYDIS_MNEMONIC_INT && info->raw.imm[0].value.u == 0x80) ||
        (decoded->is_rip_relative && info->address_width != 64))
        return OBSTACLE_32_BIT;
    return mnemonic == ZYDIS_MNEMONIC_XBEGIN ? OBSTACLE_TRANSACTION : OBSTACLE_NONE;
}

static ZydisRegister widest(ZydisRegister reg)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
}

static enum reg number_of(ZydisRegister reg)
{
    return (enum reg)(reg - ZYDIS_REGISTER_RAX);
}

static bool uses_register(const struct operands *operands, ZydisRegister reg)
{
    for (size_t i = 0; i < operands->count; i++) {
        const ZydisDecodedOperand *operand = &operands->items[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                ? widest(operand->reg.value) == reg
                : operand->type == ZYDIS_OPERAND_TYPE_MEMORY && widest(operand->mem.base) == reg)
            return true;
    }
    return false;
}

/* Whether a prefix moves the ModRM byte's base register up by eight. All but REX invert the bit. */
static bool extends_base(const ZydisDecodedInstruction *info)
{
    switch (info->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        return info->raw.vex.size == 3 && !info->raw.vex.B;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        return !info->raw.evex.B;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        return !info->raw.xop.B;
    default:
        return info->attributes & ZYDIS_ATTRIB_HAS_REX && info->raw.rex.B;
    }
}

/* Whether the instruction only fills a whole register, which can then hold the address first. */
static bool is_plain_load(const struct decoded *decoded, const struct operands *operands)
{
    const ZydisMnemonic mnemonic = decoded->info.mnemonic;
    const ZydisDecodedOperand *first = &operands->items[0];

    return (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_MOVZX ||
            mnemonic == ZYDIS_MNEMONIC_MOVSX || mnemonic == ZYDIS_MNEMONIC_MOVSXD) &&
           first->type == ZYDIS_OPERAND_TYPE_REGISTER && first->size >= 32 &&
           decoded->info.raw.modrm.reg != REG_SP; /* which would call for a SIB byte */
}

/* The operand is out of RIP-relative reach from the cache, so a register replaces RIP. */
static void translate_rip_relative(struct emitter *emitter, const struct decoded *decoded)
{
    static const uint8_t bases[] = {6, 7, 5, 3, 2, 1, 0};
    const ZydisDecodedInstruction *info = &decoded->info;
    struct x86_instruction instruction = decoded->instruction;
    const unsigned extension = extends_base(info) ? 8 : 0;
    uint8_t *modrm = &instruction.bytes[info->raw.modrm.offset];
    struct operands operands;
    size_t choice = 0;

    decode_operands(decoded, &operands);
    if (info->mnemonic == ZYDIS_MNEMONIC_LEA && info->operand_width == 64) {
        emit_constant(emitter, instruction.ip, number_of(operands.items[0].reg.value),
                      instruction.next + (uint64_t)info->raw.disp.value);
    } else if (is_plain_load(decoded, &operands)) {
        if (info->attributes & ZYDIS_ATTRIB_HAS_REX)
            instruction.bytes[info->raw.rex.offset] =
                (instruction.bytes[info->raw.rex.offset] & 0xfe) | info->raw.rex.R;
        *modrm = (uint8_t)(0x80 | (*modrm & 0x38) | info->raw.modrm.reg);
        emit_rebased(emitter, &instruction, number_of(widest(operands.items[0].reg.value)), true);
    } else {
        /* No instruction uses all seven. */
        while (choice + 1 < COUNT_OF(bases) &&
               uses_register(&operands, ZYDIS_REGISTER_RAX + extension + bases[choice]))
            choice++;
        *modrm = (uint8_t)(0x80 | (*modrm & 0x38) | bases[choice]);
        emit_rebased(emitter, &instruction, extension + bases[choice], false);
    }
}

/* Turns "jmp OPERAND" or "call OPERAND" into "mov rax, OPERAND". */
static struct x86_instruction make_load(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *info = &decoded->info;
    const uint8_t *modrm = decoded->instruction.bytes + info->raw.modrm.offset;
    const size_t rest = info->length - info->raw.modrm.offset - 1U;
    const bool keeps_rex = info->attributes & ZYDIS_ATTRIB_HAS_REX && !decoded->is_rip_relative;
    struct x86_instruction load = {.ip = decoded->instruction.ip,
                                   .next = decoded->instruction.next};

    if (info->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS)
        load.bytes[load.size++] = 0x64;
    if (info->address_width == 32)
        load.bytes[load.size++] = 0x67;
    load.bytes[load.size++] =
        (uint8_t)(0x48 | (keeps_rex ? info->raw.rex.X << 1 | info->raw.rex.B : 0));
    load.bytes[load.size++] = 0x8b;
    load.bytes[load.size++] =
        (uint8_t)(REG_AX << 3 | (decoded->is_rip_relative ? 0x80 | REG_AX : *modrm & 0xc7));
    memcpy(load.bytes + load.size, modrm + 1, rest);
    load.size += rest;
    return load;
}

/* The short form of a conditional branch, without its operand. */
static struct x86_instruction make_test(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *info = &decoded->info;
    struct x86_instruction test = {.ip = decoded->instruction.ip,
                                   .next = decoded->instruction.next};

    if (info->address_width == 32) /* loop and jecxz then count in ECX */
        test.bytes[test.size++] = 0x67;
    test.bytes[test.size++] =
        info->opcode_map == ZYDIS_OPCODE_MAP_0F ? 0x70 | (info->opcode & 0xf) : info->opcode;
    return test;
}

static bool is_conditional(const struct decoded *decoded)
{
    return decoded->info.meta.category == ZYDIS_CATEGORY_COND_BR &&
           decoded->info.raw.imm[0].is_relative;
}

static bool transfers_control(const struct decoded *decoded)
{
    return (decoded->info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE && !is_conditional(decoded)) ||
           decoded->info.mnemonic == ZYDIS_MNEMONIC_SYSCALL ||
           decoded->info.meta.category == ZYDIS_CATEGORY_INTERRUPT;
}

/* A branch that may leave the traced code is logged, because the encoder has to know its kind. */
static bool may_leave(const struct source_code *code, const struct translator *translator,
                      uint64_t target)
{
    return translator->watches->has_ranges && (target < code->ip || target >= code->watched.end);
}

static void translate_transfer(struct emitter *emitter, const struct decoded *decoded,
                               bool must_log)
{
    const struct x86_instruction *branch = &decoded->instruction;
    const struct ZydisDecodedInstructionRawImm_ *immediate = &decoded->info.raw.imm[0];
    const ZydisInstructionCategory category = decoded->info.meta.category;

    if (decoded->info.mnemonic == ZYDIS_MNEMONIC_SYSCALL) {
        emit_syscall(emitter, branch->next - SYSCALL_SIZE);
    } else if (category == ZYDIS_CATEGORY_INTERRUPT) {
        emit_interrupt(emitter, branch);
    } else if (category == ZYDIS_CATEGORY_RET) {
        emit_return(emitter, branch->ip,
                    (uint32_t)sizeof(uint64_t) +
                        (immediate->size ? (uint16_t)immediate->value.u : 0));
    } else if (!immediate->is_relative) {
        const struct x86_instruction load = make_load(decoded);

        emit_indirect(emitter, &load, decoded->is_rip_relative, category == ZYDIS_CATEGORY_CALL);
    } else if (category == ZYDIS_CATEGORY_CALL) {
        emit_call(emitter, branch, branch->next + immediate->value.u);
    } else {
        emit_jump(emitter, branch->next + immediate->value.u, LOG_JUMP, must_log);
    }
}

static void translate_instruction(struct emitter *emitter, const struct decoded *decoded)
{
    if (is_conditional(decoded)) {
        const struct x86_instruction test = make_test(decoded);

        emit_conditional(emitter, &test, test.next + decoded->info.raw.imm[0].value.u);
    } else if (decoded->is_rip_relative) {
        translate_rip_relative(emitter, decoded);
    } else {
        emit_copy(emitter, &decoded->instruction);
    }
}

/* Whether the instruction could change the instructions that follow it. */
static bool writes_beyond_stack(const struct decoded *decoded)
{
    struct operands operands;

    decode_operands(decoded, &operands);
    for (size_t i = 0; i < operands.count; i++) {
        const ZydisDecodedOperand *operand = &operands.items[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base != ZYDIS_REGISTER_RSP &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return true;
    }
    return false;
}

/* Returns the number of instructions in the block. The first instruction is decoded already. */
static size_t decode_block(const struct source_code *code, struct decoded *block)
{
    unsigned conditionals = 0;

    for (size_t count = 1;; count++) {
        const struct decoded *last = &block[count - 1];
        const uint64_t next = last->instruction.next;

        conditionals += is_conditional(last);
        if (transfers_control(last) || last->info.mnemonic == ZYDIS_MNEMONIC_UD2 ||
            conditionals == SIDE_EXIT_LIMIT || count == INSTRUCTIONS_PER_BLOCK ||
            next >= code->watched.end || next - code->ip >= BLOCK_SIZE_LIMIT ||
            (code->is_volatile && writes_beyond_stack(last)) ||
            !ZYAN_SUCCESS(decode(code, next, &block[count])) || obstacle_in(&block[count]))
            return count;
    }
}

static void add_successor(const struct translator *translator, uint64_t ip, bool from_traced,
                          bool is_looked_up)
{
    struct successors *successors = translator->successors;

    if (successors->count < SUCCESSOR_LIMIT)
        successors->items[successors->count++] =
            (struct successor){{ip & INT64_MAX, from_traced}, is_looked_up};
}

static void add_successors(const struct translator *translator, const struct decoded *last,
                           bool is_traced)
{
    const uint64_t next = last->instruction.next;

    if (last->info.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        add_successor(translator, next, false, true);
    if (!transfers_control(last) && last->info.mnemonic != ZYDIS_MNEMONIC_UD2)
        add_successor(translator, next, is_traced, false);
    if (transfers_control(last) && last->info.raw.imm[0].is_relative)
        add_successor(translator, next + last->info.raw.imm[0].value.u, is_traced, false);
    if (last->info.meta.category == ZYDIS_CATEGORY_CALL)
        add_successor(translator, next, is_traced, true);
}

static void emit_block(const struct translator *translator, const struct source_code *code,
                       struct decoded *block)
{
    struct emitter emitter = {translator->cache, .is_traced = code->is_traced};
    const uint32_t offset = translator->cache->used;
    const struct decoded *last = &block[decode_block(code, block) - 1];
    const uint64_t end = last->instruction.next;

    if (code->watched.has_probe)
        emit_probe(&emitter, code->ip, code->watched.is_go);
    if (code->is_volatile)
        emit_check(&emitter, code->ip, code->bytes, end - code->ip);
    for (const struct decoded *decoded = block; decoded < last; decoded++)
        translate_instruction(&emitter, decoded);
    if (transfers_control(last)) {
        translate_transfer(&emitter, last,
                           may_leave(code, translator, end + last->info.raw.imm[0].value.u));
    } else {
        translate_instruction(&emitter, last);
        emit_jump(&emitter, end, LOG_FALL_THROUGH, may_leave(code, translator, end));
    }
    add_successors(translator, last, code->is_traced);
    for (unsigned i = 0; i < emitter.side_exit_count; i++)
        add_successor(translator, emitter.side_exits[i].target, code->is_traced, false);
    emit_side_exits(&emitter);
    code_cache_publish(translator->cache,
                       (struct block_name){code->ip & INT64_MAX, code->is_traced}, end, offset);
}

static enum obstacle obstacle_of(const struct code_map_entry *mapping)
{
    /* The kernel emulates the calls to the vsyscall page, whose address is its own. */
    if ((int64_t)mapping->code.range.start < 0 ||
        (mapping->stability == CODE_VOLATILE && !(mapping->code.protection & PROT_READ)))
        return OBSTACLE_UNREADABLE_CODE;
    return mapping->stability == CODE_WITH_RSEQ ? OBSTACLE_RSEQ : OBSTACLE_NONE;
}

static struct translation translate_code(const struct translator *translator,
                                         struct source_code *code)
{
    struct decoded block[INSTRUCTIONS_PER_BLOCK];

    code->size = code_map_read(translator->map, code->ip, code->bytes, sizeof code->bytes);

    const ZyanStatus status = decode(code, code->ip, block);
    if (status == ZYDIS_STATUS_NO_MORE_DATA)
        return (struct translation){.has_code = false};

    const enum obstacle obstacle =
        ZYAN_SUCCESS(status) ? obstacle_in(block) : OBSTACLE_UNKNOWN_INSTRUCTION;
    if (!obstacle)
        emit_block(translator, code, block);
    return (struct translation){true, code->is_volatile && code->watched.is_wanted, obstacle};
}

static struct translation translate_in(const struct translator *translator,
                                       const struct code_map_entry *mapping,
                                       struct successor wanted)
{
    struct code_cache *cache = translator->cache;
    const struct block_name name = wanted.name;
    const uint64_t ip = name.ip;
    struct translation result = {.has_code = true};
    struct source_code code;

    code.ip = ip;
    code.watched = watches_look_up(translator->watches, mapping, ip);
    code.is_volatile = mapping->stability != CODE_STABLE;
    code.is_traced = code.watched.is_wanted && !code.is_volatile;
    if (!code_cache_block(cache, (struct block_name){name.ip, code.is_traced})->offset)
        result = translate_code(translator, &code);
    if (result.obstacle || !result.has_code)
        return result;

    if (!code_cache_block(cache, name)->offset) {
        const uint32_t offset = cache->used;

        emit_crossing(&(struct emitter){cache, .is_traced = name.from_traced}, ip);
        code_cache_publish(cache, name, ip + 1, offset);
    }
    if (wanted.is_looked_up)
        emit_table_entry(cache, name);
    return result;
}

struct translation translate_block(const struct translator *translator, uint64_t ip,
                                   bool from_traced)
{
    struct code_map_entry *mapping = code_map_find(translator->map, ip);

    if (!mapping)
        return (struct translation){.has_code = false};
    code_map_check(translator->map, mapping, translator->tid);
    if (obstacle_of(mapping))
        return (struct translation){.has_code = true, .obstacle = obstacle_of(mapping)};
    translator->successors->count = translator->successors->done = 0;
    return translate_in(translator, mapping,
                        (struct successor){{ip & INT64_MAX, from_traced}, true});
}

bool translate_ahead(const struct translator *translator)
{
    struct successors *successors = translator->successors;

    if (successors->done == successors->count ||
        !code_cache_has_room(translator->cache, TRANSLATION_SIZE_LIMIT))
        return false;

    const struct successor next = successors->items[successors->done++];
    const struct code_map_entry *mapping = code_map_find(translator->map, next.name.ip);
    if (mapping && mapping->stability == CODE_STABLE)
        translate_in(translator, mapping, next);
    return true;
}
