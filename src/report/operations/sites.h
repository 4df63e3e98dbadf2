/* The operations that a scope selects, each with its instruction, and the text for instructions. */
#pragma once

#include "src/report/samples/scope.h"
#include "src/trace/operations.h"
#include "src/util/json.h"

struct located_operation {
    const struct operation *operation;
    const struct sample_id *id;
    struct code_site site;
};

/* Returns false to end the reading. */
typedef bool located_visitor(void *context, const struct located_operation *located);

/* Also counts the operations in the scope, and adds the trace's losses to its warnings. */
void operations_visit(struct sample_scope *scope, located_visitor *visitor, void *context);

/* A code_site as the key of a hash table. */
struct site_key {
    uint64_t function_index, offset;
};

static inline struct site_key site_key_of(struct code_site site)
{
    return (struct site_key){site.function->index, site.offset};
}

/* An order that is the same in every run. */
int site_compare(struct code_site left, struct code_site right);

/* The source file, for the caller to free, and the line; or NULL. */
char *site_source_line(struct code_site site, unsigned *line);

/* "main+0x1c at app.c:12". The caller frees the result. */
char *site_describe(struct code_site site);

/* Adds symbol, symbol_offset, file, address, source and line to the open object. */
void site_json(struct code_site site, struct json *json);
