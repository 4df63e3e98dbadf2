#include "src/symbols/symbols.h"

const char *symbol_file_load(struct symbol_file *file, const char *path)
{
    (void)path;
    *file = (struct symbol_file){0};
    return "this auxcap was built without libelf (libelf-dev)";
}
