/* The kernel reports no mappings of modules, so the recorder compares /proc/modules at the end. */
#pragma once

#include "src/symbols/kernel_modules.h"

/*
 * A module that took the addresses of another module is not in `added`, because the time of
 * the change is not known.
 */
struct module_changes {
    kernel_module_list added;    /* loaded at addresses that were free */
    kernel_module_list replaced; /* unloaded, and another module has their addresses */
};

struct module_changes module_changes_since(const kernel_module_list *before);
void module_changes_free(struct module_changes *changes);
