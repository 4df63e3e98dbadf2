/* Turns --filter, --function and --binary into the address filters that the kernel takes. */
#include "pmu/base/text.h"
#include "src/plan/overlayfs.h"
#include "src/plan/steps.h"
#include "src/plan/target_dsos.h"

#include <inttypes.h>
#include <sys/param.h>

/* PERF_EVENT_IOC_SET_FILTER takes less than a page of text. */
enum { FILTER_TEXT_LIMIT = 4095 };

/*
 * More than any hardware has. Each filter needs a search of symbol tables, so the rest are only
 * counted.
 */
enum { FILTER_LIMIT = 16 };

struct filter_builder {
    struct plan *plan;
    struct resolver resolver; /* for the option that is being read */
    size_t requested;         /* includes the filters that have errors */
};

static bool is_range(enum filter_kind kind)
{
    return kind == FILTER_RANGE || kind == FILTER_TRACESTOP;
}

/* One filter in perf's syntax: KIND START [/ END] [@ FILE]. The caller frees the strings. */
struct filter_spec {
    enum filter_kind kind;
    char *start, *end, *file;
};

#define SPACES " \t\n"

static char *take_word(const char **text, const char *ends)
{
    const char *start = *text + strspn(*text, SPACES);
    const size_t length = strcspn(start, ends);

    *text = start + length;
    return xstrndup(start, length);
}

static bool take_char(const char **text, char wanted)
{
    const char *next = *text + strspn(*text, SPACES);

    if (*next == wanted)
        *text = next + 1;
    return *next == wanted;
}

/* Takes a number, or a symbol with an optional "#N". Spaces may come before the "#". */
static char *take_address(const char **text)
{
    char *name = take_word(text, SPACES ",/@#");

    if (take_char(text, '#')) {
        AUTO_FREE char *ordinal = take_word(text, SPACES ",/@");

        text_append(&name, "#%s", ordinal);
    }
    return name;
}

static bool take_filter(const char **text, struct filter_spec *filter)
{
    AUTO_FREE char *kind = take_word(text, SPACES ",");

    *filter = (struct filter_spec){.start = take_address(text)};
    if (take_char(text, '/'))
        filter->end = take_address(text);
    if (take_char(text, '@'))
        filter->file = take_word(text, SPACES ",");
    while (filter->kind < FILTER_KIND_COUNT &&
           !text_same_name(kind, plan_filter_kind_name(filter->kind)))
        filter->kind++;
    return filter->kind < FILTER_KIND_COUNT && *filter->start && (!filter->end || *filter->end) &&
           (!filter->file || *filter->file);
}

/* As in perf, a filter without a file refers to the kernel. */
static bool resolve_start(const struct resolver *resolver, const struct filter_spec *filter,
                          struct code_range *range)
{
    const char *file = filter->file ?: RESOLVE_KERNEL_DSO;
    uint64_t address;

    if (streq(filter->start, "*"))
        return resolve_dso(resolver, file, range);
    if (!number_parse(filter->start, &address))
        return resolve_function(resolver, filter->start, file, range);
    if (filter->file && !resolve_dso(resolver, file, range))
        return false;
    free(range->name);
    *range =
        (struct code_range){xstrdup(filter->start), range->path, address, 0, range->code_start};
    return true;
}

static bool resolve_end(const struct resolver *resolver, const struct filter_spec *filter,
                        struct code_range *range)
{
    struct code_range last;

    if (number_parse(filter->end, &range->size))
        return true;
    if (!resolve_function(resolver, filter->end, filter->file ?: RESOLVE_KERNEL_DSO, &last))
        return false;

    const bool in_order = last.start >= range->start;
    range->size = last.start + last.size - range->start;
    text_append(&range->name, " to %s", last.name);
    code_range_free(&last);
    return in_order ||
           resolver_error(resolver, "%s comes before %s in the file. Swap the two names",
                          filter->end, filter->start);
}

static bool check_filter(const struct plan *plan, const struct resolver *resolver,
                         const struct address_filter *filter)
{
    const struct code_range *range = &filter->code;
    AUTO_FREE char *mmap_path = range->path ? target_dsos_mmap_path(range->path) : NULL;
    AUTO_FREE char *kinds = NULL;

    for (enum filter_kind kind = 0; kind < FILTER_KIND_COUNT; kind++) {
        if (plan->family->caps.filter_kinds & bit(kind))
            text_join(&kinds, ", ", "%s", plan_filter_kind_name(kind));
    }
    if (!(plan->family->caps.filter_kinds & bit(filter->kind)))
        return resolver_error(resolver, "%s has no \"%s\" filter. Valid values are: %s",
                              plan->family->name, plan_filter_kind_name(filter->kind), kinds);
    if (is_range(filter->kind) && (!range->size || range->start + range->size < range->start))
        return resolver_error(resolver,
                              "the range at %s needs a size that is above 0 and does not overflow "
                              "the address. Write START/SIZE",
                              range->name);
    if (range->path ? !resolver->user_space : !resolver->kernel)
        return resolver_error(
            resolver, "%s is in %s, which is not traced. %s", range->name,
            range->path ?: "the kernel",
            range->path ? "Set the scope to both"
                        : "Set the scope to both, or, for user code, add the file as @FILE");
    if (range->path && plan->target.kind == TARGET_ALL_TASKS)
        return resolver_error(resolver,
                              "the kernel can filter on a file only when particular tasks are "
                              "traced. Name a command or --pid instead of -a or -C");
    if (mmap_path && strpbrk(mmap_path, " ,\n"))
        return resolver_error(resolver,
                              "the path %s has a space or a comma, which the kernel does not "
                              "accept in a filter. Copy the file to another path",
                              mmap_path);
    return true;
}

/*
 * For a running process, the kernel resolves a filter against the first VMA of the file that
 * overlaps the range, and counts a VMA that only touches the range as overlapping. The VMA before
 * the code can reach up to the code's first page boundary. A filter that starts there would be tied
 * to that VMA and match nothing, so the range is moved to start after the boundary.
 */
static bool avoid_earlier_mapping(const struct plan *plan, const struct resolver *resolver,
                                  struct address_filter *filter)
{
    struct code_range *range = &filter->code;
    const uint64_t page = plan->host.known[HOST_PAGE_SIZE] ? plan->host.page_size : 4 * KIB;
    const uint64_t first_safe = round_up(range->code_start, page) + 1;

    if (!plan_uses_perf_events(plan) || !plan->target.ids.count || !range->path ||
        !range->code_start || range->start >= first_safe)
        return true;

    const uint64_t cut = first_safe - range->start;
    if (cut >= range->size)
        return resolver_error(
            resolver,
            "%s is so close to the start of the file's code that the kernel cannot filter on it in "
            "a running process. Let auxcap start the command instead",
            range->name);
    /* The one byte at a page-aligned start is the first instruction of _init, which has run. */
    filter->cut = range->code_start % page ? first_safe - MAX(range->start, range->code_start) : 0;
    if (filter->cut)
        problem_warning(resolver->problems, resolver->location, resolver->key,
                        "the first %" PRIu64
                        " bytes of %s are not traced, because the kernel cannot filter on them in "
                        "a running process. To trace them too, let auxcap start the command",
                        filter->cut, range->name);
    range->start += cut;
    range->size -= cut;
    return true;
}

/* Takes ownership of the filter's code_range. */
static void add_filter(struct plan *plan, const struct resolver *resolver,
                       struct address_filter filter)
{
    if (!check_filter(plan, resolver, &filter) || !avoid_earlier_mapping(plan, resolver, &filter)) {
        code_range_free(&filter.code);
        return;
    }
    if (filter.code.path && plan_uses_perf_events(plan))
        overlayfs_check_filter(plan, resolver, filter.code.path);
    *array_push(&plan->filters) = filter;
}

static void add_filter_spec(struct plan *plan, const struct resolver *resolver,
                            const struct filter_spec *spec)
{
    struct address_filter filter = {.kind = spec->kind};

    if (spec->end && !is_range(spec->kind)) {
        resolver_error(resolver,
                       "%s takes one address. Leave the size out, or use filter or tracestop",
                       plan_filter_kind_name(spec->kind));
    } else if (resolve_start(resolver, spec, &filter.code) &&
               (!spec->end || resolve_end(resolver, spec, &filter.code))) {
        filter.code.size = is_range(filter.kind) ? filter.code.size : 0;
        add_filter(plan, resolver, filter);
        return;
    }
    code_range_free(&filter.code);
}

static void add_perf_filters(struct filter_builder *builder, const char *text)
{
    for (bool valid = true; valid && *(text += strspn(text, SPACES ","));) {
        const char *start = text;
        struct filter_spec spec;

        valid = take_filter(&text, &spec);
        if (valid && ++builder->requested <= FILTER_LIMIT)
            add_filter_spec(builder->plan, &builder->resolver, &spec);
        else if (!valid)
            resolver_error(
                &builder->resolver,
                "cannot read the filter \"%s\". Write filter, tracestop, start or stop, then "
                "START [/ SIZE] [@ FILE]; or use --function NAME",
                start);
        free(spec.start);
        free(spec.end);
        free(spec.file);
    }
}

/* Like strsep() at commas, but a C++ name keeps the commas of its parameters and arguments. */
static char *take_list_item(char **rest)
{
    char *item = *rest, *end = item;

    for (int depth = 0; end && *end && (*end != ',' || depth > 0); end++)
        depth += (*end == '(' || *end == '<') - (*end == ')' || *end == '>');
    *rest = end && *end ? end + 1 : NULL;
    if (end)
        *end = '\0';
    return item;
}

static void add_ranges(struct filter_builder *builder, const char *list,
                       bool (*resolve)(const struct resolver *, const char *, struct code_range *))
{
    AUTO_FREE char *copy = xstrdup(list);

    for (char *rest = copy, *name; (name = take_list_item(&rest));) {
        struct address_filter filter = {.kind = FILTER_RANGE};

        if (++builder->requested <= FILTER_LIMIT &&
            resolve(&builder->resolver, text_trim(name), &filter.code))
            add_filter(builder->plan, &builder->resolver, filter);
    }
}

static void add_functions(struct filter_builder *builder, const char *list)
{
    add_ranges(builder, list, resolve_function_spec);
}

static void add_binaries(struct filter_builder *builder, const char *list)
{
    add_ranges(builder, list, resolve_dso);
}

static void append_filter(char **text, const struct address_filter *filter, const char *path)
{
    /* The kernel's name for tracestop is stop, with a size. */
    const enum filter_kind kind = filter->kind == FILTER_TRACESTOP ? FILTER_STOP : filter->kind;

    text_join(text, ",", "%s 0x%" PRIx64, plan_filter_kind_name(kind), filter->code.start);
    if (filter->code.size)
        text_append(text, "/0x%" PRIx64, filter->code.size);
    if (path)
        text_append(text, "@%s", path);
}

/*
 * The kernel opens a filter's path from auxcap's root. perf compares the stored path with the paths
 * in MMAP2 records, and silently drops the branches that leave the range if no path is equal.
 */
static void format_filters(struct plan *plan)
{
    array_each (filter, &plan->filters) {
        const char *path = filter->code.path;
        AUTO_FREE char *mmap_path = path ? target_dsos_mmap_path(path) : NULL;

        append_filter(&plan->filter_text, filter, path);
        append_filter(&plan->stored_filter_text, filter, mmap_path);
    }
}

/* Why the filters cannot be used together, or NULL. The caller frees the text. */
static char *check_filter_set(const struct filter_builder *builder, uint64_t max_filters)
{
    const struct plan *plan = builder->plan;
    const struct family *family = plan->family;
    size_t counts[FILTER_KIND_COUNT] = {0};

    if (builder->requested > max_filters)
        return xasprintf("%s takes %" PRIu64
                         " filter%s here (nr_addr_filters), not %zu. Use fewer filters, or a range "
                         "such as \"filter FIRST / LAST @ FILE\"",
                         family->name, max_filters, text_plural(max_filters), builder->requested);
    if (builder->requested > FILTER_LIMIT)
        return xasprintf("auxcap takes at most %d filters, not %zu. Use fewer", FILTER_LIMIT,
                         builder->requested);
    if (!plan->filters.count)
        return NULL;
    if (strlen(plan->filter_text) > FILTER_TEXT_LIMIT)
        return xstrdup(
            "the text of the filters is longer than the kernel accepts. Use shorter paths");
    array_each (filter, &plan->filters)
        counts[filter->kind]++;
    return family->ops.check_filters
               ? family->ops.check_filters(&plan_trace_event(plan)->config, counts)
               : NULL;
}

void planner_add_filters(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct {
        const char *key;
        const struct text_option *option;
        void (*add)(struct filter_builder *builder, const char *text);
    } sources[] = {
        {"filter", &planner->options->filters, add_perf_filters},
        {"function", &planner->options->functions, add_functions},
        {"binary", &planner->options->binaries, add_binaries},
    };
    const struct planned_event *trace = plan_trace_event(plan);
    struct filter_builder builder = {.plan = plan};
    uint64_t max_filters = 0;

    if (trace && plan->family->caps.filter_kinds)
        pmu_read_number(trace->config.pmu, "nr_addr_filters", &max_filters);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const struct text_option *option = sources[i].option;

        if (option->text &&
            planner_require_family(planner, option->location, sources[i].key, max_filters,
                                   "has no address filters on this machine") &&
            trace) {
            builder.resolver = planner_resolver(planner, option->location, sources[i].key);
            sources[i].add(&builder, option->text);
        }
    }
    if (!builder.requested)
        return;
    format_filters(plan);

    AUTO_FREE char *error = check_filter_set(&builder, max_filters);
    if (error)
        problem_error(planner->problems, builder.resolver.location, "filter", "%s", error);
}
