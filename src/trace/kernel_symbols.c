/* Chooses among the copies of kallsyms, and tells which modules the chosen copy is right for. */
#include "src/trace/kernel_symbols.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/symbols/buildid_cache.h"

#include <sys/utsname.h>

/* The kernel's image, which the modules' mappings lie beside. NULL if it is not mapped. */
static const struct mapping *kernel_text(const struct recording *recording)
{
    array_each (mapping, &recording->sideband.maps.mappings) {
        if (mapping->binary->anchor)
            return mapping;
    }
    return NULL;
}

static uint64_t kernel_layout(const struct recording *recording)
{
    uint64_t layout = 0;

    array_each (mapping, &recording->sideband.maps.mappings) {
        if (mapping->binary->kind == BINARY_KERNEL)
            layout += buildid_cache_layout_term(mapping->start, &mapping->binary->id);
    }
    return layout;
}

static FILE *open_regular(const char *path)
{
    return path && file_is_regular(path) ? fopen(path, "re") : NULL;
}

/* A list of symbols will do if the kernel lay where it lay in the recording. */
static struct kernel_symbols try_kallsyms(const struct mapping *text, const char *path)
{
    struct dso *dso = dso_open_kernel(open_regular(path), NULL);

    if (streq(path, KALLSYMS_PATH)) {
        dso->modules = kernel_modules_read(fopen(MODULES_PATH, "re"));
        dso->lists_modules = true;
    }
    array_each (symbol, &dso->symbols) {
        if (symbol->offset == text->offset && streq(symbol->name, text->binary->anchor))
            return (struct kernel_symbols){dso, xstrdup(path)};
    }
    dso_close(dso);
    return (struct kernel_symbols){0};
}

/* Without a build ID, the host's name and the kernel's release stand in for the kernel's path. */
static bool is_running(const struct recording *recording, const struct build_id *id)
{
    const struct metadata *metadata = recording_metadata(recording);
    const struct build_id running = build_id_of_running_kernel();
    struct utsname host;

    if (id->size)
        return build_id_matches(&running, id);
    return uname(&host) == 0 && streq(metadata->kernel ?: "", host.release) &&
           streq(metadata->hostname ?: "", host.nodename);
}

struct kernel_symbols kernel_symbols_open(const struct recording *recording, const char *cache,
                                          const char *kcore)
{
    const struct mapping *text = kernel_text(recording);
    struct kernel_symbols found = {0};

    if (recording->input.kallsyms || kcore)
        found.dso = dso_open_kernel(open_regular(recording->input.kallsyms), kcore);
    if (found.dso || !text)
        return found;

    const struct build_id *id = &text->binary->id;
    AUTO_FREE char *of_this_layout = buildid_cache_kallsyms_name(kernel_layout(recording));
    AUTO_FREE char *of_this_boot = buildid_cache_kallsyms_link(text->start);
    char *paths[] = {
        buildid_cache_path(recording->input.archived_code, id, CACHED_KALLSYMS),
        buildid_cache_path(cache, id, of_this_layout),
        is_running(recording, id) ? xstrdup(KALLSYMS_PATH) : NULL,
        buildid_cache_path(cache, id, of_this_boot),
        buildid_cache_path(cache, id, CACHED_KALLSYMS),
        buildid_cache_path(cache, id, CACHED_OLD_KALLSYMS),
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (!found.dso && paths[i])
            found = try_kallsyms(text, paths[i]);
        free(paths[i]);
    }
    return found;
}

void kernel_symbols_close(struct kernel_symbols *symbols)
{
    dso_close(symbols->dso);
    free(symbols->path);
}

/* A copy that perf has made lists no modules, so it is taken on trust, as perf takes it. */
bool kernel_symbols_describe(const struct kernel_symbols *symbols, const struct mapping *mapping)
{
    const struct dso *dso = symbols->dso;

    return !dso || !dso->lists_modules || mapping->binary->anchor ||
           kernel_modules_have(&dso->modules, mapping->start, &mapping->binary->id);
}
