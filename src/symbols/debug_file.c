/* Finds a stripped file's separate debug file, in the places where GDB and perf look. */
#include "src/symbols/dso_parts.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/symbols/buildid_cache.h"
#include "src/util/bytes.h"

#include <libgen.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* The content of .gnu_debuglink. */
struct debug_link {
    const char *name; /* NULL if there is no link */
    uint32_t crc;
};

static struct debug_link read_debug_link(const struct elf_file *file)
{
    GElf_Shdr header;
    const Elf_Data *data =
        elf_getdata(elf_file_section_named(file, ".gnu_debuglink", &header), NULL);

    if (!data || !data->d_buf)
        return (struct debug_link){0};

    struct cursor content = {
        .bytes = data->d_buf, .left = data->d_size, .swapped = elf_file_is_swapped(file)};
    cursor_take(&content, round_up(strnlen(data->d_buf, data->d_size) + 1, sizeof(uint32_t)));

    const uint32_t crc = cursor_take_u32(&content);
    return (struct debug_link){content.overrun ? NULL : data->d_buf, crc};
}

/* The checksum is for a file without a build ID. */
static bool try_file(struct dso *dso, const char *path, uint32_t crc)
{
    struct elf_file *file = &dso->debug_file;
    GElf_Shdr header;

    if (elf_file_open(file, path))
        return false;
    if (elf_file_section_of_type(file, SHT_SYMTAB, &header) &&
        (dso->id.size ? build_id_matches(&file->id, &dso->id)
                      : crc32_z(0, file->bytes, file->size) == crc)) {
        dso->debug_path = xstrdup(path);
        return true;
    }
    elf_file_close(file);
    return false;
}

static bool try_build_id(struct dso *dso, const char *root)
{
    if (!dso->id.size)
        return false;

    AUTO_FREE char *id = build_id_text(&dso->id);
    AUTO_FREE char *path = xasprintf("%s" DEBUG_ROOT "/.build-id/%.2s/%s.debug", root, id, id + 2);
    return try_file(dso, path, 0);
}

/* The file may be a copy in a build ID cache, where the debug file lies beside it. */
static bool try_cache_entry(struct dso *dso)
{
    AUTO_FREE char *copy = xstrdup(dso->path);
    AUTO_FREE char *path = xasprintf("%s/" CACHED_DEBUG_FILE, dirname(copy));

    return dso->id.size && endswith(dso->path, "/" CACHED_ELF) && try_file(dso, path, 0);
}

static bool try_debug_link(struct dso *dso, const char *root, const char *path)
{
    static const struct {
        const char *before, *after;
    } places[] = {{"", ""}, {"", "/.debug"}, {DEBUG_ROOT, ""}};
    const struct debug_link link = read_debug_link(&dso->file);
    AUTO_FREE char *copy = xstrdup(path);
    const char *folder = dirname(copy);

    for (size_t i = 0; link.name && i < COUNT_OF(places); i++) {
        AUTO_FREE char *candidate =
            xasprintf("%s%s%s%s/%s", root, places[i].before, folder, places[i].after, link.name);

        if (try_file(dso, candidate, link.crc))
            return true;
    }
    return false;
}

void dso_find_debug_file(struct dso *dso, const char *path, const char *symfs)
{
    GElf_Shdr header;

    if (elf_file_section_of_type(&dso->file, SHT_SYMTAB, &header) &&
        elf_file_section_named(&dso->file, ".debug_line", &header))
        return;
    if (symfs && (try_build_id(dso, symfs) || try_debug_link(dso, symfs, path)))
        return;
    if (!try_cache_entry(dso) && !try_build_id(dso, ""))
        try_debug_link(dso, "", path);
}
