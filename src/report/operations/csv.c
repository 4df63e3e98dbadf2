/* The rows of the CSV file. A recording has millions, so they avoid printf(). */
#include "src/report/operations/csv.h"

#include "pmu/base/text.h"
#include "src/report/operations/sites.h"
#include "src/util/digits.h"

#include <ctype.h>
#include <inttypes.h>

enum { NUMBERS_ROOM = 1024, SITE_CACHE_LIMIT = 256 * 1024 };

static const char header[] =
    "time,cpu,pid,tid,thread,operation,pc,symbol,symbol_offset,file,source,line,address,"
    "physical_address,target,latency,issue_latency,translation_latency,events,data_source\n";

/* The cells from `symbol` to `line`, which most rows share with an earlier row. */
struct site_cells {
    struct site_key key;
    char *text;
};

struct csv_writer {
    const struct recording *recording;
    struct outbuf *out;
    HASHMAP_OF(struct site_cells) sites;
    const struct thread_state *thread; /* of the previous row */
    char *thread_cell;
};

/*
 * A spreadsheet takes a cell for a formula, a number or a date even if it is quoted. An apostrophe
 * in front prevents that. Appends a comma too.
 */
static void append_text(char **cells, const char *text)
{
    AUTO_FREE char *escaped = outbuf_escape(text ?: "");
    AUTO_FREE char *doubled = xcalloc(strlen(escaped) + 1, 2);
    const bool is_plain = isalpha((unsigned char)*escaped) || strchr("_/[<", *escaped);
    char *end = doubled;

    for (const char *next = escaped; *next; next++)
        end = *next == '"' ? write_text(end, "\"\"") : mempcpy(end, next, 1);
    text_append(cells, *escaped ? "\"%s%s\"," : "%s%s,", is_plain ? "" : "'", doubled);
}

static char *make_site_cells(struct code_site site)
{
    const struct flow_function *function = site.function;
    unsigned line;
    AUTO_FREE char *source = site_source_line(site, &line);
    char *cells = NULL;

    append_text(&cells, function->symbol ? flow_function_name(function) : NULL);
    if (function->symbol)
        text_append(&cells, "%" PRId64, (int64_t)(site.offset - function->entry));
    text_append(&cells, ",");
    append_text(&cells, flow_function_file(function));
    append_text(&cells, source);
    if (source)
        text_append(&cells, "%u", line);
    return cells;
}

static void forget_sites(struct csv_writer *writer)
{
    array_each (site, &writer->sites)
        free(site->text);
    hashmap_free(&writer->sites);
}

static const char *site_cells(struct csv_writer *writer, struct code_site site)
{
    const struct site_key key = site_key_of(site);

    if (writer->sites.count == SITE_CACHE_LIMIT)
        forget_sites(writer);

    struct site_cells *cells = hashmap_get(&writer->sites, &key);
    if (!cells->text)
        cells->text = make_site_cells(site);
    return cells->text;
}

static const char *thread_cell(struct csv_writer *writer, const struct sample_id *id)
{
    const struct thread_state *thread =
        threads_find(&writer->recording->sideband.threads, id->tid, id->time ?: UINT64_MAX);

    if (thread != writer->thread || !writer->thread_cell) {
        free(writer->thread_cell);
        writer->thread_cell = NULL;
        writer->thread = thread;
        append_text(&writer->thread_cell, thread ? thread->name : NULL);
    }
    return writer->thread_cell;
}

static char *write_id(char *out, int32_t id)
{
    return write_text(id >= 0 ? write_decimal(out, (uint64_t)id) : out, ",");
}

/* The fields from `address` to `data_source`, each after a comma. */
static char *write_fields(char *out, const struct recording *recording,
                          const struct operation *operation)
{
    const struct operation_ops *ops = recording->decoder->operations;

    for (enum operation_field field = OPERATION_ADDRESS; field <= OPERATION_SOURCE; field++) {
        const uint64_t value = operation->fields[field];

        out = write_text(out, ",");
        if (!operation_has(operation, field))
            continue;
        if (field == OPERATION_SOURCE)
            out =
                write_text(ops->write_source(write_text(out, "\""), value, &recording->info), "\"");
        else if (field == OPERATION_EVENTS)
            out = ops->write_events(out, value);
        else
            out = field < OPERATION_LATENCY ? write_0x(out, value) : write_decimal(out, value);
    }
    return out;
}

static bool write_row(void *context, const struct located_operation *located)
{
    static const char *const kinds[] = {"other,", "load,", "store,", "branch,"};
    struct csv_writer *writer = context;
    const struct operation *operation = located->operation;
    const struct sample_id *id = located->id;
    struct outbuf *out = writer->out;
    char *end = outbuf_reserve(out, NUMBERS_ROOM);

    end = write_text(id->time ? write_decimal(end, id->time) : end, ",");
    end = write_id(write_id(write_id(end, id->cpu), id->pid), id->tid);
    end = write_text(write_text(end, thread_cell(writer, id)), kinds[operation->kind]);
    outbuf_commit(out, write_text(write_0x(end, operation->fields[OPERATION_PC]), ","));
    outbuf_text(out, site_cells(writer, located->site));
    end = write_fields(outbuf_reserve(out, NUMBERS_ROOM), writer->recording, operation);
    outbuf_commit(out, write_text(end, "\n"));
    return !out->error;
}

void operations_write_csv(struct sample_scope *scope, struct outbuf *out)
{
    struct csv_writer writer = {.recording = scope->recording, .out = out};

    outbuf_text(out, header);
    operations_visit(scope, write_row, &writer);
    forget_sites(&writer);
    free(writer.thread_cell);
}
