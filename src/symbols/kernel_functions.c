/* Reads a kernel's functions from kallsyms. */
#include "src/symbols/dso_parts.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <sys/param.h>

/* kallsyms lists each module's symbols together, but not in the order of their addresses. */
struct kallsyms_reader {
    struct dso *dso;
    char *module;
    size_t first_symbol; /* of that module */
};

/*
 * kallsyms has no sizes, so a module's last function is taken to be a page long. Otherwise it would
 * cover a module that was loaded behind it at another time.
 */
static void end_module(struct kallsyms_reader *reader)
{
    struct dso *dso = reader->dso;
    uint64_t last = 0;

    for (size_t i = reader->first_symbol; i < dso->symbols.count; i++)
        last = MAX(last, dso->symbols.items[i].offset);
    for (size_t i = reader->first_symbol; i < dso->symbols.count; i++) {
        if (dso->symbols.items[i].offset == last)
            dso->symbols.items[i].size = 4 * KIB;
    }
    dso->code_end = MAX(dso->code_end, last ? last + 4 * KIB : 0);
    reader->first_symbol = dso->symbols.count;
    free(reader->module);
}

static bool add_kernel_symbol(void *context, const struct kernel_symbol *symbol)
{
    struct kallsyms_reader *reader = context;
    struct dso *dso = reader->dso;

    if (!kallsyms_is_kernel_code(symbol) || !symbol->address) {
        dso->lists_modules |= kernel_modules_read_symbol(&dso->modules, symbol);
        return true;
    }
    if (!streq(symbol->module, reader->module ?: "")) {
        end_module(reader);
        reader->module = xstrdup(symbol->module);
    }
    *array_push(&dso->symbols) = (struct symbol){
        .name = *array_push(&dso->copied_names) = xstrdup(symbol->name),
        .offset = symbol->address,
        .kind = symbol_cold_suffix(symbol->name) ? SYMBOL_COLD_PART : SYMBOL_FUNCTION,
        .unsized = true,
        .global = symbol->type != 't',
        .weak = symbol->type == 'W' || symbol->type == 'w',
        /* The linker script's marks share their addresses with functions. */
        .label = endswith(symbol->name, "text_start") || endswith(symbol->name, "text_end")};
    if (!dso->code_start || streq(symbol->name, "_stext"))
        dso->code_start = symbol->address;
    return true;
}

void dso_read_kallsyms(struct dso *dso, FILE *kallsyms)
{
    struct kallsyms_reader reader = {.dso = dso};

    kallsyms_each(kallsyms, add_kernel_symbol, &reader);
    end_module(&reader);
}
