/*
 * Takes function bounds and landing pads from .eh_frame, which even a stripped file has. libdw can
 * list FDEs but does not decode their addresses. The format is in the Linux Standard Base.
 */
#include "src/symbols/dso_parts.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/util/bytes.h"

#include <dwarf.h>
#include <sys/param.h>

enum {
    FORMAT_MASK = 0x0f,
    OPCODE_MASK = 0xc0, /* for the instructions that hold an operand in their low bits */
    AUGMENTATION_LIMIT = 16,
    LEB128_LIMIT = 10,
    CALL_SITE_TABLE_LIMIT = 64 * 1024, /* in bytes */
};

/* A part of the file, and the address at which it is loaded. */
struct frame_section {
    struct cursor content;
    uint64_t address;
    bool is_64_bit;
};

struct cie {
    size_t position; /* in the section */
    uint8_t address_encoding;
    uint8_t table_encoding; /* of the address of an FDE's exception table */
    bool has_augmentation_data;
    bool is_signal_frame;
    bool is_valid;
};

static uint8_t take_u8(struct cursor *cursor)
{
    const struct cursor byte = cursor_take(cursor, 1);

    return byte.left ? *byte.bytes : 0;
}

static uint64_t take_leb128(struct cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned i = 0; i < LEB128_LIMIT; i++) {
        const uint8_t byte = take_u8(cursor);

        value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (!(byte & 0x80))
            break;
    }
    return value;
}

/* A DW_EH_PE_* value. An encoding that compilers do not use for addresses sets `overrun`. */
static uint64_t take_encoded(const struct frame_section *section, struct cursor *cursor,
                             uint8_t encoding)
{
    const uint64_t here = section->address + (uint64_t)(cursor->bytes - section->content.bytes);
    const uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? here : 0;

    cursor->overrun |= (encoding & 0x70) > DW_EH_PE_pcrel;
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
        return base + (section->is_64_bit ? cursor_take_u64(cursor) : cursor_take_u32(cursor));
    case DW_EH_PE_uleb128:
        return base + take_leb128(cursor);
    case DW_EH_PE_udata4:
        return base + cursor_take_u32(cursor);
    case DW_EH_PE_sdata4:
        return base + (uint64_t)(int32_t)cursor_take_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + cursor_take_u64(cursor);
    default:
        cursor->overrun = true;
        return 0;
    }
}

static struct cie read_cie(const struct frame_section *section, size_t position)
{
    struct cie cie = {.position = position, .table_encoding = DW_EH_PE_omit};
    struct cursor rest = section->content;
    char augmentation[AUGMENTATION_LIMIT] = "";

    cursor_take(&rest, position);

    struct cursor body = cursor_take(&rest, cursor_take_u32(&rest));
    if (cursor_take_u32(&body) != 0 || body.overrun)
        return cie;

    const uint8_t version = take_u8(&body);
    for (size_t i = 0; i + 1 < sizeof augmentation && (augmentation[i] = (char)take_u8(&body));)
        i++;
    take_leb128(&body); /* the code alignment */
    take_leb128(&body); /* the data alignment */
    if (version == 1)   /* the return address register */
        take_u8(&body);
    else
        take_leb128(&body);
    for (const char *letter = augmentation; *letter; letter++) {
        if (*letter == 'z')
            take_leb128(&body);
        else if (*letter == 'R')
            cie.address_encoding = take_u8(&body);
        else if (*letter == 'L')
            cie.table_encoding = take_u8(&body);
        else if (*letter == 'P')
            take_encoded(section, &body, take_u8(&body) & FORMAT_MASK);
    }
    cie.has_augmentation_data = *augmentation == 'z';
    cie.is_signal_frame = strchr(augmentation, 'S') != NULL;
    cie.is_valid = !body.overrun;
    return cie;
}

/* A function starts with an empty frame. A cold part starts inside its function's frame. */
static bool starts_inside_frame(struct cursor instructions)
{
    const uint8_t opcode = take_u8(&instructions);

    return (opcode & OPCODE_MASK) == DW_CFA_offset || opcode == DW_CFA_def_cfa ||
           opcode == DW_CFA_def_cfa_offset || opcode == DW_CFA_def_cfa_register;
}

/* Linkers put the exception tables in the segment that has .eh_frame. */
static void add_exception_table(struct dso *dso, const struct frame_section *section,
                                const struct cie *cie, struct cursor augmentation,
                                uint64_t function)
{
    const uint64_t address = take_encoded(section, &augmentation, cie->table_encoding);

    if (!augmentation.overrun)
        *array_push(&dso->exception_tables) = (struct exception_table){
            function,
            (uint64_t)(section->content.bytes - dso->file.bytes) + address - section->address};
}

static void add_fde(struct dso *dso, const struct frame_section *section, const struct cie *cie,
                    struct cursor body)
{
    const uint64_t address = take_encoded(section, &body, cie->address_encoding);
    const uint64_t size = take_encoded(section, &body, cie->address_encoding & FORMAT_MASK);
    const struct cursor augmentation =
        cursor_take(&body, cie->has_augmentation_data ? take_leb128(&body) : 0);
    uint64_t offset;

    if (body.overrun || !size || !dso_offset_of_address(dso, address, &offset))
        return;
    if (cie->table_encoding != DW_EH_PE_omit)
        add_exception_table(dso, section, cie, augmentation, offset);
    *array_push(&dso->frames) = (struct symbol){
        .offset = offset,
        .size = MIN(size, dso->code_end - offset),
        .kind = starts_inside_frame(body) && !cie->is_signal_frame ? SYMBOL_COLD_PART
                                                                   : SYMBOL_FUNCTION};
}

static struct frame_section section_at(const struct dso *dso, uint64_t offset, uint64_t size,
                                       uint64_t address)
{
    const uint8_t *bytes = elf_file_range(&dso->file, offset, size);

    return (struct frame_section){{.bytes = bytes ?: dso->file.bytes,
                                   .left = bytes ? (size_t)size : 0,
                                   .swapped = elf_file_is_swapped(&dso->file)},
                                  address,
                                  dso->is_64_bit};
}

/* Without section headers, .eh_frame_hdr points to .eh_frame, which is in the same segment. */
static struct frame_section find_eh_frame(const struct dso *dso)
{
    GElf_Shdr section;
    GElf_Phdr segment;

    if (elf_file_section_named(&dso->file, ".eh_frame", &section))
        return section_at(dso, section.sh_offset, section.sh_size, section.sh_addr);
    if (!elf_file_segment(&dso->file, PT_GNU_EH_FRAME, &segment))
        return section_at(dso, 0, 0, 0);

    const struct frame_section header =
        section_at(dso, segment.p_offset, segment.p_filesz, segment.p_vaddr);
    struct cursor fields = header.content;
    take_u8(&fields); /* the version */

    const uint8_t encoding = take_u8(&fields);
    cursor_take_u16(&fields); /* the encodings of the search table */

    const uint64_t address = take_encoded(&header, &fields, encoding);
    const uint64_t offset = address - segment.p_vaddr + segment.p_offset;
    return section_at(dso, offset, fields.overrun ? 0 : dso->file.size - offset, address);
}

static int compare_tables(const void *left, const void *right)
{
    return compare_u64(((const struct exception_table *)left)->function,
                       ((const struct exception_table *)right)->function);
}

void dso_read_eh_frame(struct dso *dso)
{
    const struct frame_section section = find_eh_frame(dso);
    struct cursor rest = section.content;
    struct cie cie = {.position = SIZE_MAX};

    for (uint32_t length; (length = cursor_take_u32(&rest));) {
        const size_t position = section.content.left - rest.left;
        struct cursor body = cursor_take(&rest, length);
        const uint32_t distance_to_cie = cursor_take_u32(&body);

        if (!distance_to_cie || distance_to_cie > position)
            continue;
        if (cie.position != position - distance_to_cie)
            cie = read_cie(&section, position - distance_to_cie);
        if (cie.is_valid)
            add_fde(dso, &section, &cie, body);
    }
    array_sort(&dso->exception_tables, compare_tables);
}

/* The format is that of the Itanium C++ ABI's personality routine, which Rust uses too. */
uint64_t dso_landing_pad(const struct dso *dso, uint64_t offset)
{
    const size_t next = array_lower_bound(
        &dso->exception_tables, &(struct exception_table){.function = offset}, compare_tables);

    if (!next)
        return 0;

    const struct exception_table *table = &dso->exception_tables.items[next - 1];
    const struct frame_section section =
        section_at(dso, table->offset, dso->file.size - table->offset, 0);
    struct cursor header = section.content;
    if (take_u8(&header) != DW_EH_PE_omit) /* the landing pads are relative to other code */
        return 0;
    if (take_u8(&header) != DW_EH_PE_omit) /* the place of the table of types */
        take_leb128(&header);

    const uint8_t encoding = take_u8(&header);
    const uint64_t size = take_leb128(&header);
    for (struct cursor sites = cursor_take(&header, MIN(size, CALL_SITE_TABLE_LIMIT));
         sites.left && !sites.overrun;) {
        const uint64_t start = table->function + take_encoded(&section, &sites, encoding);
        const uint64_t length = take_encoded(&section, &sites, encoding);
        const uint64_t landing_pad = take_encoded(&section, &sites, encoding);

        take_leb128(&sites); /* the action */
        if (offset - 1 - start < length)
            return landing_pad ? table->function + landing_pad : 0;
    }
    return 0;
}
