/* Looks an address up in the maps, the symbols and the line table. */
#include "src/report/explain/place.h"

#include "pmu/base/text.h"

#include <inttypes.h>

/* Returns NULL if nothing is mapped at the address. */
static const struct flow_function *find_function(const struct flow *flow,
                                                 const struct flow_thread *thread, uint64_t address,
                                                 uint64_t *offset)
{
    const struct mapping *mapping =
        maps_find(&flow->source.recording->sideband.maps, thread->pid < 0 ? ANY_PID : thread->pid,
                  thread->time ? (struct time_range){thread->time, thread->time} : ANY_TIME,
                  address)
            .mapping;

    if (!mapping)
        return NULL;

    const struct binary_code code = binaries_get(flow->source.binaries, mapping->binary);
    const struct dso *dso = code.state <= BINARY_UNVERIFIED ? code.dso : NULL;
    *offset = mapping_dso_offset(mapping, address);
    return function_table_get(flow->source.functions, mapping->binary, dso,
                              dso ? dso_function_at(dso, *offset) : NULL);
}

static struct place place_of_function(const struct flow_function *function)
{
    return (struct place){.symbol = function->symbol ? xstrdup(flow_function_name(function)) : NULL,
                          .binary = function->binary};
}

struct place place_of_address(const struct flow *flow, const struct flow_thread *thread,
                              uint64_t address)
{
    uint64_t offset;
    const struct flow_function *function = find_function(flow, thread, address, &offset);
    struct place place = function ? place_of_function(function) : (struct place){0};

    place.address = address;
    if (!function || !function->dso)
        return place;

    /* A function's cold part lies elsewhere, so an offset from the entry would mislead. */
    if (function->symbol && offset - function->entry < function->symbol->size)
        place.symbol_offset = offset - function->entry;
    place.source = dso_source_line(function->dso, offset, &place.line);
    return place;
}

struct place place_in_function(const struct flow *flow, const struct flow_thread *thread,
                               const struct flow_function *function, uint64_t address)
{
    uint64_t offset;

    return address &&
                   (!function->binary || find_function(flow, thread, address, &offset) == function)
               ? place_of_address(flow, thread, address)
               : place_of_function(function);
}

void place_free(struct place *place)
{
    free(place->symbol);
    free(place->source);
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *place_text(const struct place *place, bool with_file)
{
    char *text = place->symbol                      ? xstrdup(place->symbol)
                 : place->address || !place->binary ? xasprintf("0x%" PRIx64, place->address)
                                                    : xstrdup("?");

    if (place->symbol && place->symbol_offset)
        text_append(&text, "+%#" PRIx64, place->symbol_offset);
    if (place->source)
        text_append(&text, " at %s:%u", last_part(place->source), place->line);
    if (place->binary && (with_file || !place->symbol))
        text_append(&text, " (%s)", last_part(place->binary->path));
    return text;
}

void place_json(const struct place *place, const char *key, struct json *json)
{
    json_open_object(json, key);
    json_string(json, "symbol", place->symbol);
    json_string(json, "file", place->binary ? place->binary->path : NULL);
    if (place->address || !place->binary)
        json_hex(json, "address", place->address);
    else
        json_string(json, "address", NULL);
    json_string(json, "source", place->source);
    json_number_if(json, "line", place->source, place->line);
    json_close_object(json);
}
