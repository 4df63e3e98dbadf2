#include "src/capture/kallsyms.h"

#include "pmu/base/number.h"
#include "src/capture/privilege.h"

#include <string.h>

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

void kallsyms_each(bool (*visit)(void *context, const struct kernel_symbol *symbol), void *context)
{
    FILE *file = privileged_fopen("/proc/kallsyms");
    struct kernel_symbol symbol;
    char line[1024];

    if (!file)
        return;
    while (fgets(line, sizeof line, file) &&
           (!parse_line(line, &symbol) || visit(context, &symbol)))
        ;
    fclose(file);
}

bool is_kernel_code(const struct kernel_symbol *symbol)
{
    return symbol->type && strchr("tTwW", symbol->type);
}
