/* auxcap list: a table of the machine's PMUs, or the details of the named PMUs. */
#include "src/cli/list/list.h"

#include "pmu/base/text.h"
#include "pmu/family.h"
#include "pmu/machine/machine_export.h"
#include "src/plan/diagnosis.h"

#include <inttypes.h>
#include <sys/param.h>

struct row {
    char *name;
    char *type;
    char *cpus;
    char *note;
};

/* "uncore_cha_[0-55]" if the numbers are consecutive, else "arm_dmc620_*". */
static char *folded_name(const struct pmu *const *pmus, size_t count)
{
    const struct pmu_name *first = pmus[0]->sort_name;
    const char *low = pmu_name_suffix(first);
    const char *high = pmu_name_suffix(pmus[count - 1]->sort_name);
    uint64_t from, to;

    if (number_parse(low, &from) && number_parse(high, &to) && to - from == count - 1)
        return xasprintf("%.*s_[%s-%s]", (int)first->stem_length, first->text, low, high);
    return xasprintf("%.*s_*", (int)first->stem_length, first->text);
}

static char *folded_types(const struct pmu *const *pmus, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (pmus[i]->type != pmus[0]->type + i)
            return xstrdup("several");
    }
    return xasprintf("%" PRIu32 "-%" PRIu32, pmus[0]->type, pmus[count - 1]->type);
}

static char *folded_cpus(const struct pmu *const *pmus, size_t count)
{
    struct pmu all = *pmus[0];

    for (size_t i = 1; i < count; i++)
        cpuset_unite(&all.cpus, &pmus[i]->cpus);
    return list_cpus_text(&all);
}

static struct row make_row(const struct pmu *const *pmus, size_t count)
{
    const struct pmu *pmu = pmus[0];

    if (count > 1)
        return (struct row){folded_name(pmus, count), folded_types(pmus, count),
                            folded_cpus(pmus, count), xasprintf("%zu PMUs", count)};

    struct row row = {xstrdup(pmu->name), list_type_text(pmu), list_cpus_text(pmu), NULL};
    if (pmu->family && pmu->family->builtin_files)
        row.note = xasprintf("built in: %s", pmu->family->title);
    else if (pmu->aux)
        row.note =
            xasprintf("trace: %s", pmu->family ? pmu->family->title : "auxcap cannot record it");
    else
        row.note = xstrdup(pmu->core ? "core" : "");
    return row;
}

static void show_table(const pmu_list *pmus, bool fold)
{
    ARRAY_OF(struct row) rows = {0};
    int name_width = 0, cpus_width = 0;

    *array_push(&rows) =
        (struct row){xstrdup("PMU"), xstrdup("Type"), xstrdup("CPUs"), xstrdup("")};
    for (size_t first = 0, count; first < pmus->count; first += count) {
        count = list_count_siblings(pmus, first, fold);
        *array_push(&rows) = make_row(pmus->items + first, count);
    }
    array_each (row, &rows) {
        name_width = MAX(name_width, (int)strnlen(row->name, 60));
        cpus_width = MAX(cpus_width, (int)strnlen(row->cpus, 24));
    }
    array_each (row, &rows) {
        outbuf_line(&cli_stdout, "%-*s  %-8s %-*s  %s", name_width, row->name, row->type,
                    cpus_width, row->cpus, row->note);
        free(row->name);
        free(row->type);
        free(row->cpus);
        free(row->note);
    }
    free(rows.items);
}

static void show_export(struct machine *machine)
{
    string_list lines = machine_export(machine);

    array_each (line, &lines)
        outbuf_line(&cli_stdout, "%s", *line);
    string_list_free(&lines);
}

static void report_unknown(struct machine *machine, const char *name, struct problems *problems)
{
    const struct family *family = family_of(name);
    AUTO_FREE char *reason = family && text_same_name(family->name, name)
                                 ? diagnosis_why_missing(machine, family)
                                 : NULL;
    struct suggestion suggestion = {.typed = name};

    if (!family_is_trace_name(name))
        machine_offer_names(machine, &suggestion);
    if (reason)
        problem_fail(problems, NULL, "%s has no %s: %s", machine_name(machine), name, reason);
    else
        problem_fail(problems, NULL, "%s has no PMU \"%s\". %s", machine_name(machine), name,
                     suggestion_advice(&suggestion, "\"auxcap list\" shows the PMUs that exist"));
}

static void show_pmus(struct machine *machine, const struct arguments *arguments,
                      struct problems *problems)
{
    const char *name = arguments->operands[0];
    const bool fold = !cli_option_value(arguments, "--all");
    pmu_list pmus = name ? machine_find(machine, name) : machine_pmus(machine);
    pmu_list sources = name ? (pmu_list){0} : machine_sources(machine, NULL);

    array_each (source, &sources)
        *array_push(&pmus) = *source;
    free(sources.items);

    if (name && !pmus.count)
        report_unknown(machine, name, problems);
    else if (cli_option_value(arguments, "--json"))
        list_json(&pmus, name != NULL);
    else if (name)
        list_details(&pmus, fold);
    else
        show_table(&pmus, fold);
    free(pmus.items);
}

static int run(const struct arguments *arguments)
{
    const bool export = cli_option_value(arguments, "--export");
    struct problems problems = {0};

    if (export && (arguments->operands[0] || cli_option_value(arguments, "--json")))
        return cli_usage_error(
            &list_command,
            "--export describes the whole machine, so it cannot be used with a PMU or --json");

    struct machine *machine = machine_open(cli_option_value(arguments, "--machine"), &problems);
    if (machine && export)
        show_export(machine);
    else if (machine && cli_option_value(arguments, "--profiles"))
        list_profiles(machine, cli_option_value(arguments, "--json"));
    else if (machine)
        show_pmus(machine, arguments, &problems);
    machine_close(machine);
    return cli_finish(&problems);
}

const struct command list_command = {
    .name = "list",
    .operands = "[PMU]",
    .summary = "List the PMUs, or one PMU's terms and the values that this machine accepts",
    .options =
        (const struct cli_option[]){
            {"--all", 0, NULL, "give each numbered PMU its own row"},
            {"--json", 0, NULL, "write JSON"},
            {"--profiles", 0, NULL, "list the profiles, and which of them work here"},
            {"--export", 0, NULL, "write a machine file that describes the machine"},
            {"--machine", 0, "FILE|DIR", "a machine file, or a copy of the devices directory"},
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
