#include "src/capture/soft/jit/translate.h"

#include "src/capture/soft/jit/emit.h"

#include <Zydis/Zydis.h>
#include <string.h>

enum {
    BLOCKS_PER_STOP = 12, /* a stop costs as much as translating several */
    INSTRUCTIONS_PER_BLOCK = 128,
    ROOM_PER_STOP = BLOCKS_PER_STOP * (INSTRUCTIONS_PER_BLOCK + 8) * 64,
};

struct decoded {
    struct instruction instruction;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const ZydisDecodedOperand *rip_relative; /* NULL if no operand is */
};

struct successor {
    uint64_t ip;
    bool by_table;
};

struct translation {
    struct cache *cache;
    struct code_map *map;
    struct successor queue[2 * BLOCKS_PER_STOP + 1];
    size_t queued;
};

static ZyanStatus decode_bytes(struct decoded *decoded, size_t available)
{
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);

    const ZyanStatus status = ZydisDecoderDecodeFull(&decoder, decoded->instruction.bytes,
                                                     available, &decoded->info, decoded->operands);
    decoded->rip_relative = NULL;
    for (size_t i = 0; ZYAN_SUCCESS(status) && i < decoded->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP))
            decoded->rip_relative = operand;
    }
    return status;
}

static bool uses_gs(const struct decoded *decoded)
{
    const ZydisMnemonic mnemonic = decoded->info.mnemonic;

    for (size_t i = 0; i < decoded->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];

        if ((operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
             operand->mem.segment == ZYDIS_REGISTER_GS) ||
            (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
             operand->reg.value == ZYDIS_REGISTER_GS &&
             operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true;
    }
    return mnemonic == ZYDIS_MNEMONIC_RDGSBASE || mnemonic == ZYDIS_MNEMONIC_WRGSBASE;
}

static const char *find_obstacle(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *info = &decoded->info;
    const ZydisMnemonic mnemonic = info->mnemonic;

    if (uses_gs(decoded))
        return REASON_GS;
    if (info->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || mnemonic == ZYDIS_MNEMONIC_SYSENTER ||
        mnemonic == ZYDIS_MNEMONIC_IRET || mnemonic == ZYDIS_MNEMONIC_IRETD ||
        mnemonic == ZYDIS_MNEMONIC_IRETQ ||
        (mnemonic == ZYDIS_MNEMONIC_INT && info->raw.imm[0].value.u == 0x80) ||
        (decoded->rip_relative && info->address_width != 64))
        return REASON_32_BIT;
    return mnemonic == ZYDIS_MNEMONIC_XBEGIN ? "it uses transactional memory" : NULL;
}

/* Returns SITE_TRANSLATED for an instruction that can be. */
static enum site_kind decode(struct code_map *map, uint64_t ip, struct decoded *decoded,
                             const char **reason)
{
    struct instruction *instruction = &decoded->instruction;
    const size_t available = code_map_read(map, ip, instruction->bytes, INSTRUCTION_LIMIT);
    const ZyanStatus status = decode_bytes(decoded, available);

    if (status == ZYDIS_STATUS_NO_MORE_DATA)
        return code_map_find(map, ip) ? SITE_VOLATILE : SITE_NO_CODE;
    *reason = ZYAN_SUCCESS(status) ? find_obstacle(decoded)
                                   : "it has an instruction that auxcap does not know";
    if (*reason)
        return SITE_UNSUPPORTED;
    instruction->ip = ip;
    instruction->size = decoded->info.length;
    instruction->next = ip + instruction->size;
    if (decoded->info.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        return SITE_SYSCALL;
    return decoded->info.meta.category == ZYDIS_CATEGORY_INTERRUPT ? SITE_TRAP : SITE_TRANSLATED;
}

static ZydisRegister widest(ZydisRegister reg)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
}

static enum reg number_of(ZydisRegister reg)
{
    return (enum reg)(reg - ZYDIS_REGISTER_RAX);
}

static bool uses_register(const struct decoded *decoded, ZydisRegister reg)
{
    for (size_t i = 0; i < decoded->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];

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

/* The cache is too far away for RIP to reach the operand, so a register stands in for it. */
static void translate_rip_relative(struct cache *cache, struct decoded *decoded)
{
    static const uint8_t bases[] = {6, 7, 5, 3, 2, 1, 0}; /* 4 would call for a SIB byte */
    struct instruction *instruction = &decoded->instruction;
    const unsigned extension = extends_base(&decoded->info) ? 8 : 0;
    uint8_t *modrm = &instruction->bytes[decoded->info.raw.modrm.offset];
    size_t choice = 0;

    if (decoded->info.mnemonic == ZYDIS_MNEMONIC_LEA && decoded->info.operand_width == 64) {
        emit_constant(cache, instruction->ip, number_of(decoded->operands[0].reg.value),
                      instruction->next + (uint64_t)decoded->rip_relative->mem.disp.value);
        return;
    }
    /* No instruction uses all seven. */
    while (choice + 1 < COUNT_OF(bases) &&
           uses_register(decoded, ZYDIS_REGISTER_RAX + extension + bases[choice]))
        choice++;
    *modrm = (uint8_t)(0x80 | (*modrm & 0x38) | bases[choice]);
    emit_rebased(cache, instruction, extension + bases[choice]);
}

/* Turns "jmp OPERAND" or "call OPERAND" into "mov rcx, OPERAND". */
static struct instruction make_load(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *info = &decoded->info;
    const uint8_t *modrm = decoded->instruction.bytes + info->raw.modrm.offset;
    const size_t rest = info->length - info->raw.modrm.offset - 1U;
    const bool keeps_rex = info->attributes & ZYDIS_ATTRIB_HAS_REX && !decoded->rip_relative;
    struct instruction load = {.ip = decoded->instruction.ip, .next = decoded->instruction.next};

    if (info->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS)
        load.bytes[load.size++] = 0x64;
    if (info->address_width == 32)
        load.bytes[load.size++] = 0x67;
    load.bytes[load.size++] =
        (uint8_t)(0x48 | (keeps_rex ? info->raw.rex.X << 1 | info->raw.rex.B : 0));
    load.bytes[load.size++] = 0x8b;
    load.bytes[load.size++] =
        (uint8_t)(REG_CX << 3 | (decoded->rip_relative ? 0x80 | REG_CX : *modrm & 0xc7));
    memcpy(load.bytes + load.size, modrm + 1, rest);
    load.size += rest;
    return load;
}

/* The short form of a conditional branch, without its operand. */
static struct instruction make_test(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *info = &decoded->info;
    struct instruction test = {.ip = decoded->instruction.ip, .next = decoded->instruction.next};

    if (info->address_width == 32) /* loop and jecxz then count in ECX */
        test.bytes[test.size++] = 0x67;
    test.bytes[test.size++] =
        info->opcode_map == ZYDIS_OPCODE_MAP_0F ? 0x70 | (info->opcode & 0xf) : info->opcode;
    return test;
}

static void expect(struct translation *translation, uint64_t ip, bool by_table)
{
    if (translation->queued < COUNT_OF(translation->queue))
        translation->queue[translation->queued++] = (struct successor){ip, by_table};
}

static void translate_branch(struct translation *translation, const struct decoded *decoded)
{
    struct cache *cache = translation->cache;
    const struct instruction *branch = &decoded->instruction;
    const struct ZydisDecodedInstructionRawImm_ *immediate = &decoded->info.raw.imm[0];
    const uint64_t target = branch->next + immediate->value.u;
    const ZydisInstructionCategory category = decoded->info.meta.category;

    if (category == ZYDIS_CATEGORY_RET) {
        emit_return(cache, branch->ip,
                    (uint32_t)sizeof(uint64_t) +
                        (immediate->size ? (uint16_t)immediate->value.u : 0));
    } else if (!immediate->is_relative) {
        const struct instruction load = make_load(decoded);

        emit_indirect(cache, &load, decoded->rip_relative, category == ZYDIS_CATEGORY_CALL);
    } else if (category == ZYDIS_CATEGORY_COND_BR) {
        const struct instruction test = make_test(decoded);

        emit_conditional(cache, &test, target);
        expect(translation, branch->next, false);
    } else if (category == ZYDIS_CATEGORY_CALL) {
        emit_call(cache, branch, target);
    } else {
        emit_jump(cache, target);
    }
    if (immediate->is_relative)
        expect(translation, target, false);
    if (category == ZYDIS_CATEGORY_CALL)
        expect(translation, branch->next, true);
}

/* `decoded` is the block's first instruction. */
static void translate_block(struct translation *translation, struct decoded *decoded)
{
    struct cache *cache = translation->cache;
    const uint64_t start = decoded->instruction.ip;
    const uint32_t offset = cache->used;

    for (size_t count = 1;; count++) {
        const uint64_t next = decoded->instruction.next;
        const char *reason;

        if (decoded->info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) {
            translate_branch(translation, decoded);
            break;
        }
        if (decoded->rip_relative)
            translate_rip_relative(cache, decoded);
        else
            emit_copy(cache, &decoded->instruction);
        if (count == INSTRUCTIONS_PER_BLOCK ||
            decode(translation->map, next, decoded, &reason) != SITE_TRANSLATED) {
            emit_jump(cache, next);
            break;
        }
    }
    cache_publish(cache, start, offset);
}

/* Returns whether that took a new block. */
static bool examine(struct translation *translation, uint64_t ip)
{
    struct site *site = cache_site(translation->cache, ip);
    struct decoded decoded;

    if (site->kind != SITE_UNKNOWN)
        return false;

    const enum site_kind kind = decode(translation->map, ip, &decoded, &site->reason);
    if (kind == SITE_TRANSLATED)
        translate_block(translation, &decoded);
    else
        site->kind = (uint8_t)kind;
    return kind == SITE_TRANSLATED;
}

bool translate_has_room(const struct cache *cache)
{
    return CODE_SIZE - cache->used >= ROOM_PER_STOP;
}

struct site translate(struct cache *cache, struct code_map *map, uint64_t ip, bool by_table)
{
    struct translation translation = {.cache = cache, .map = map};
    size_t blocks = 0;

    expect(&translation, ip, by_table);
    for (size_t i = 0; i < translation.queued && blocks < BLOCKS_PER_STOP; i++) {
        const struct successor successor = translation.queue[i];

        /* What is not in a stable mapping now may be later, so nothing is noted about it. */
        if (!code_map_is_stable(map, successor.ip))
            continue;
        blocks += examine(&translation, successor.ip);
        if (successor.by_table)
            emit_table_entry(cache, successor.ip);
    }
    if (code_map_is_stable(map, ip))
        return *cache_site(cache, ip);
    return (struct site){.kind = code_map_find(map, ip) ? SITE_VOLATILE : SITE_NO_CODE};
}
