/*
 * A recording seldom has the mappings of data. But a file's variables lie behind its code, at the
 * distance that the linker gave them, so the mapping of the code is enough.
 */
#include "src/report/operations/data_names.h"

/* Mappings of other times split the space between two mappings into several parts. */
enum { EMPTY_PART_LIMIT = 16 };

/* The nearest code at or before the address. */
static const struct mapping *find_code_before(const struct maps *maps, const struct sample_id *id,
                                              uint64_t address)
{
    for (unsigned i = 0; i < EMPTY_PART_LIMIT; i++) {
        const struct maps_result result =
            maps_find(maps, sample_pid(id), sample_time_range(id), address);

        if (result.status != MAPS_UNMAPPED || !result.start)
            return result.mapping;
        address = result.start - 1;
    }
    return NULL;
}

static const variable_list *variables_of(struct data_names *names, const struct dso *dso)
{
    struct dso_variables *entry = hashmap_find(&names->dsos, &dso);

    if (!entry) {
        entry = hashmap_add(&names->dsos, &dso);
        entry->variables = variables_read(dso);
    }
    return &entry->variables;
}

/* The segment that the mapping holds. A mapping can also cover parts of the segments around it. */
static const struct dso_segment *segment_of(const struct dso *dso, const struct mapping *mapping)
{
    array_each (segment, &dso->segments) {
        if (segment->offset + segment->size > mapping->offset)
            return segment;
    }
    return NULL;
}

struct data_name data_names_find(struct data_names *names, const struct sample_id *id,
                                 uint64_t address)
{
    const struct mapping *mapping =
        find_code_before(&names->scope->recording->sideband.maps, id, address);
    const struct dso *dso = mapping && mapping->binary->kind == BINARY_FILE
                                ? binaries_get(names->scope->binaries, mapping->binary).dso
                                : NULL;
    const struct dso_segment *segment = dso ? segment_of(dso, mapping) : NULL;

    if (!segment)
        return (struct data_name){0};

    const uint64_t linked =
        mapping_dso_offset(mapping, address) - segment->offset + segment->address;
    const struct variable *variable = variables_find(variables_of(names, dso), linked);
    return variable ? (struct data_name){symbol_demangle(variable->name),
                                         linked - variable->address, mapping->binary->path}
                    : (struct data_name){0};
}

void data_names_free(struct data_names *names)
{
    array_each (entry, &names->dsos)
        free(entry->variables.items);
    hashmap_free(&names->dsos);
}
