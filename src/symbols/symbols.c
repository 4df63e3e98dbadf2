#include "src/symbols/symbols.h"

#include <string.h>

static size_t underscores(const char *name)
{
    return strspn(name, "_");
}

static int compare_symbols(const void *left_symbol, const void *right_symbol)
{
    const struct symbol *left = left_symbol;
    const struct symbol *right = right_symbol;
    int order = compare_u64(left->offset, right->offset);

    order = order ? order : compare_u64(left->global, right->global);
    order = order ? order : compare_u64(underscores(right->name), underscores(left->name));
    return order ? order : strcmp(right->name, left->name);
}

void symbols_settle(symbol_list *functions, uint64_t end)
{
    size_t kept = 0;

    /* An exported function is in two tables. */
    array_sort(functions, compare_symbols);
    array_each (symbol, functions) {
        if (kept && compare_symbols(&functions->items[kept - 1], symbol) == 0) {
            functions->items[kept - 1].outdated |= symbol->outdated;
            free(symbol->name);
        } else {
            functions->items[kept++] = *symbol;
        }
    }
    functions->count = kept;

    for (size_t i = kept; i-- > 0;) {
        struct symbol *symbol = &functions->items[i];

        if (i + 1 < kept && symbol[1].offset != symbol->offset)
            end = symbol[1].offset;
        if (!symbol->size && end > symbol->offset)
            symbol->size = end - symbol->offset;
    }
}

const struct symbol *symbol_at(const symbol_list *functions, uint64_t offset)
{
    size_t low = 0;

    for (size_t high = functions->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (functions->items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }

    const struct symbol *symbol = low ? &functions->items[low - 1] : NULL;
    return symbol && offset - symbol->offset < symbol->size ? symbol : NULL;
}

void symbol_file_free(struct symbol_file *file)
{
    array_each (symbol, &file->functions)
        free(symbol->name);
    free(file->functions.items);
    string_list_free(&file->needed);
    free(file->run_path);
    free(file->interpreter);
    *file = (struct symbol_file){0};
}
