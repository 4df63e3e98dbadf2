/* Finds the modules that were loaded or replaced during a recording. */
#include "src/capture/output/module_changes.h"

#include "src/os/privilege.h"

static void add_copy(kernel_module_list *modules, const struct kernel_module *module)
{
    *array_push(modules) = *module;
    modules->items[modules->count - 1].name = xstrdup(module->name);
}

/* The modules of `modules` that `others` lacks. */
static kernel_module_list subtract(const kernel_module_list *modules,
                                   const kernel_module_list *others)
{
    kernel_module_list rest = {0};

    array_each (module, modules) {
        if (!kernel_modules_have(others, module->start, &module->id))
            add_copy(&rest, module);
    }
    return rest;
}

static bool overlaps(const struct kernel_module *module, const kernel_module_list *others)
{
    array_each (other, others) {
        if (module->start < other->start + other->size &&
            other->start < module->start + module->size)
            return true;
    }
    return false;
}

struct module_changes module_changes_since(const kernel_module_list *before)
{
    kernel_module_list now = kernel_modules_read(privileges_fopen(MODULES_PATH));
    kernel_module_list loaded = subtract(&now, before);
    kernel_module_list unloaded = subtract(before, &now);
    struct module_changes changes = {0};

    array_each (module, &loaded) {
        if (!overlaps(module, &unloaded))
            add_copy(&changes.added, module);
    }
    array_each (module, &unloaded) {
        module->is_replaced = overlaps(module, &loaded);
        if (module->is_replaced)
            add_copy(&changes.replaced, module);
    }
    kernel_modules_free(&now);
    kernel_modules_free(&loaded);
    kernel_modules_free(&unloaded);
    return changes;
}

void module_changes_free(struct module_changes *changes)
{
    kernel_modules_free(&changes->added);
    kernel_modules_free(&changes->replaced);
}
