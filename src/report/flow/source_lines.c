/* The cache of source lines. */
#include "src/report/flow/source_lines.h"

#include "pmu/base/file.h"

enum { LINE_LIMIT = 512 * 1024 }; /* each process has its own entries, so the cache needs a bound */

const struct source_line *source_lines_get(source_lines *lines, const struct flow *flow,
                                           int32_t pid, uint64_t time, uint64_t address)
{
    const struct maps *maps = &flow->source.recording->sideband.maps;
    const struct source_key key = {address, maps_next_change(maps, pid, time), pid};
    struct source_line *entry = hashmap_find(lines, &key);

    if (entry)
        return entry;
    if (lines->count == LINE_LIMIT)
        source_lines_free(lines);

    struct place place =
        place_of_address(flow, &(struct flow_thread){.pid = pid, .time = time}, address);
    AUTO_FREE char *text =
        place.source ? xasprintf(" at %s:%u", file_base_name(place.source), place.line) : NULL;
    entry = hashmap_add(lines, &key);
    entry->path = place.source ? xstrdup(place.source) : NULL;
    entry->text = outbuf_escape(text ?: "");
    entry->line = place.line;
    place_free(&place);
    return entry;
}

void source_lines_free(source_lines *lines)
{
    array_each (entry, lines) {
        free(entry->path);
        free(entry->text);
    }
    hashmap_free(lines);
}
