/* Adds operations up, and shows the sums as text and as JSON. */
#include "src/report/operations/latency.h"

#include "pmu/base/text.h"
#include "src/report/flow/figures.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    INSTRUCTION_LIMIT = 512 * 1024,
    SOURCE_LIMIT = 64, /* no core has so many */
};

static const struct {
    const char *heading, *tried_key, *missed_key;
} chances[CHANCE_COUNT] = {
    [CHANCE_L1D] = {"L1D miss", "l1d_accesses", "l1d_misses"},
    [CHANCE_LLC] = {"LLC miss", "llc_accesses", "llc_misses"},
    [CHANCE_TLB] = {"TLB miss", "tlb_accesses", "tlb_misses"},
    [CHANCE_BRANCH] = {"Mispred", "branches", "mispredictions"},
};

struct builder {
    struct latency_report *report;
    uint64_t past_limit;
};

static void add_source(struct latency_counts *counts, uint64_t source, uint64_t cycles)
{
    size_t index = 0;

    while (index < counts->sources.count && counts->sources.items[index].source != source)
        index++;
    if (index == SOURCE_LIMIT)
        return;
    if (index == counts->sources.count)
        array_push(&counts->sources)->source = source;
    counts->sources.items[index].loads++;
    counts->sources.items[index].cycles += cycles;
}

static void add_counts(struct latency_counts *counts, const struct operation *operation)
{
    const uint64_t cycles = operation->fields[OPERATION_LATENCY];

    counts->samples++;
    counts->loads += operation->kind == OPERATION_LOAD;
    counts->stores += operation->kind == OPERATION_STORE;
    counts->cycles += cycles;
    for (size_t i = 0; i < CHANCE_COUNT; i++) {
        counts->tried[i] += operation->tried >> i & 1;
        counts->missed[i] += operation->missed >> i & 1;
    }
    if (operation_has(operation, OPERATION_SOURCE))
        add_source(counts, operation->fields[OPERATION_SOURCE], cycles);
}

/* False if the table is full. */
static bool add_to_table(latency_table *table, size_t limit, struct code_site site,
                         const struct operation *operation)
{
    const struct site_key key = site_key_of(site);
    struct latency_counts *counts = hashmap_find(table, &key);

    if (!counts && table->count == limit)
        return false;
    counts = counts ?: hashmap_add(table, &key);
    counts->site = site;
    add_counts(counts, operation);
    return true;
}

static bool add_operation(void *context, const struct located_operation *located)
{
    struct builder *builder = context;
    struct latency_report *report = builder->report;

    add_counts(&report->sum, located->operation);
    add_to_table(&report->functions, SIZE_MAX, (struct code_site){located->site.function, 0},
                 located->operation);
    builder->past_limit +=
        !add_to_table(&report->instructions, INSTRUCTION_LIMIT, located->site, located->operation);
    return true;
}

static int compare_sources(const void *left_source, const void *right_source)
{
    const struct source_count *left = left_source, *right = right_source;

    return compare_u64(right->cycles, left->cycles) ?: compare_u64(left->source, right->source);
}

static int compare_counts(const void *left_counts, const void *right_counts)
{
    const struct latency_counts *left = left_counts, *right = right_counts;

    return compare_u64(right->cycles, left->cycles)
               ?: compare_u64(right->samples, left->samples) ?: site_compare(left->site, right->site);
}

static void sort_table(latency_table *table)
{
    array_sort(table, compare_counts);
    array_each (counts, table)
        array_sort(&counts->sources, compare_sources);
}

void latency_report_build(struct latency_report *report, struct sample_scope *scope)
{
    struct builder builder = {.report = report};

    *report = (struct latency_report){.scope = scope};
    operations_visit(scope, add_operation, &builder);
    array_sort(&report->sum.sources, compare_sources);
    sort_table(&report->functions);
    sort_table(&report->instructions);
    if (builder.past_limit)
        *array_push(&scope->warnings) =
            xasprintf("the table of instructions is full, so %" PRIu64 " samples count only for "
                      "their functions. Select a part with --tid, --time or --function",
                      builder.past_limit);
}

static void free_table(latency_table *table)
{
    array_each (counts, table)
        free(counts->sources.items);
    hashmap_free(table);
}

void latency_report_free(struct latency_report *report)
{
    free(report->sum.sources.items);
    free_table(&report->functions);
    free_table(&report->instructions);
}

struct source_name {
    char text[OPERATION_TEXT_LIMIT];
};

/* The source with the given rank, or "-". */
static struct source_name source_name(const struct latency_report *report,
                                      const struct latency_counts *counts, size_t rank)
{
    const struct recording *recording = report->scope->recording;
    struct source_name name = {"-"};

    if (rank < counts->sources.count)
        *recording->decoder->operations->write_source(name.text, counts->sources.items[rank].source,
                                                      &recording->info) = '\0';
    return name;
}

static void write_share(uint64_t part, uint64_t whole, int width, struct outbuf *out)
{
    if (whole)
        outbuf_format(out, "%*.1f%% ", width - 1, 100.0 * (double)part / (double)whole);
    else
        outbuf_format(out, "%*s ", width, "-");
}

static void write_row(const struct latency_report *report, const struct latency_counts *counts,
                      int source_width, const char *name, struct outbuf *out)
{
    write_share(counts->cycles, report->sum.cycles, 7, out);
    outbuf_format(out, "%7s %6.0f ", figure_count(counts->samples).text,
                  (double)counts->cycles / (double)counts->samples);
    for (size_t i = 0; i < CHANCE_COUNT; i++) {
        if (report->sum.tried[i])
            write_share(counts->missed[i], counts->tried[i], (int)strlen(chances[i].heading), out);
    }
    if (source_width)
        outbuf_format(out, " %-*s ", source_width, source_name(report, counts, 0).text);
    outbuf_line(out, " %s", name);
}

static char *function_text(struct code_site site)
{
    const struct flow_function *function = site.function;

    return function->symbol && function->symbol->name
               ? xasprintf("%s in %s", flow_function_name(function),
                           flow_function_file_name(function))
               : xstrdup(flow_function_name(function));
}

/* A column that the whole recording has no figures for is left out. */
static void write_table(const struct latency_report *report, const latency_table *table,
                        uint64_t limit, struct outbuf *out)
{
    const bool is_functions = table == &report->functions;
    const size_t rows = (size_t)MIN(limit ?: UINT64_MAX, table->count);
    int source_width = report->sum.sources.count ? (int)strlen("Main source") : 0;

    for (size_t i = 0; source_width && i < rows; i++)
        source_width =
            MAX(source_width, (int)strlen(source_name(report, &table->items[i], 0).text));
    outbuf_text(out, "\nLatency Samples   Mean ");
    for (size_t i = 0; i < CHANCE_COUNT; i++) {
        if (report->sum.tried[i])
            outbuf_format(out, "%s ", chances[i].heading);
    }
    if (source_width)
        outbuf_format(out, " %-*s ", source_width, "Main source");
    outbuf_line(out, " %s", is_functions ? "Function" : "Instruction");
    for (size_t i = 0; i < rows; i++) {
        AUTO_FREE char *name = (is_functions ? function_text : site_describe)(table->items[i].site);

        write_row(report, &table->items[i], source_width, name, out);
    }
    if (rows < table->count)
        outbuf_line(out, "%zu more %s%s. \"--limit 0\" shows them all.", table->count - rows,
                    is_functions ? "function" : "instruction", text_plural(table->count - rows));
}

void latency_report_text(const struct latency_report *report, uint64_t rows, struct outbuf *out)
{
    const struct latency_counts *sum = &report->sum;
    const size_t threads = report->scope->threads.count;

    outbuf_format(out, "%s: %" PRIu64 " sample%s", report->scope->recording->decoder->title,
                  sum->samples, text_plural(sum->samples));
    if (threads)
        outbuf_format(out, " in %zu thread%s", threads, text_plural(threads));
    outbuf_line(out, ", with %" PRIu64 " cycles of latency.", sum->cycles);
    if (!sum->samples)
        return;
    write_table(report, &report->functions, rows, out);
    write_table(report, &report->instructions, rows, out);
}

static void write_counts(const struct latency_report *report, const struct latency_counts *counts,
                         struct json *json)
{
    json_number(json, "samples", counts->samples);
    json_number(json, "cycles", counts->cycles);
    json_number(json, "loads", counts->loads);
    json_number(json, "stores", counts->stores);
    for (size_t i = 0; i < CHANCE_COUNT; i++) {
        json_number(json, chances[i].tried_key, counts->tried[i]);
        json_number(json, chances[i].missed_key, counts->missed[i]);
    }
    json_open_array(json, "data_sources");
    for (size_t i = 0; i < counts->sources.count; i++) {
        json_open_object(json, NULL);
        json_string(json, "name", source_name(report, counts, i).text);
        json_number(json, "loads", counts->sources.items[i].loads);
        json_number(json, "cycles", counts->sources.items[i].cycles);
        json_close_object(json);
    }
    json_close_array(json);
}

void latency_report_json(const struct latency_report *report, struct json *json)
{
    write_counts(report, &report->sum, json);
    json_open_array(json, "functions");
    array_each (counts, &report->functions) {
        json_open_object(json, NULL);
        json_string(json, "symbol", flow_function_name(counts->site.function));
        json_string(json, "file", flow_function_file(counts->site.function));
        write_counts(report, counts, json);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "instructions");
    array_each (counts, &report->instructions) {
        json_open_object(json, NULL);
        site_json(counts->site, json);
        write_counts(report, counts, json);
        json_close_object(json);
    }
    json_close_array(json);
}
