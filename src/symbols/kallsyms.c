#include "src/symbols/kallsyms.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <sys/param.h>

/* "ADDRESS TYPE NAME", then perhaps a tab and "[MODULE]". */
static bool parse_line(char *line, struct kernel_symbol *symbol)
{
    const size_t length = strcspn(line, "\t\n");
    const char *rest = line;

    symbol->in_module = line[length] == '\t';
    line[length] = '\0';
    if (!scan_digits(&rest, 16, &symbol->address) || strlen(rest) < strlen(" T "))
        return false;
    symbol->type = rest[1];
    symbol->name = rest + strlen(" T ");
    return true;
}

void kallsyms_each(FILE *list, bool (*visit)(void *context, const struct kernel_symbol *symbol),
                   void *context)
{
    struct kernel_symbol symbol;
    char line[1024];

    if (!list)
        return;
    while (fgets(line, sizeof line, list) &&
           (!parse_line(line, &symbol) || visit(context, &symbol)))
        ;
    fclose(list);
}

bool is_kernel_code(const struct kernel_symbol *symbol)
{
    return symbol->type && strchr("tTwW", symbol->type);
}

static bool add_function(void *context, const struct kernel_symbol *symbol)
{
    struct symbol_file *file = context;

    if (is_kernel_code(symbol) && symbol->address) {
        *array_push(&file->functions) = (struct symbol){.name = xstrdup(symbol->name),
                                                        .address = symbol->address,
                                                        .offset = symbol->address,
                                                        .global = symbol->type == 'T'};
        if (!file->code_start || same_text(symbol->name, "_stext"))
            file->code_start = symbol->address;
        file->code_end = MAX(file->code_end, symbol->address + 4 * KIB);
    }
    return true;
}

void kallsyms_load(FILE *list, struct symbol_file *file)
{
    *file = (struct symbol_file){0};
    kallsyms_each(list, add_function, file);
    symbols_settle(&file->functions, file->code_end);
}
