/* Picks the top entries of each metric and each event, and resolves their addresses. */
#include "src/report/summary/tables.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/report/summary/recount.h"

#include <inttypes.h>
#include <sys/param.h>

const unsigned table_percents[TABLE_PERCENTILE_COUNT] = {50, 90, 99, 100};

static struct location *add_location(struct summary_tables *tables, bool by_mapping, uint64_t tag,
                                     uint64_t address)
{
    const struct maps_result result =
        recount_find(tables->maps, by_mapping, (uint32_t)tag, address);
    struct location *location = xcalloc(1, sizeof *location);

    tables->is_ambiguous |= result.status == MAPS_AMBIGUOUS;
    *location = location_in_mapping(result.mapping, address);
    return *array_push(&tables->locations) = location;
}

static void cut_entries(table_entry_list *entries, size_t count)
{
    while (entries->count > count)
        free(entries->items[--entries->count].label);
}

static void free_entries(table_entry_list *entries)
{
    cut_entries(entries, 0);
    free(entries->items);
}

static int compare_keys(const void *left, const void *right)
{
    return compare_u64(((const struct top_entry *)left)->key,
                       ((const struct top_entry *)right)->key);
}

static struct table_entry *add_bucket(struct metric_table *table, uint64_t start)
{
    struct table_entry *bucket = array_push(&table->entries);

    bucket->label = start > 1 ? xasprintf("%" PRIu64 "-%" PRIu64, start, 2 * start - 1)
                              : xasprintf("%" PRIu64, start);
    return bucket;
}

/* Makes a bucket for each power of two, from the lowest latency to the highest. */
static void fill_histogram(struct metric_table *table, const top_entry_list *by_cycles)
{
    struct table_entry *bucket = NULL;
    uint64_t seen = 0, start = 0;
    size_t reached = 0;

    array_each (top_entry, by_cycles) {
        const uint64_t own_start = number_round_up_to_power_of_two(top_entry->key + 1) / 2;

        while (!bucket || start < own_start) {
            start = bucket ? MAX(2 * start, 1) : own_start;
            bucket = add_bucket(table, start);
        }
        bucket->count += top_entry->count;
        seen += top_entry->count;
        while (reached < TABLE_PERCENTILE_COUNT &&
               100 * seen >= table_percents[reached] * table->top->total_count)
            table->percentiles[reached++] = top_entry->key;
    }
}

static void add_entry(struct summary_tables *tables, struct metric_table *table,
                      const struct top_entry *top_entry, const struct trace_info *info,
                      bool by_mapping)
{
    struct table_entry *entry = array_push(&table->entries);
    char label[METRIC_LABEL_LIMIT];

    *entry = (struct table_entry){.count = top_entry->count, .weight = top_entry->weight};
    if (table->metric->write_label) {
        *table->metric->write_label(label, top_entry->key, info) = '\0';
        entry->label = xstrdup(label);
    } else if (table->metric->style == METRIC_CODE) {
        entry->location = add_location(tables, by_mapping, top_entry->tag, top_entry->key);
    } else {
        entry->label = xasprintf("0x%" PRIx64, top_entry->key);
    }
}

static void add_table(struct summary_tables *tables, const struct metric *metric,
                      const struct top_counts *top, const struct trace_info *info, bool by_mapping)
{
    struct metric_table *table = array_push(&tables->metrics);
    const bool by_key = metric->style == METRIC_LATENCY || metric->style == METRIC_RATES;
    top_entry_list top_entries =
        top_counts_largest(top, by_key ? TOP_COUNTS_LIMIT : TABLE_ENTRY_LIMIT);

    *table = (struct metric_table){.metric = metric, .top = top};
    if (by_key)
        array_sort(&top_entries, compare_keys);
    if (metric->style == METRIC_LATENCY) {
        fill_histogram(table, &top_entries);
    } else {
        array_each (top_entry, &top_entries)
            add_entry(tables, table, top_entry, info, by_mapping);
    }
    free(top_entries.items);
}

static void add_last_targets(struct summary_tables *tables, const struct stats_row *row,
                             const char *const *kind_names, bool by_mapping)
{
    table_entry_list *entries = array_push(&tables->last_targets);

    for (size_t i = 0; i < last_targets_count(&row->last); i++) {
        const struct branch_target target = last_targets_at(&row->last, i);

        *array_push(entries) = (struct table_entry){
            .label = xstrdup(kind_names[target.kind]),
            .location =
                add_location(tables, by_mapping, stats_row_target_tag(row, i), target.address)};
    }
}

/* Adds an entry for each address. merge_functions() merges the entries once symbols are known. */
static void add_samples(struct summary_tables *tables, const struct sample_stats *samples)
{
    array_each (count, &samples->counts)
        array_push(&tables->samples)->count = *count;
    if (!tables->samples.items)
        return;

    top_entry_list top_entries = top_counts_largest(&samples->addresses, TOP_COUNTS_LIMIT);
    array_each (top_entry, &top_entries) {
        *array_push(&tables->samples.items[top_entry->tag >> 32].functions) = (struct table_entry){
            .count = top_entry->count,
            .location = add_location(tables, samples->by_mapping, top_entry->tag, top_entry->key)};
    }
    free(top_entries.items);
}

/* All addresses without a symbol in one file count as one function. */
static int compare_functions(const struct table_entry *left_entry,
                             const struct table_entry *right_entry)
{
    const struct location *left = left_entry->location;
    const struct location *right = right_entry->location;
    const int order = strcmp(left->symbol ?: "", right->symbol ?: "");

    return order ? order
                 : strcmp(left->binary ? left->binary->path : "",
                          right->binary ? right->binary->path : "");
}

static int by_function(const void *left_entry, const void *right_entry)
{
    const struct table_entry *left = left_entry;
    const struct table_entry *right = right_entry;
    int order = compare_functions(left, right);

    order = order ? order : compare_u64(right->count, left->count);
    return order ? order : compare_u64(left->location->address, right->location->address);
}

static int commonest_first(const void *left, const void *right)
{
    const int order = compare_u64(((const struct table_entry *)right)->count,
                                  ((const struct table_entry *)left)->count);

    return order ? order : compare_functions(left, right);
}

static void merge_functions(table_entry_list *entries)
{
    size_t kept = 0;

    array_sort(entries, by_function);
    array_each (entry, entries) {
        if (kept && compare_functions(&entries->items[kept - 1], entry) == 0)
            entries->items[kept - 1].count += entry->count;
        else
            entries->items[kept++] = *entry;
    }
    entries->count = kept;
    array_sort(entries, commonest_first);
    cut_entries(entries, TABLE_ENTRY_LIMIT);
}

static struct summary_tables tables_of_trace(const struct recording *recording,
                                             const struct summary_stats *stats)
{
    const struct metric *metrics = stats->decoded ? recording->decoder->stats.metrics : NULL;
    struct summary_tables tables = {.maps = &recording->sideband.maps};

    for (size_t i = 0; metrics && metrics[i].key; i++)
        add_table(&tables, &metrics[i], &stats->metrics[i], &recording->info, stats->by_mapping);
    array_each (row, &stats->rows)
        add_last_targets(&tables, row, recording_kind_names(recording), stats->by_mapping);
    return tables;
}

static bool has_ambiguous_sample(const struct maps *maps, const struct sample_stats *samples)
{
    array_each (item, &samples->addresses.table) {
        if (recount_find(maps, false, (uint32_t)item->entry.tag, item->entry.key).status ==
            MAPS_AMBIGUOUS)
            return true;
    }
    return false;
}

void summary_tables_add_trace(struct summary_tables *tables, struct recording *recording,
                              struct summary_stats *stats)
{
    *tables = tables_of_trace(recording, stats);
    if (!tables->is_ambiguous)
        return;
    summary_tables_free(tables);
    recount_trace(recording, stats);
    *tables = tables_of_trace(recording, stats);
}

void summary_tables_add_samples(struct summary_tables *tables, struct recording *recording,
                                struct sample_stats *samples)
{
    tables->maps = &recording->sideband.maps;
    if (has_ambiguous_sample(tables->maps, samples))
        recount_samples(recording, samples);
    add_samples(tables, samples);
}

void summary_tables_name(struct summary_tables *tables, const struct recording *recording,
                         struct binaries *binaries)
{
    array_each (location, &tables->locations) {
        if (recording_goes_on(recording, 1, 1))
            location_name(binaries, *location);
    }
    array_each (samples, &tables->samples)
        merge_functions(&samples->functions);
}

void summary_tables_free(struct summary_tables *tables)
{
    array_each (table, &tables->metrics)
        free_entries(&table->entries);
    array_each (entries, &tables->last_targets)
        free_entries(entries);
    array_each (samples, &tables->samples)
        free_entries(&samples->functions);
    array_each (location, &tables->locations) {
        free((*location)->symbol);
        free(*location);
    }
    free(tables->metrics.items);
    free(tables->last_targets.items);
    free(tables->samples.items);
    free(tables->locations.items);
}
