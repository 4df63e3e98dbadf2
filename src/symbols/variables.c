/* Reads the STT_OBJECT symbols, which only the report on shared cache lines needs. */
#include "src/symbols/variables.h"

#include <string.h>

/* False if the file has no such table. */
static bool read_table(variable_list *variables, const struct elf_file *file, GElf_Word type)
{
    GElf_Shdr header;
    Elf_Data *table = elf_getdata(elf_file_section_of_type(file, type, &header), NULL);
    GElf_Sym entry;

    if (!table || !gelf_getshdr(elf_getscn(file->elf, header.sh_link), &header))
        return false;

    const char *names = (const char *)elf_file_range(file, header.sh_offset, header.sh_size);
    for (int i = 0; names && gelf_getsym(table, i, &entry); i++) {
        if (GELF_ST_TYPE(entry.st_info) == STT_OBJECT && entry.st_size && entry.st_name &&
            entry.st_name < header.sh_size && entry.st_shndx != SHN_UNDEF &&
            entry.st_shndx != SHN_ABS)
            *array_push(variables) =
                (struct variable){entry.st_value, entry.st_size, names + entry.st_name};
    }
    return true;
}

/*
 * Of several names for one address, the last is the largest, and then has the fewest underscores.
 */
static int compare_variables(const void *left_variable, const void *right_variable)
{
    const struct variable *left = left_variable, *right = right_variable;

    return compare_u64(left->address, right->address)
               ?: compare_u64(left->size, right->size)
               ?: compare_u64(strspn(right->name, "_"), strspn(left->name, "_"))
               ?: strcmp(right->name, left->name);
}

variable_list variables_read(const struct dso *dso)
{
    variable_list variables = {0};

    if (!read_table(&variables, &dso->debug_file, SHT_SYMTAB) &&
        !read_table(&variables, &dso->file, SHT_SYMTAB))
        read_table(&variables, &dso->file, SHT_DYNSYM);
    array_sort(&variables, compare_variables);
    return variables;
}

static int starts_at_or_before(const void *variable, const void *address)
{
    return ((const struct variable *)variable)->address <= *(const uint64_t *)address ? -1 : 1;
}

const struct variable *variables_find(const variable_list *variables, uint64_t address)
{
    const size_t count = array_lower_bound(variables, &address, starts_at_or_before);
    const struct variable *variable = count ? &variables->items[count - 1] : NULL;

    return variable && address - variable->address < variable->size ? variable : NULL;
}
