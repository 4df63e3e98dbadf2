/* Source files and lines from DWARF, through libdw. */
#include "src/symbols/dso_parts.h"

#include "pmu/base/lazy_library.h"
#include "pmu/base/text.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <pthread.h>

#define FUNCTIONS(X)    \
    X(dwarf_attr)       \
    X(dwarf_begin_elf)  \
    X(dwarf_end)        \
    X(dwarf_formstring) \
    X(dwarf_get_units)  \
    X(dwarf_getsrc_die) \
    X(dwarf_lineno)     \
    X(dwarf_linesrc)    \
    X(dwarf_ranges)

/* Not linked, because few commands need it, and it brings two compression libraries. */
DEFINE_LIBRARY(FUNCTIONS)

/* One address range of a compilation unit. */
struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;
};

struct line_table {
    pthread_mutex_t lock; /* libdw fills its caches during lookups */
    bool is_loaded;
    Dwarf *dwarf;
    ARRAY_OF(struct unit_range) ranges; /* by start */
};

static bool has_library;

static void load_libdw(void)
{
    has_library = load_library("libdw.so.1");
}

struct line_table *line_table_create(void)
{
    struct line_table *table = xcalloc(1, sizeof *table);

    pthread_mutex_init(&table->lock, NULL);
    return table;
}

void line_table_free(struct line_table *table)
{
    if (table->dwarf)
        library.dwarf_end(table->dwarf);
    pthread_mutex_destroy(&table->lock);
    free(table->ranges.items);
    free(table);
}

static int compare_ranges(const void *left, const void *right)
{
    return compare_u64(((const struct unit_range *)left)->start,
                       ((const struct unit_range *)right)->start);
}

/* dwarf_addrdie() would need .debug_aranges, which clang does not write. */
static void load_units(const struct dso *dso, struct line_table *table)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct elf_file *file = dso->debug_file.elf ? &dso->debug_file : &dso->file;
    GElf_Shdr header;
    Dwarf_Die die;

    if (!elf_file_section_named(file, ".debug_line", &header))
        return;
    pthread_once(&once, load_libdw);
    table->dwarf = has_library ? library.dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
    if (!table->dwarf)
        return;
    for (Dwarf_CU *unit = NULL;
         library.dwarf_get_units(table->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        Dwarf_Addr base, start, end;
        uint64_t offset;

        for (ptrdiff_t next = 0;
             (next = library.dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
            /* The linker leaves the ranges of discarded functions at address 0. */
            if (start && start < end && dso_offset_of_address(dso, start, &offset))
                *array_push(&table->ranges) = (struct unit_range){start, end, die};
        }
    }
    array_sort(&table->ranges, compare_ranges);
}

static char *find_line(const struct line_table *table, uint64_t address, unsigned *line)
{
    const size_t count = array_lower_bound(
        &table->ranges, &(struct unit_range){.start = address + 1}, compare_ranges);
    struct unit_range *range = count ? &table->ranges.items[count - 1] : NULL;

    if (!range || address >= range->end)
        return NULL;

    Dwarf_Line *row = library.dwarf_getsrc_die(&range->unit, address);
    const char *file = library.dwarf_linesrc(row, NULL, NULL);
    int number = 0;
    if (!file || library.dwarf_lineno(row, &number) != 0 || number <= 0)
        return NULL;

    Dwarf_Attribute attribute;
    const char *folder =
        library.dwarf_formstring(library.dwarf_attr(&range->unit, DW_AT_comp_dir, &attribute));
    *line = (unsigned)number;
    return *file == '/' || !folder || *folder != '/' ? xstrdup(file)
                                                     : xasprintf("%s/%s", folder, file);
}

char *dso_source_line(const struct dso *dso, uint64_t offset, unsigned *line)
{
    struct line_table *table = dso->line_table;

    *line = 0;
    pthread_mutex_lock(&table->lock);
    if (!table->is_loaded)
        load_units(dso, table);
    table->is_loaded = true;

    char *file = find_line(table, dso_elf_address(dso, offset), line);
    pthread_mutex_unlock(&table->lock);
    return file;
}
