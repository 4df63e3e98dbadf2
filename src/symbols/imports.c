/* Looks for a name among a dso's functions and its undefined dynamic symbols. */
#include "src/symbols/dso.h"

#include "pmu/base/text.h"

static bool imports(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section_of_type(file, SHT_DYNSYM, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF &&
            streq(elf_strptr(file->elf, header.sh_link, symbol.st_name) ?: "", name))
            return true;
    }
    return false;
}

bool dso_has_or_imports(const struct dso *dso, const char *name)
{
    array_each (symbol, &dso->symbols) {
        if (streq(symbol->name, name))
            return true;
    }
    return imports(&dso->file, name);
}
