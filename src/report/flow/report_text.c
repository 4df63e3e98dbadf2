/* The report as text. A name comes last in its row, so it never has to be cut. */
#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/report/flow/figures.h"
#include "src/report/flow/report.h"

#include <inttypes.h>
#include <sys/param.h>

enum { FILE_COLUMN_LIMIT = 24, INDENT_LIMIT = 40 };

static uint64_t weight_of(const struct report *report, struct call_cost cost)
{
    return profile_weight(cost, report->has_time || report->has_periods);
}

static void write_cost(const struct report *report, struct call_cost cost, struct outbuf *out)
{
    const uint64_t weight = weight_of(report, cost);
    const uint64_t sum = weight_of(report, report->profile->sum);

    outbuf_format(out, "%6.1f%% %8s ", sum ? 100.0 * (double)weight / (double)sum : 0.0,
                  report->has_time ? figure_duration(weight).text
                                   : figure_count(cost.instructions).text);
}

static void write_heading(const struct report *report, bool is_tree, int file_width,
                          struct outbuf *out)
{
    const char *unit = report->has_time ? "time" : report->unit;
    AUTO_FREE char *own = xasprintf("Own %s", unit);

    outbuf_format(out, "%16s %16s ", is_tree ? "Total" : own, is_tree ? own : "Total");
    if (report->has_calls)
        outbuf_format(out, "%10s ", "Calls");
    outbuf_line(out, " %-*s  Function", file_width, "File");
}

static void write_row(const struct report *report, const struct profile_counts *counts,
                      const uint32_t *depth, int file_width, struct outbuf *out)
{
    write_cost(report, depth ? counts->total : counts->own, out);
    write_cost(report, depth ? counts->own : counts->total, out);
    if (report->has_calls)
        outbuf_format(out, "%10" PRIu64 " ", counts->calls);
    outbuf_format(out, " %-*s  %*s", file_width, flow_function_file_name(counts->function),
                  depth ? (int)MIN(*depth, INDENT_LIMIT) : 0, "");
    if (depth && *depth > INDENT_LIMIT)
        outbuf_format(out, "(%" PRIu32 ") ", *depth);
    outbuf_format(out, "%s", flow_function_name(counts->function));

    unsigned line;
    AUTO_FREE char *source =
        report->with_lines ? flow_function_source(counts->function, &line) : NULL;
    if (source)
        outbuf_format(out, " at %s:%u", file_base_name(source), line);
    outbuf_text(out, "\n");
}

static int widen(int width, const struct profile_counts *counts)
{
    return MAX(width, (int)strnlen(flow_function_file_name(counts->function), FILE_COLUMN_LIMIT));
}

static void write_rest(size_t hidden, const char *noun, struct outbuf *out)
{
    if (hidden)
        outbuf_line(out, "%zu more %s%s. \"--limit 0\" shows them all.", hidden, noun,
                    text_plural(hidden));
}

static void write_functions(const struct report *report, struct outbuf *out)
{
    const struct profile *profile = report->profile;
    const size_t rows = (size_t)MIN(report->rows ?: UINT64_MAX, profile->functions.count);
    int width = (int)strlen("File");

    for (size_t i = 0; i < rows; i++)
        width = widen(width, &profile->functions.items[i]);
    write_heading(report, false, width, out);
    for (size_t i = 0; i < rows; i++)
        write_row(report, &profile->functions.items[i], NULL, width, out);
    write_rest(profile->functions.count - rows, "function", out);
}

static uint64_t total_of(const struct report *report, uint32_t node)
{
    return weight_of(report, report->profile->nodes.items[node].counts.total);
}

/* The next node, within the report's depth, whose total is at least `least`. */
static uint32_t next_shown(const struct report *report, uint32_t node, uint64_t least,
                           uint32_t *depth)
{
    for (bool descends = *depth + 1 != report->depth;; descends = false) {
        node = profile_next_node(report->profile, node, descends, depth);
        if (node == PROFILE_NO_NODE || total_of(report, node) >= least)
            return node;
    }
}

/* It stops counting above `limit`. */
static size_t count_rows(const struct report *report, uint64_t least, uint64_t limit)
{
    uint32_t node = report->profile->first_root, depth = 0;
    size_t count = 0;

    for (; node != PROFILE_NO_NODE && count <= limit; count++)
        node = next_shown(report, node, least, &depth);
    return count;
}

/* The smallest total at which the paths fit into the rows. No path costs more than its parent. */
static uint64_t find_least_total(const struct report *report)
{
    uint64_t low = 0;

    for (uint64_t high = report->rows ? total_of(report, report->profile->first_root) : 0;
         low < high;) {
        const uint64_t middle = low + (high - low) / 2;

        if (count_rows(report, middle, report->rows) > report->rows)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void write_tree(const struct report *report, struct outbuf *out)
{
    const struct profile *profile = report->profile;
    const uint64_t least = find_least_total(report);
    int width = (int)strlen("File");
    uint32_t depth = 0;
    size_t rows = 0;

    for (uint32_t node = profile->first_root; node != PROFILE_NO_NODE;
         node = next_shown(report, node, least, &depth))
        width = widen(width, &profile->nodes.items[node].counts);
    write_heading(report, true, width, out);
    for (uint32_t node = profile->first_root;
         node != PROFILE_NO_NODE && (!report->rows || rows < report->rows);
         node = next_shown(report, node, least, &depth), rows++)
        write_row(report, &profile->nodes.items[node].counts, &depth, width, out);
    write_rest((report->depth ? count_rows(report, 0, UINT64_MAX) : profile->nodes.count) - rows,
               "call path", out);
}

void report_text(const struct report *report, struct outbuf *out)
{
    if (!report->profile->functions.count)
        return;
    outbuf_text(out, "\n");
    if (report->profile->with_tree)
        write_tree(report, out);
    else
        write_functions(report, out);
}

void report_flow_text(const struct flow *flow, const struct profile *profile, struct outbuf *out)
{
    const struct recording *recording = flow->source.recording;
    const struct flow_totals *totals = &flow->totals;
    AUTO_FREE char *title = recording_title(recording);

    outbuf_format(out, "%s: %" PRIu64 " instruction%s",
                  recording->info.software ? "soft_pt" : title, totals->instructions,
                  text_plural(totals->instructions));
    if (flow->has_real_time)
        outbuf_format(out, " and %s", figure_duration(profile->sum.time).text);
    outbuf_format(out, " in %" PRIu64 " thread%s", totals->threads, text_plural(totals->threads));
    if (totals->gaps.errors)
        outbuf_format(out, ". The figures leave out %" PRIu64 " gap%s in the flow",
                      totals->gaps.errors, text_plural(totals->gaps.errors));
    outbuf_text(out, ".\n");
}
