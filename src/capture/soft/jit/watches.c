/* Matches filters and probes with mapped code, by file identity and file offset. */
#include "src/capture/soft/jit/watches.h"

#include <sys/param.h>

static void add_watch(struct watches *watches, struct watch watch, const char *path)
{
    struct stat status;

    if (stat(path, &status) == 0)
        watch.file = file_identity_of(&status);
    *array_push(&watches->list) = watch;
}

static void add_probe(struct watches *watches, const struct probe *probe, uint64_t offset)
{
    add_watch(watches, (struct watch){WATCH_PROBE, .offsets = {offset, offset + 1}, .probe = probe},
              probe->code.path);
}

struct watches watches_of_plan(const struct plan *plan)
{
    struct watches watches = {0};

    array_each (filter, &plan->filters) {
        const struct code_range *code = &filter->code;

        add_watch(&watches,
                  (struct watch){filter->kind == FILTER_RANGE ? WATCH_RANGE : WATCH_TRACESTOP,
                                 .offsets = {code->start, code->start + code->size}},
                  code->path);
        watches.has_ranges |= filter->kind == FILTER_RANGE;
    }
    array_each (event, &plan->events) {
        if (event->role != ROLE_PROBE)
            continue;
        add_probe(&watches, &event->probe, event->probe.code.start);
        array_each (offset, &event->probe.more_offsets)
            add_probe(&watches, &event->probe, *offset);
    }
    return watches;
}

static uint64_t file_offset(const struct code_map_entry *mapping, uint64_t ip)
{
    return mapping->code.offset + (ip - mapping->code.range.start);
}

bool watch_covers(const struct watch *watch, const struct code_map_entry *mapping, uint64_t ip)
{
    const uint64_t offset = file_offset(mapping, ip);

    return file_identity_equal(watch->file, mapping->file) && offset >= watch->offsets.start &&
           offset < watch->offsets.end;
}

struct watched_code watches_look_up(const struct watches *watches,
                                    const struct code_map_entry *mapping, uint64_t ip)
{
    const uint64_t offset = file_offset(mapping, ip);
    struct watched_code code = {.is_wanted = !watches->has_ranges};
    uint64_t size = mapping->code.range.end - ip;

    array_each (watch, &watches->list) {
        const bool covers = watch_covers(watch, mapping, ip);

        if (file_identity_equal(watch->file, mapping->file) && watch->offsets.start > offset)
            size = MIN(size, watch->offsets.start - offset);
        if (covers && watch->kind == WATCH_RANGE)
            size = MIN(size, watch->offsets.end - offset);
        code.is_wanted |= covers && watch->kind == WATCH_RANGE;
        code.has_probe |= covers && watch->kind != WATCH_RANGE;
        code.is_go |= covers && watch->probe && watch->probe->is_go;
    }
    code.end = ip + size;
    return code;
}
