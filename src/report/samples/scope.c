/* Selects samples, finds their functions, and tells what a report on them lacks. */
#include "src/report/samples/scope.h"

#include "pmu/base/text.h"
#include "src/flow/gaps.h"
#include "src/flow/threads.h"

#include <inttypes.h>

enum { RECENT_BITS = 14 };

struct scope_function {
    const struct flow_function *function;
    uint64_t samples;
    bool is_filter_known, passes_filter;
};

/* The result of a search, which holds from `since` until just before `until`. */
struct recent_site {
    uint64_t address, since, until;
    int32_t pid;
    struct code_site site;
};

void sample_scope_begin(struct sample_scope *scope, struct recording *recording,
                        struct binaries *binaries, const struct call_filter *filter)
{
    *scope =
        (struct sample_scope){recording, binaries, filter, .functions = function_table_create(),
                              .recent = xcalloc(1 << RECENT_BITS, sizeof *scope->recent)};
}

void sample_scope_end(struct sample_scope *scope)
{
    function_table_free(scope->functions);
    hashmap_free(&scope->threads);
    string_list_free(&scope->warnings);
    free(scope->uses.items);
    free(scope->recent);
}

bool sample_scope_selects(struct sample_scope *scope, const struct sample_id *id)
{
    const struct call_filter *filter = scope->filter;
    const bool is_selected =
        call_filter_has_thread(filter, id->tid) &&
        (!filter->cpus ||
         (id->cpu >= 0 && id->cpu < CPU_LIMIT && cpuset_has(filter->cpus, id->cpu))) &&
        id->time >= filter->from && (!filter->to || (id->time && id->time <= filter->to));

    scope->seen++;
    scope->selected += is_selected;
    scope->has_cpus |= id->cpu >= 0;
    scope->has_times |= id->time != 0;
    return is_selected;
}

struct code_site sample_scope_foreign_site(struct sample_scope *scope, uint64_t address)
{
    return (struct code_site){function_table_get(scope->functions, NULL, NULL, NULL), address};
}

static struct code_site search(struct sample_scope *scope, const struct sample_id *id,
                               uint64_t address)
{
    const struct mapping *mapping =
        maps_find(&scope->recording->sideband.maps, sample_pid(id), sample_time_range(id), address)
            .mapping;

    if (!mapping)
        return sample_scope_foreign_site(scope, address);

    const struct dso *dso = binaries_get(scope->binaries, mapping->binary).dso;
    const uint64_t offset = mapping_dso_offset(mapping, address);
    return (struct code_site){function_table_get(scope->functions, mapping->binary, dso,
                                                 dso ? dso_function_at(dso, offset) : NULL),
                              offset};
}

struct code_site sample_scope_locate(struct sample_scope *scope, const struct sample_id *id,
                                     uint64_t address)
{
    const struct maps *maps = &scope->recording->sideband.maps;
    const int32_t pid = sample_pid(id);
    struct recent_site *recent =
        &scope->recent[hash_bucket(address ^ (uint64_t)(uint32_t)pid << 32, RECENT_BITS)];

    if (recent->address != address || recent->pid != pid || id->time < recent->since ||
        id->time >= recent->until)
        *recent = (struct recent_site){address, id->time,
                                       id->time ? maps_next_change(maps, pid, id->time) : 1, pid,
                                       search(scope, id, address)};
    return recent->site;
}

static struct scope_function *use_of(struct sample_scope *scope,
                                     const struct flow_function *function)
{
    struct scope_function *use = array_at(&scope->uses, function->index);

    use->function = function;
    return use;
}

bool sample_scope_matches(struct sample_scope *scope, const struct flow_function *function)
{
    if (!scope->filter->function)
        return true;

    struct scope_function *use = use_of(scope, function);
    if (!use->is_filter_known)
        use->passes_filter = flow_function_comes_from(function, scope->filter->function);
    use->is_filter_known = true;
    return use->passes_filter;
}

void sample_scope_count(struct sample_scope *scope, const struct sample_id *id,
                        const struct flow_function *function)
{
    scope->counted++;
    use_of(scope, function)->samples++;
    if (id->tid >= 0 && !hashmap_find(&scope->threads, &id->tid))
        hashmap_add(&scope->threads, &id->tid);
}

/* Why the samples in this file have no function names. */
static char *explain_missing(struct binaries *binaries, const struct binary *binary)
{
    if (!binary)
        return xstrdup("no MMAP record covers these addresses");
    if (binaries_check(binaries, binary) == BINARY_UNLOADED_MODULE)
        return binary_explain(binaries, binary);
    if (binary->kind == BINARY_KERNEL)
        return xasprintf("this machine has no symbols for the recording's %s. Bring them with "
                         "\"auxcap archive\"",
                         binary->path);
    if (binary->kind != BINARY_FILE && binary->kind != BINARY_VDSO)
        return xasprintf("no file holds the code of %s", binary->path);
    return binary_explain(binaries, binary);
}

/* A function without a dso stands for all the code of its binary. */
static bool list_missing(const struct sample_scope *scope, string_list *warnings)
{
    const size_t before = warnings->count;

    array_each (use, &scope->uses) {
        if (!use->samples || use->function->dso)
            continue;

        AUTO_FREE char *reason = explain_missing(scope->binaries, use->function->binary);
        *array_push(warnings) = xasprintf("%" PRIu64 " sample%s no function name: %s", use->samples,
                                          use->samples == 1 ? " has" : "s have", reason);
    }
    return warnings->count == before;
}

static bool list_losses(const struct recording *recording, string_list *warnings)
{
    const struct sideband *sideband = &recording->sideband;
    const size_t before = warnings->count;

    if (sideband->lost_records || sideband->lost_samples)
        *array_push(warnings) = xasprintf(
            "the kernel lost %" PRIu64 " samples or other records. Record again with a larger data "
            "buffer (-m), or with fewer samples",
            sideband->lost_records ?: sideband->lost_samples);
    recording_list_known_gaps(recording, warnings);
    return warnings->count == before;
}

bool sample_scope_list_warnings(const struct sample_scope *scope, string_list *warnings)
{
    const bool has_names = list_missing(scope, warnings);
    const bool has_no_loss = list_losses(scope->recording, warnings);

    array_each (warning, &scope->warnings)
        *array_push(warnings) = xstrdup(*warning);
    array_each (binary, function_table_binaries(scope->functions)) {
        if (binaries_check(scope->binaries, *binary) == BINARY_UNVERIFIED)
            *array_push(warnings) = binary_explain(scope->binaries, *binary);
        else if ((*binary)->anchor && !(*binary)->id.size &&
                 binaries_file_path(scope->binaries, *binary))
            *array_push(warnings) =
                xstrdup("the kernel has no build ID in the recording, so its functions are named "
                        "from the running kernel, which may be another build. Record with auxcap");
    }
    return has_names && has_no_loss && !scope->warnings.count &&
           !recording_ending(scope->recording);
}
