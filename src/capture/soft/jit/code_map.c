#include "src/capture/soft/jit/code_map.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/capture/soft/code_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define MAPS_SIZE_LIMIT (256 * MIB)

static int open_in_proc(pid_t tid, const char *name, int flags)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", (int)tid, name);

    return open(path, flags | O_CLOEXEC);
}

bool code_map_open(struct code_map *map, pid_t tid)
{
    *map = (struct code_map){.maps_fd = open_in_proc(tid, "maps", O_RDONLY),
                             .memory_fd = open_in_proc(tid, "mem", O_RDWR),
                             .pages = xcalloc(CACHED_PAGES, sizeof *map->pages)};
    return map->maps_fd >= 0 && map->memory_fd >= 0;
}

static void free_mappings(struct mapping *mappings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(mappings[i].code.path);
    free(mappings);
}

void code_map_close(struct code_map *map)
{
    close(map->maps_fd);
    close(map->memory_fd);
    free_mappings(map->mappings.items, map->mappings.count);
    free(map->patched.items);
    free(map->pages);
}

static bool is_stable(const struct code_map *map, const struct mapping *mapping, pid_t tid,
                      const char *maps)
{
    array_each (range, &map->patched) {
        if (ranges_overlap(*range, mapping->code.range))
            return false;
    }
    if (mapping->code.shared || mapping->code.protection & PROT_WRITE)
        return false;
    return same_text(mapping->code.path, "[vdso]") ||
           code_file_is_stable(mapping->code.path, mapping->code.inode, tid, maps);
}

static bool is_same(const struct mapping *left, const struct mapping *right)
{
    return left->code.range.start == right->code.range.start &&
           left->code.range.end == right->code.range.end &&
           left->code.offset == right->code.offset && left->code.inode == right->code.inode &&
           left->code.protection == right->code.protection &&
           left->code.shared == right->code.shared;
}

bool code_map_refresh(struct code_map *map, pid_t tid)
{
    const struct code_map old = *map;
    size_t size, stable_kept = 0, stable_before = 0;
    AUTO_FREE char *text = lseek(map->maps_fd, 0, SEEK_SET) == 0
                               ? read_to_end(map->maps_fd, MAPS_SIZE_LIMIT, &size)
                               : NULL;
    AUTO_FREE char *lines = xstrdup(text_or(text, ""));
    struct mapping mapping;

    map->mappings.items = NULL;
    map->mappings.count = 0;
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        if (!code_mapping_parse(line, &mapping.code))
            continue;
        if (ranges_overlap(mapping.code.range, map->ignored)) {
            free(mapping.code.path);
            continue;
        }

        const struct mapping *known = code_map_find(&old, mapping.code.range.start);
        mapping.is_new = !known || !is_same(&mapping, known);
        mapping.stable = mapping.is_new ? is_stable(map, &mapping, tid, text) : known->stable;
        stable_kept += !mapping.is_new && mapping.stable;
        *array_push(&map->mappings) = mapping;
    }
    array_each (before, &old.mappings)
        stable_before += before->stable;
    free_mappings(old.mappings.items, old.mappings.count);
    for (size_t i = 0; i < CACHED_PAGES; i++)
        map->pages[i].address = 0;
    return stable_kept < stable_before;
}

void code_map_note_patch(struct code_map *map, struct address_range range)
{
    array_each (mapping, &map->mappings) {
        if (mapping->stable && ranges_overlap(mapping->code.range, range))
            *array_push(&map->patched) =
                (struct address_range){MAX(range.start, mapping->code.range.start),
                                       MIN(range.end, mapping->code.range.end)};
    }
}

const struct mapping *code_map_find(const struct code_map *map, uint64_t address)
{
    for (size_t low = 0, high = map->mappings.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const struct mapping *mapping = &map->mappings.items[middle];

        if (address < mapping->code.range.start)
            high = middle;
        else if (address >= mapping->code.range.end)
            low = middle + 1;
        else
            return mapping;
    }
    return NULL;
}

bool code_map_is_stable(const struct code_map *map, uint64_t address)
{
    const struct mapping *mapping = code_map_find(map, address);

    return mapping && mapping->stable;
}

bool code_map_touches(const struct code_map *map, struct address_range range)
{
    array_each (mapping, &map->mappings) {
        if (ranges_overlap(mapping->code.range, range))
            return true;
    }
    return false;
}

bool code_map_has_stable_file(const struct code_map *map, const struct stat *file)
{
    struct stat mapped;

    array_each (mapping, &map->mappings) {
        if (mapping->stable && mapping->code.inode == file->st_ino &&
            stat(mapping->code.path, &mapped) == 0 && mapped.st_dev == file->st_dev)
            return true;
    }
    return false;
}

static const uint8_t *page_at(struct code_map *map, uint64_t address)
{
    struct code_page *page = &map->pages[address / CODE_PAGE_SIZE % CACHED_PAGES];

    if (!address || page->address != address) {
        page->address = 0;
        if (!code_map_is_stable(map, address) ||
            pread(map->memory_fd, page->bytes, CODE_PAGE_SIZE, (off_t)address) != CODE_PAGE_SIZE)
            return NULL;
        page->address = address;
    }
    return page->bytes;
}

size_t code_map_read(struct code_map *map, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t done = 0;

    while (done < size) {
        const size_t within = (address + done) % CODE_PAGE_SIZE;
        const size_t part = MIN(size - done, CODE_PAGE_SIZE - within);
        const uint8_t *page = page_at(map, address + done - within);

        if (!page)
            break;
        memcpy(bytes + done, page + within, part);
        done += part;
    }
    return done;
}
