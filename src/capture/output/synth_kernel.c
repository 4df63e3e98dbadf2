/* Synthesizes MMAP and BUILD_ID records from /proc/kallsyms and /proc/modules. */
#include "src/capture/output/synth_kernel.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/os/privilege.h"
#include "src/symbols/build_id.h"

#include <sys/utsname.h>

struct kernel_map {
    const char *name;
    uint64_t start;
    uint64_t size;
    uint64_t offset;
};

static void put_map(struct buffer *records, uint64_t sample_type, struct kernel_map map)
{
    const size_t start = record_begin(records, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);

    buffer_put_u32(records, (uint32_t)-1);
    buffer_put_u32(records, 0);
    buffer_put_u64(records, map.start);
    buffer_put_u64(records, map.size);
    buffer_put_u64(records, map.offset);
    buffer_put_padded_text(records, map.name, RECORD_ALIGNMENT);
    sample_id_put(records, sample_type, &(struct sample_id){0});
    record_end(records, start);
}

/* arm64 kernels list _stext but not _text. perf takes the symbol's name from the map's name. */
static bool find_kernel_text(void *context, const struct kernel_symbol *symbol)
{
    struct kernel_map *map = context;

    if (streq(symbol->name, "_text"))
        *map = (struct kernel_map){KERNEL_BINARY "_text", symbol->address, 0, symbol->address};
    else if (streq(symbol->name, "_stext") && !map->name)
        *map = (struct kernel_map){KERNEL_BINARY "_stext", symbol->address, 0, symbol->address};
    else if (streq(symbol->name, "_etext"))
        map->size = symbol->address - map->start;
    return !map->size && (!map->name || map->start);
}

static int compare_with_name(const void *module, const void *name)
{
    return strcmp(((const struct kernel_module *)module)->name, name);
}

/* The kernel calls the module of "kernel/sound/snd-pcm.ko.xz" snd_pcm. */
static const struct kernel_module *module_of_file(const kernel_module_list *modules,
                                                  const char *path)
{
    const char *file_name = file_base_name(path);
    const char *suffix = strstr(file_name, ".ko");
    AUTO_FREE char *name = xstrndup(file_name, suffix ? (size_t)(suffix - file_name) : 0);

    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return array_find(modules, name, compare_with_name);
}

/* Each line of modules.dep starts with the file that modprobe loads, and a colon. */
static void find_module_files(const kernel_module_list *modules, char **paths)
{
    struct utsname names;

    if (!modules->count || uname(&names) != 0)
        return;

    AUTO_FREE char *folder = xasprintf("/lib/modules/%s/", names.release);
    AUTO_FREE char *index_path = xasprintf("%smodules.dep", folder);
    AUTO_FREE char *index = file_read(index_path, 64 * MIB, NULL);
    for (char *rest = index, *line; rest && (line = text_next_line(&rest));) {
        const char *path = strsep(&line, ":");
        const struct kernel_module *module = module_of_file(modules, path);

        if (module && !paths[module - modules->items])
            paths[module - modules->items] = xasprintf("%s%s", *path == '/' ? "" : folder, path);
    }
}

static void put_modules(const kernel_module_list *modules, struct buffer *build_ids,
                        struct buffer *maps, uint64_t sample_type)
{
    AUTO_FREE char **paths = xcalloc(modules->count + 1, sizeof(char *));

    find_module_files(modules, paths);
    array_each (module, modules) {
        AUTO_FREE char *path = paths[module - modules->items] ?: xasprintf("[%s]", module->name);

        if (module->id.size)
            record_put_build_id(build_ids, PERF_RECORD_MISC_KERNEL, path, &module->id);
        put_map(maps, sample_type, (struct kernel_map){path, module->start, module->size, 0});
    }
}

/*
 * perf before 5.12 cannot read an MMAP2 record of the kernel, so the IDs have records of their own.
 * A pipe or a killed recorder has no BUILD_ID section, and depends on those records.
 */
struct kernel_code synth_kernel_put_records(struct buffer *records, uint64_t sample_type)
{
    struct kernel_code kernel = {.id = build_id_of_running_kernel()};
    struct kernel_map text = {0};
    struct buffer maps = {0};

    if (kernel.id.size)
        record_put_build_id(&kernel.build_ids, PERF_RECORD_MISC_KERNEL, KERNEL_BINARY, &kernel.id);
    kallsyms_each(privileges_fopen(KALLSYMS_PATH), find_kernel_text, &text);
    if (text.start && text.size) {
        kernel.text_start = text.start;
        kernel.modules = kernel_modules_read(privileges_fopen(MODULES_PATH));
        put_map(&maps, sample_type, text);
        put_modules(&kernel.modules, &kernel.build_ids, &maps, sample_type);
    }
    buffer_put(records, kernel.build_ids.bytes, kernel.build_ids.size);
    buffer_put(records, maps.bytes, maps.size);
    buffer_free(&maps);
    return kernel;
}

void kernel_code_free(struct kernel_code *kernel)
{
    buffer_free(&kernel->build_ids);
    kernel_modules_free(&kernel->modules);
}

void synth_kernel_put_modules(struct buffer *records, const kernel_module_list *modules,
                              uint64_t sample_type)
{
    put_modules(modules, records, records, sample_type);
}
