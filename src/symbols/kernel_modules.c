/* Reads /proc/modules, and stores a list of modules in a copy of kallsyms. */
#include "src/symbols/kernel_modules.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/symbols/build_id.h"

#include <inttypes.h>

/* The first line is there even if no module is loaded. Each other line ends in a build ID. */
#define LIST_SYMBOL "auxcap.modules"
#define MODULE_PREFIX "auxcap.module."
#define REPLACED "replaced"

/* Far above what a kernel loads. Each module of a recording costs a search of the list. */
enum { MODULE_LIMIT = 4096 };

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct kernel_module *)left)->name,
                  ((const struct kernel_module *)right)->name);
}

/* A line has the name, the size, three other words, and the address. */
kernel_module_list kernel_modules_read(FILE *file)
{
    AUTO_FREE char *line = NULL;
    kernel_module_list modules = {0};
    size_t capacity = 0;

    if (!file)
        return modules;
    while (getline(&line, &capacity, file) > 0) {
        const char *words[6];
        uint64_t start, size;
        char *rest = line;

        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = strsep(&rest, " \n") ?: "";
        if (number_parse(words[1], &size) && number_parse_hex(words[5], &start) && start)
            *array_push(&modules) = (struct kernel_module){
                xstrdup(words[0]), start, size, .id = build_id_of_loaded_module(words[0])};
    }
    fclose(file);
    array_sort(&modules, compare_names);
    return modules;
}

void kernel_modules_free(kernel_module_list *modules)
{
    array_each (module, modules)
        free(module->name);
    free(modules->items);
    *modules = (kernel_module_list){0};
}

/* A later line about an address overrides an earlier line. */
bool kernel_modules_have(const kernel_module_list *modules, uint64_t start,
                         const struct build_id *id)
{
    for (size_t i = modules->count; i-- > 0;) {
        const struct kernel_module *module = &modules->items[i];

        if (module->start == start)
            return !module->is_replaced && (!id->size || build_id_matches(&module->id, id));
    }
    return false;
}

char *kernel_modules_write_symbols(const kernel_module_list *modules)
{
    char *text = xstrdup("0000000000000000 a " LIST_SYMBOL "\n");

    array_each (module, modules) {
        AUTO_FREE char *id = build_id_text(&module->id);

        text_append(&text, "%016" PRIx64 " a " MODULE_PREFIX "%s\t[%s]\n", module->start,
                    module->is_replaced ? REPLACED : id, module->name);
    }
    return text;
}

bool kernel_modules_read_symbol(kernel_module_list *modules, const struct kernel_symbol *symbol)
{
    const char *id = startswith(symbol->name, MODULE_PREFIX);

    if (id && modules->count < MODULE_LIMIT)
        *array_push(modules) = (struct kernel_module){.start = symbol->address,
                                                      .id = build_id_from_text(id),
                                                      .is_replaced = streq(id, REPLACED)};
    return id || streq(symbol->name, LIST_SYMBOL);
}
