#include "src/capture/output/synth_kernel.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/os/privilege.h"
#include "src/symbols/kallsyms.h"

#include <stdio.h>

struct kernel_map {
    const char *name;
    uint64_t start;
    uint64_t size;
    uint64_t offset;
};

static void put_map(struct buffer *records, uint64_t sample_type, struct kernel_map map)
{
    const size_t start = record_begin(records, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);

    put_u32(records, (uint32_t)-1);
    put_u32(records, 0);
    put_u64(records, map.start);
    put_u64(records, map.size);
    put_u64(records, map.offset);
    put_padded_text(records, map.name, RECORD_ALIGNMENT);
    put_trailer(records, sample_type, &(struct trailer){0});
    record_end(records, start);
}

/* arm64 kernels list _stext but not _text. perf finds the symbol's name in the map's. */
static bool find_kernel_text(void *context, const struct kernel_symbol *symbol)
{
    struct kernel_map *map = context;

    if (same_text(symbol->name, "_text"))
        *map = (struct kernel_map){"[kernel.kallsyms]_text", symbol->address, 0, symbol->address};
    else if (same_text(symbol->name, "_stext") && !map->name)
        *map = (struct kernel_map){"[kernel.kallsyms]_stext", symbol->address, 0, symbol->address};
    else if (same_text(symbol->name, "_etext"))
        map->size = symbol->address - map->start;
    return !map->size && (!map->name || map->start);
}

/* A line has the name, the size, three other words, and the address. */
static void put_modules(struct buffer *records, uint64_t sample_type)
{
    FILE *file = privileged_fopen("/proc/modules");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;

    if (!file)
        return;
    while (getline(&line, &capacity, file) > 0) {
        const char *words[6];
        struct kernel_map map = {0};
        char *rest = line;

        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = text_or(strsep(&rest, " \n"), "");

        AUTO_FREE char *name = xasprintf("[%s]", words[0]);
        map.name = name;
        if (parse_number(words[1], &map.size) && parse_hex(words[5], &map.start) && map.start)
            put_map(records, sample_type, map);
    }
    fclose(file);
}

bool put_kernel_maps(struct buffer *records, uint64_t sample_type)
{
    struct kernel_map text = {0};

    kallsyms_each(privileged_fopen(KALLSYMS_PATH), find_kernel_text, &text);
    if (!text.start || !text.size)
        return false;
    put_map(records, sample_type, text);
    put_modules(records, sample_type);
    return true;
}
