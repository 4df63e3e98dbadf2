/* Shows the shared cache lines as text and as JSON. */
#include "pmu/base/text.h"
#include "src/report/operations/data_names.h"
#include "src/report/operations/sharing.h"

#include <inttypes.h>
#include <sys/param.h>

enum { SHOWN_INSTRUCTIONS = 3, SHOWN_THREADS = 4 }; /* of an offset, in a text with a limit */

static const char *const sharing_names[SHARING_KIND_COUNT] = {"none", "false", "true"};

struct instruction {
    struct site_key key;
    struct code_site site;
    struct access_counts counts;
};

typedef HASHMAP_OF(struct instruction) instruction_table;

static int compare_instructions(const void *left_instruction, const void *right_instruction)
{
    const struct instruction *left = left_instruction, *right = right_instruction;

    return compare_u64(right->counts.cycles, left->counts.cycles)
               ?: site_compare(left->site, right->site);
}

/* With the most cycles first. */
static instruction_table instructions_of(const struct access_group *offset)
{
    instruction_table table = {0};

    for (size_t i = 0; i < offset->count; i++) {
        struct instruction *instruction = hashmap_get(&table, &offset->accesses[i].key.site);

        instruction->site = offset->accesses[i].site;
        access_counts_add(&instruction->counts, offset->accesses[i].counts);
    }
    array_sort(&table, compare_instructions);
    return table;
}

/* Whether this access is the first of its thread, and that thread is known. */
static bool starts_thread(const struct access_group *offset, size_t index)
{
    const struct line_access *access = &offset->accesses[index];

    return access->first.tid >= 0 && (!index || access[-1].first.tid != access->first.tid);
}

static struct data_name name_of(struct data_names *names, const struct access_group *offset)
{
    return data_names_find(names, &offset->accesses->first, offset->accesses->address);
}

static uint64_t address_of(const struct shared_line *line)
{
    return line->all.accesses->address - line->all.accesses->key.offset;
}

static void write_counts(struct access_counts counts, struct outbuf *out)
{
    outbuf_format(out, "%8" PRIu64 " %8" PRIu64 " %10" PRIu64 " %6.0f  ", counts.loads,
                  counts.stores, counts.peer_loads,
                  (double)counts.cycles / (double)(counts.loads + counts.stores));
}

static void write_threads(const struct access_group *offset, bool shows_all, struct outbuf *out)
{
    AUTO_FREE char *list = NULL;
    size_t count = 0;

    for (size_t i = 0; i < offset->count; i++) {
        if (starts_thread(offset, i) && (count++ < SHOWN_THREADS || shows_all))
            text_join(&list, ", ", "%" PRId32, offset->accesses[i].first.tid);
    }
    if (!count)
        outbuf_text(out, "unknown threads");
    else
        outbuf_format(out, "thread%s %s", text_plural(count), list);
    if (count > SHOWN_THREADS && !shows_all)
        outbuf_format(out, " and %zu more", count - SHOWN_THREADS);
}

static void write_offset(struct data_names *names, const struct access_group *offset,
                         bool shows_all, struct outbuf *out)
{
    const struct data_name name = name_of(names, offset);
    instruction_table instructions = instructions_of(offset);
    const size_t shown = MIN(instructions.count, shows_all ? SIZE_MAX : SHOWN_INSTRUCTIONS);

    outbuf_format(out, "    0x%02" PRIx32 "  %-7s", offset->accesses->key.offset,
                  sharing_names[offset->sharing]);
    write_counts(offset->counts, out);
    if (name.symbol)
        outbuf_format(out, "%s+0x%" PRIx64 ", by ", name.symbol, name.offset);
    write_threads(offset, shows_all, out);
    outbuf_text(out, "\n");
    for (size_t i = 0; i < shown; i++) {
        AUTO_FREE char *text = site_describe(instructions.items[i].site);

        outbuf_format(out, "%17s", "");
        write_counts(instructions.items[i].counts, out);
        outbuf_line(out, "  %s", text);
    }
    if (shown < instructions.count)
        outbuf_line(out, "%56sand %zu more", "", instructions.count - shown);
    hashmap_free(&instructions);
    free(name.symbol);
}

static void write_line(struct data_names *names, const struct shared_line *line, bool shows_all,
                       struct outbuf *out)
{
    static const char *const verdicts[SHARING_KIND_COUNT] = {
        "no sampled store conflicts with another thread", "false sharing", "true sharing"};
    const int32_t pid = line->all.accesses->first.pid;

    outbuf_format(out, "Cache line 0x%" PRIx64, address_of(line));
    if (pid > 0 && (int64_t)address_of(line) >= 0)
        outbuf_format(out, " of process %" PRId32, pid);
    outbuf_line(out, ": %s.", verdicts[line->all.sharing]);
    outbuf_text(out,
                "  Offset  Sharing   Loads   Stores Peer loads   Mean  Data and instructions\n");
    array_each (offset, &line->offsets)
        write_offset(names, offset, shows_all, out);
}

void sharing_report_text(const struct sharing_report *report, uint64_t rows, struct outbuf *out)
{
    struct data_names names = {.scope = report->scope};
    const size_t shown = (size_t)MIN(rows ?: UINT64_MAX, report->lines.count);
    size_t lines[SHARING_KIND_COUNT] = {0};

    array_each (line, &report->lines)
        lines[line->all.sharing]++;
    outbuf_line(out,
                "%s: %" PRIu64 " load%s and %" PRIu64 " store%s. Cache lines with false sharing: "
                "%zu; with true sharing: %zu.",
                report->scope->recording->decoder->title, report->sum.loads,
                text_plural(report->sum.loads), report->sum.stores, text_plural(report->sum.stores),
                lines[SHARING_FALSE], lines[SHARING_TRUE]);
    for (size_t i = 0; i < shown; i++) {
        outbuf_text(out, "\n");
        write_line(&names, &report->lines.items[i], !rows, out);
    }
    if (shown < report->lines.count) {
        outbuf_text(out, "\n");
        outbuf_line(out, "%zu more cache line%s. \"--limit 0\" shows them all.",
                    report->lines.count - shown, text_plural(report->lines.count - shown));
    }
    data_names_free(&names);
}

static void counts_json(struct access_counts counts, struct json *json)
{
    json_number(json, "loads", counts.loads);
    json_number(json, "stores", counts.stores);
    json_number(json, "peer_loads", counts.peer_loads);
    json_number(json, "cycles", counts.cycles);
}

static void offset_json(struct data_names *names, const struct access_group *offset,
                        struct json *json)
{
    const struct data_name name = name_of(names, offset);
    instruction_table instructions = instructions_of(offset);

    json_open_object(json, NULL);
    json_number(json, "offset", offset->accesses->key.offset);
    json_string(json, "sharing", sharing_names[offset->sharing]);
    json_string(json, "symbol", name.symbol);
    if (name.symbol)
        json_number(json, "symbol_offset", name.offset);
    else
        json_string(json, "symbol_offset", NULL);
    json_string(json, "file", name.file);
    counts_json(offset->counts, json);
    json_open_array(json, "threads");
    for (size_t i = 0; i < offset->count; i++) {
        if (starts_thread(offset, i))
            json_signed(json, NULL, offset->accesses[i].first.tid);
    }
    json_close_array(json);
    json_open_array(json, "instructions");
    array_each (instruction, &instructions) {
        json_open_object(json, NULL);
        site_json(instruction->site, json);
        counts_json(instruction->counts, json);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    hashmap_free(&instructions);
    free(name.symbol);
}

static void line_json(struct data_names *names, const struct shared_line *line, struct json *json)
{
    const struct line_access *first = line->all.accesses;

    json_open_object(json, NULL);
    json_hex(json, "address", address_of(line));
    if (first->first.pid >= 0)
        json_signed(json, "pid", first->first.pid);
    else
        json_string(json, "pid", NULL);
    if (line->is_physical)
        json_hex(json, "physical_address", first->key.line.address);
    else
        json_string(json, "physical_address", NULL);
    json_string(json, "sharing", sharing_names[line->all.sharing]);
    counts_json(line->all.counts, json);
    json_open_array(json, "offsets");
    array_each (offset, &line->offsets)
        offset_json(names, offset, json);
    json_close_array(json);
    json_close_object(json);
}

void sharing_report_json(const struct sharing_report *report, struct json *json)
{
    struct data_names names = {.scope = report->scope};

    counts_json(report->sum, json);
    json_open_array(json, "cache_lines");
    array_each (line, &report->lines)
        line_json(&names, line, json);
    json_close_array(json);
    data_names_free(&names);
}
