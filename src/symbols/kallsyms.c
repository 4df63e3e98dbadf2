/* Parses the lines of /proc/kallsyms. */
#include "src/symbols/kallsyms.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

/* "ADDRESS TYPE NAME", then perhaps a tab and "[MODULE]". */
static bool parse_line(char *line, struct kernel_symbol *symbol)
{
    line[strcspn(line, "\n")] = '\0';

    const char *rest = strsep(&line, "\t");
    symbol->module = line ?: "";
    if (!number_scan_digits(&rest, 16, &symbol->address) || strlen(rest) < strlen(" T "))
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

bool kallsyms_is_kernel_code(const struct kernel_symbol *symbol)
{
    return symbol->type && strchr("tTwW", symbol->type);
}
