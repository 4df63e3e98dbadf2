/* Reads the functions of .symtab and .dynsym, and describes the PLT sections as symbols. */
#include "src/symbols/dso_parts.h"

#include "pmu/base/text.h"

#include <sys/param.h>

enum { VERSION_IS_HIDDEN = 0x8000 };

struct table_reader {
    struct dso *dso;
    const struct elf_file *file;
    bool is_dynamic;
    uint32_t source_file; /* how many STT_FILE symbols have been seen */
};

/* Arm's mapping symbols start with $, and an assembler's local labels with a dot. */
static bool is_code_label(const GElf_Sym *entry, const char *name)
{
    return GELF_ST_TYPE(entry->st_info) == STT_NOTYPE && *name != '$' && *name != '.';
}

/* The room from the symbol to the end of its section, or 0 if that section is not code. */
static uint64_t room_in_section(const struct elf_file *file, const GElf_Sym *entry)
{
    GElf_Shdr header;

    if (!gelf_getshdr(elf_getscn(file->elf, entry->st_shndx), &header) ||
        !(header.sh_flags & SHF_EXECINSTR) || entry->st_value - header.sh_addr >= header.sh_size)
        return 0;
    return header.sh_size - (entry->st_value - header.sh_addr);
}

/* Only .symtab has versions and cold parts in its names. Names in .dynsym are never touched. */
static void parse_name(struct dso *dso, struct symbol *symbol)
{
    const char *version = strchr(symbol->name, '@');

    if (version) {
        symbol->hidden_version = version[1] != '@';
        symbol->name = *array_push(&dso->copied_names) =
            xstrndup(symbol->name, (size_t)(version - symbol->name));
    }
    if (!symbol->global && symbol_cold_suffix(symbol->name))
        symbol->kind = SYMBOL_COLD_PART;
}

static void add_function(const struct table_reader *reader, const GElf_Sym *entry, const char *name,
                         bool hidden_version)
{
    struct dso *dso = reader->dso;
    const unsigned type = GELF_ST_TYPE(entry->st_info);
    const unsigned binding = GELF_ST_BIND(entry->st_info);
    const bool label = is_code_label(entry, name);
    uint64_t offset;

    if ((type != STT_FUNC && type != STT_GNU_IFUNC && !label) || entry->st_shndx == SHN_UNDEF ||
        !dso_offset_of_address(dso, dso_without_thumb_bit(dso, entry->st_value), &offset))
        return;

    const uint64_t room = label || !entry->st_size ? room_in_section(reader->file, entry) : 0;
    if (label && !room)
        return;

    struct symbol *symbol = array_push(&dso->symbols);
    *symbol = (struct symbol){.name = name,
                              .offset = offset,
                              .size = MIN(entry->st_size ?: room, dso->code_end - offset),
                              .source_file = binding == STB_LOCAL ? reader->source_file : 0,
                              .global = binding != STB_LOCAL,
                              .weak = binding == STB_WEAK,
                              .label = label,
                              .unsized = !entry->st_size,
                              .ifunc = type == STT_GNU_IFUNC,
                              .hidden_version = hidden_version};
    if (!reader->is_dynamic)
        parse_name(dso, symbol);
}

/* False if the file has no such table. */
static bool read_table(struct dso *dso, const struct elf_file *file, GElf_Word type)
{
    struct table_reader reader = {.dso = dso, .file = file, .is_dynamic = type == SHT_DYNSYM};
    GElf_Shdr header, unused;
    Elf_Data *table = elf_getdata(elf_file_section_of_type(file, type, &header), NULL);

    if (!table || !gelf_getshdr(elf_getscn(file->elf, header.sh_link), &header))
        return false;

    const char *names = (const char *)elf_file_range(file, header.sh_offset, header.sh_size);
    Elf_Data *versions =
        reader.is_dynamic
            ? elf_getdata(elf_file_section_of_type(file, SHT_GNU_versym, &unused), NULL)
            : NULL;
    GElf_Sym entry;
    for (int i = 0; names && gelf_getsym(table, i, &entry); i++) {
        GElf_Versym version = 0;

        gelf_getversym(versions, i, &version);
        reader.source_file += GELF_ST_TYPE(entry.st_info) == STT_FILE;
        if (entry.st_name && entry.st_name < header.sh_size)
            add_function(&reader, &entry, names + entry.st_name, version & VERSION_IS_HIDDEN);
    }
    return true;
}

/* A static program's .plt has stubs for IFUNCs, and no resolver to call. */
static uint64_t plt_header_size(const struct dso *dso)
{
    GElf_Phdr dynamic;

    if (!elf_file_segment(&dso->file, PT_DYNAMIC, &dynamic))
        return 0;
    if (dso->machine == EM_X86_64 || dso->machine == EM_386)
        return 16;
    return dso->machine == EM_AARCH64 ? 32 : 0;
}

static void add_plt_section(struct dso *dso, const char *name, uint64_t header_size)
{
    GElf_Shdr section;
    uint64_t offset;

    if (!elf_file_section_named(&dso->file, name, &section) ||
        !dso_offset_of_address(dso, section.sh_addr, &offset))
        return;

    const uint64_t size = MIN(section.sh_size, dso->code_end - offset);
    if (header_size && size >= header_size)
        *array_push(&dso->symbols) = (struct symbol){
            .name = name, .offset = offset, .size = header_size, .kind = SYMBOL_PLT_HEADER};
    if (size > header_size)
        *array_push(&dso->symbols) = (struct symbol){.name = name,
                                                     .offset = offset + header_size,
                                                     .size = size - header_size,
                                                     .kind = SYMBOL_PLT_STUB};
}

void dso_read_elf_symbols(struct dso *dso)
{
    read_table(dso, &dso->file, SHT_DYNSYM);
    dso->is_stripped =
        !read_table(dso, &dso->debug_file, SHT_SYMTAB) && !read_table(dso, &dso->file, SHT_SYMTAB);
    add_plt_section(dso, ".plt", plt_header_size(dso));
    add_plt_section(dso, ".plt.sec", 0);
    add_plt_section(dso, ".plt.got", 0);
    add_plt_section(dso, ".iplt", 0);
}
