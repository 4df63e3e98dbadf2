/* Finds and names the instruction of each sampled operation. */
#include "src/report/operations/sites.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/decode/aux_causes.h"

#include <inttypes.h>

struct visit {
    struct sample_scope *scope;
    located_visitor *visitor;
    void *context;
};

static bool locate(void *context, const struct operation *operation, const struct sample_id *id)
{
    const struct visit *visit = context;

    if (!sample_scope_selects(visit->scope, id))
        return true;

    const struct located_operation located = {
        operation, id, sample_scope_locate(visit->scope, id, operation->fields[OPERATION_PC])};
    if (!sample_scope_matches(visit->scope, located.site.function))
        return true;
    sample_scope_count(visit->scope, id, located.site.function);
    return visit->visitor(visit->context, &located);
}

void operations_visit(struct sample_scope *scope, located_visitor *visitor, void *context)
{
    struct visit visit = {scope, visitor, context};
    const uint64_t damaged =
        operations_read(scope->recording, &(struct operation_visitor){&visit, locate});

    if (damaged)
        *array_push(&scope->warnings) =
            xasprintf("%" PRIu64 " record%s left out because of bytes that could not be decoded. "
                      "\"auxcap dump\" shows these bytes",
                      damaged, damaged == 1 ? " is" : "s are");
    array_each (loss, &scope->recording->index.causes) {
        if (loss->cause->effect != AUX_NO_LOSS)
            *array_push(&scope->warnings) =
                xasprintf("%s %" PRIu64 " time%s, so samples are missing. %s", loss->cause->text,
                          loss->count, text_plural(loss->count), loss->cause->remedy);
    }
}

int site_compare(struct code_site left, struct code_site right)
{
    return flow_function_compare(left.function, right.function)
               ?: compare_u64(left.offset, right.offset);
}

char *site_source_line(struct code_site site, unsigned *line)
{
    const struct dso *dso = site.function->dso;

    *line = 0;
    return dso && !dso->is_kernel ? dso_source_line(dso, site.offset, line) : NULL;
}

/*
 * Without the file, this is the offset in the file. Without a mapping, it is the sample's address.
 */
static uint64_t address_of(struct code_site site)
{
    return site.function->dso ? dso_elf_address(site.function->dso, site.offset) : site.offset;
}

char *site_describe(struct code_site site)
{
    const struct flow_function *function = site.function;
    unsigned line;
    AUTO_FREE char *source = site_source_line(site, &line);
    char *text = xstrdup(flow_function_name(function));

    if (!function->symbol)
        text_append(&text, " 0x%" PRIx64, address_of(site));
    else if (site.offset >= function->entry)
        text_append(&text, "+0x%" PRIx64, site.offset - function->entry);
    else
        text_append(&text, "-0x%" PRIx64, function->entry - site.offset);
    if (source)
        text_append(&text, " at %s:%u", file_base_name(source), line);
    else if (function->symbol && function->symbol->name)
        text_append(&text, " in %s", flow_function_file_name(function));
    return text;
}

void site_json(struct code_site site, struct json *json)
{
    unsigned line;
    AUTO_FREE char *source = site_source_line(site, &line);

    json_string(json, "symbol", flow_function_name(site.function));
    if (site.function->symbol)
        json_signed(json, "symbol_offset", (int64_t)(site.offset - site.function->entry));
    else
        json_string(json, "symbol_offset", NULL);
    json_string(json, "file", flow_function_file(site.function));
    json_hex(json, "address", address_of(site));
    json_string(json, "source", source);
    if (source)
        json_number(json, "line", line);
    else
        json_string(json, "line", NULL);
}
