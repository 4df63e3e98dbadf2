/* Turns --filter, --function and --binary into the address filters that the kernel takes. */
#include "pmu/base/text.h"
#include "src/plan/planner.h"

#include <inttypes.h>

/* The kernel copies less than a page. */
enum { FILTER_TEXT_LIMIT = 4095 };

static const char *const kind_names[FILTER_KIND_COUNT] = {"filter", "tracestop", "start", "stop"};

const char *filter_kind_name(enum filter_kind kind)
{
    return kind_names[kind];
}

static bool is_range(enum filter_kind kind)
{
    return kind == FILTER_RANGE || kind == FILTER_TRACESTOP;
}

/* One filter in perf's syntax: KIND START [/ END] [@ FILE]. The caller frees the strings. */
struct written_filter {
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

static bool take_sign(const char **text, char sign)
{
    const char *next = *text + strspn(*text, SPACES);

    if (*next == sign)
        *text = next + 1;
    return *next == sign;
}

/* An address, or a name with its "#N", which may stand apart from it. */
static char *take_place(const char **text)
{
    char *name = take_word(text, SPACES ",/@#");

    if (take_sign(text, '#')) {
        AUTO_FREE char *which = take_word(text, SPACES ",/@");

        text_append(&name, "#%s", which);
    }
    return name;
}

static bool take_filter(const char **text, struct written_filter *filter)
{
    AUTO_FREE char *kind = take_word(text, SPACES ",");

    *filter = (struct written_filter){.start = take_place(text)};
    if (take_sign(text, '/'))
        filter->end = take_place(text);
    if (take_sign(text, '@'))
        filter->file = take_word(text, SPACES ",");
    while (filter->kind < FILTER_KIND_COUNT && !same_name(kind, kind_names[filter->kind]))
        filter->kind++;
    return filter->kind < FILTER_KIND_COUNT && *filter->start && (!filter->end || *filter->end) &&
           (!filter->file || *filter->file);
}

/* As in perf, a filter without a file is the kernel's. */
static bool locate_start(const struct locator *locator, const struct written_filter *filter,
                         struct code_place *place)
{
    const char *file = text_or(filter->file, KERNEL_FILE);
    uint64_t address;

    if (same_text(filter->start, "*"))
        return locate_file(locator, file, place);
    if (!parse_number(filter->start, &address))
        return locate_function(locator, filter->start, file, place);
    if (filter->file && !locate_file(locator, file, place))
        return false;
    free(place->name);
    *place =
        (struct code_place){xstrdup(filter->start), place->path, address, 0, place->code_start};
    return true;
}

static bool locate_end(const struct locator *locator, const struct written_filter *filter,
                       struct code_place *place)
{
    struct code_place last;

    if (parse_number(filter->end, &place->size))
        return true;
    if (!locate_function(locator, filter->end, text_or(filter->file, KERNEL_FILE), &last))
        return false;

    const bool in_order = last.start >= place->start;
    place->size = last.start + last.size - place->start;
    text_append(&place->name, " to %s", last.name);
    code_place_free(&last);
    return in_order || problem_error(locator->problems, locator->place, locator->key,
                                     "%s lies before %s. Swap them", filter->end, filter->start);
}

static bool suits_the_trace(const struct plan *plan, const struct locator *locator,
                            const struct address_filter *filter)
{
    const struct code_place *place = &filter->place;
    AUTO_FREE char *kinds = NULL;

#define REFUSE(...) problem_error(locator->problems, locator->place, locator->key, __VA_ARGS__)
    for (enum filter_kind kind = 0; kind < FILTER_KIND_COUNT; kind++) {
        if (plan->family->filter_kinds & bit(kind))
            text_join(&kinds, ", ", "%s", kind_names[kind]);
    }
    if (!(plan->family->filter_kinds & bit(filter->kind)))
        return REFUSE("%s has no \"%s\" filter. Valid values are: %s", plan->family->name,
                      kind_names[filter->kind], kinds);
    if (is_range(filter->kind) && (!place->size || place->start + place->size < place->start))
        return REFUSE("the range at %s needs a size that is above 0 and fits. Write START/SIZE",
                      place->name);
    if (place->path ? !locator->user_space : !locator->kernel)
        return REFUSE("%s is in %s, which is not traced. %s", place->name,
                      text_or(place->path, "the kernel"),
                      place->path ? "Set the scope to both"
                                  : "Set the scope to both, or name its file: @FILE");
    if (place->path && plan->target.kind == TARGET_ALL_TASKS)
        return REFUSE("the kernel can filter on a file only for given tasks. Name a command or "
                      "--pid in place of -a and -C");
    if (place->path && strpbrk(place->path, " ,\n"))
        return REFUSE("the kernel cannot take a path with a space or a comma, as %s is. Copy the "
                      "file elsewhere",
                      place->path);
    return true;
#undef REFUSE
}

/*
 * In a running process the kernel ties a filter to the first mapping that touches it, and the one
 * before the code ends where the code's first whole page begins. Such a filter would match nothing.
 */
static bool avoid_earlier_mapping(const struct plan *plan, const struct locator *locator,
                                  struct code_place *place)
{
    const uint64_t page = plan->host.known[HOST_PAGE_SIZE] ? plan->host.page_size : 4 * KIB;
    const uint64_t first_safe = round_up(place->code_start, page) + 1;

    if (!plan->target.ids.count || !place->path || !place->code_start || place->start >= first_safe)
        return true;

    const uint64_t cut = first_safe - place->start;
    if (cut >= place->size)
        return problem_error(
            locator->problems, locator->place, locator->key,
            "%s lies so near the start of the code that the kernel cannot filter on it in "
            "a running process. Have auxcap start the command",
            place->name);
    if (cut > 1)
        problem_warning(locator->problems, locator->place, locator->key,
                        "the first %" PRIu64
                        " bytes of %s go untraced, as the kernel cannot filter on them "
                        "in a running process. Have auxcap start the command",
                        cut, place->name);
    place->start += cut;
    place->size -= cut;
    return true;
}

/* Takes over the filter's place. */
static void add_filter(struct plan *plan, const struct locator *locator,
                       struct address_filter filter)
{
    if (suits_the_trace(plan, locator, &filter) &&
        avoid_earlier_mapping(plan, locator, &filter.place))
        *array_push(&plan->filters) = filter;
    else
        code_place_free(&filter.place);
}

static void resolve_filter(struct plan *plan, const struct locator *locator,
                           const struct written_filter *written)
{
    struct address_filter filter = {written->kind, {0}};

    if (written->end && !is_range(written->kind)) {
        problem_error(locator->problems, locator->place, locator->key,
                      "%s takes one address. Leave the size out, or use filter or tracestop",
                      kind_names[written->kind]);
    } else if (locate_start(locator, written, &filter.place) &&
               (!written->end || locate_end(locator, written, &filter.place))) {
        filter.place.size = is_range(filter.kind) ? filter.place.size : 0;
        add_filter(plan, locator, filter);
        return;
    }
    code_place_free(&filter.place);
}

static void add_perf_filters(struct plan *plan, const struct locator *locator, const char *text)
{
    for (bool valid = true; valid && *(text += strspn(text, SPACES ","));) {
        const char *start = text;
        struct written_filter written;

        valid = take_filter(&text, &written);
        if (valid)
            resolve_filter(plan, locator, &written);
        else
            problem_error(
                locator->problems, locator->place, locator->key,
                "cannot read the filter \"%s\". Write filter, tracestop, start or stop, then "
                "START [/ SIZE] [@ FILE]; or use --function NAME",
                start);
        free(written.start);
        free(written.end);
        free(written.file);
    }
}

static void add_ranges(struct plan *plan, const struct locator *locator, const char *list,
                       bool (*locate)(const struct locator *, const char *, struct code_place *))
{
    AUTO_FREE char *copy = xstrdup(list);

    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        struct address_filter filter = {.kind = FILTER_RANGE};

        if (locate(locator, text_trim(name), &filter.place))
            add_filter(plan, locator, filter);
    }
}

static void add_functions(struct plan *plan, const struct locator *locator, const char *list)
{
    add_ranges(plan, locator, list, locate_named);
}

static void add_binaries(struct plan *plan, const struct locator *locator, const char *list)
{
    add_ranges(plan, locator, list, locate_file);
}

static void write_for_kernel(struct plan *plan)
{
    array_each (filter, &plan->filters) {
        const struct code_place *place = &filter->place;

        text_join(&plan->filter_text, ",", "%s 0x%" PRIx64,
                  kind_names[filter->kind == FILTER_TRACESTOP ? FILTER_STOP : filter->kind],
                  place->start);
        if (place->size)
            text_append(&plan->filter_text, "/0x%" PRIx64, place->size);
        if (place->path)
            text_append(&plan->filter_text, "@%s", place->path);
    }
}

static void check_together(const struct planner *planner, struct place place, uint64_t room)
{
    struct plan *plan = planner->plan;
    size_t counts[FILTER_KIND_COUNT] = {0};
    AUTO_FREE char *fault = NULL;

    array_each (filter, &plan->filters)
        counts[filter->kind]++;
    if (plan->filters.count > room)
        fault = xasprintf("%s takes %" PRIu64
                          " filter%s here (nr_addr_filters), not %zu. Use fewer, or a "
                          "range such as \"filter FIRST / LAST @ FILE\"",
                          plan->family->name, room, plural(room), plan->filters.count);
    else if (strlen(plan->filter_text) > FILTER_TEXT_LIMIT)
        fault = xstrdup("the filters are longer than the kernel takes. Use shorter paths");
    else if (plan->family->check_filters)
        fault = plan->family->check_filters(&plan->events.items[0].config, counts);
    if (fault)
        problem_error(planner->problems, place, "filter", "%s", fault);
}

void plan_filters(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct {
        const char *key;
        const struct text_option *option;
        void (*add)(struct plan *plan, const struct locator *locator, const char *text);
    } sources[] = {
        {"filter", &planner->options->filters, add_perf_filters},
        {"function", &planner->options->functions, add_functions},
        {"binary", &planner->options->binaries, add_binaries},
    };
    struct place last = NOWHERE;
    uint64_t room = 0;

    if (plan->family && plan->family->filter_kinds && plan->events.items[0].role == ROLE_TRACE)
        pmu_read_number(plan->events.items[0].config.pmu, "nr_addr_filters", &room);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const struct text_option *option = sources[i].option;
        const struct locator locator = planner_locator(planner, option->place, sources[i].key);

        if (option->text &&
            require_family(planner, option->place, sources[i].key, room,
                           "has no address filters on this machine") &&
            plan->family) {
            sources[i].add(plan, &locator, option->text);
            last = option->place;
        }
    }
    if (plan->family && plan->filters.count) {
        write_for_kernel(plan);
        check_together(planner, last, room);
        text_append(&plan->events.items[0].name, " [filtered]");
    }
}
