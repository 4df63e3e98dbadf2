#include "src/plan/resolve_symbol.h"

#include "pmu/base/number.h"
#include "pmu/base/suggest.h"
#include "pmu/base/text.h"
#include "src/plan/target_dsos.h"
#include "src/os/privilege.h"
#include "src/symbols/kallsyms.h"
#include "src/symbols/symbols.h"

#include <inttypes.h>
#include <sys/param.h>

enum { GLOBAL_ONE = -1, ONLY_ONE = 0 };

enum outcome { NOT_THERE, FOUND, REFUSED };

struct search {
    const struct locator *locator;
    char *name;
    int64_t which; /* from 1, or one of the two above */
    struct suggestion suggestion;
    char *mangled; /* the first C++ or Rust name that holds the name */
    char *remark;  /* on a file that could not be searched in full */
};

void code_place_free(struct code_place *place)
{
    free(place->name);
    free(place->path);
    *place = (struct code_place){0};
}

#define refuse(locator, ...) \
    problem_error((locator)->problems, (locator)->place, (locator)->key, __VA_ARGS__)

/* `path` is NULL for the kernel. Returns why it cannot be read, or NULL. */
static const char *load(struct symbol_file *file, const char *path)
{
    if (path)
        return symbol_file_load(file, path);
    kallsyms_load(privileged_fopen(KALLSYMS_PATH), file);
    return file->functions.count
               ? NULL
               : "its addresses are hidden without CAP_SYSLOG, or while kernel.kptr_restrict is 2";
}

static void note_near_miss(struct search *search, const char *name)
{
    const char *inside =
        !search->mangled && text_after(name, "_Z") ? strstr(name, search->name) : NULL;

    suggestion_offer(&search->suggestion, name);
    if (inside && inside[-1] >= '0' && inside[-1] <= '9')
        search->mangled = xstrdup(name);
}

static void report_duplicates(const struct search *search, const symbol_list *matches,
                              const char *path)
{
    AUTO_FREE char *list = NULL;

    for (size_t i = 0; i < MIN(matches->count, 8); i++)
        text_join(&list, ", ", "%s#%zu (%s, at %#" PRIx64 ")", search->name, i + 1,
                  matches->items[i].global ? "global" : "local", matches->items[i].address);
    refuse(search->locator, "%s has %zu function%s named %s. Name one of: %s",
           text_or(path, "the kernel"), matches->count, plural(matches->count), search->name, list);
}

static const struct symbol *choose(const struct search *search, const symbol_list *matches)
{
    const struct symbol *chosen = NULL;

    if (search->which > 0)
        return (size_t)search->which <= matches->count ? &matches->items[search->which - 1] : NULL;
    array_each (match, matches) {
        if ((match->outdated && matches->count > 1) ||
            (search->which == GLOBAL_ONE && !match->global))
            continue;
        if (chosen)
            return NULL;
        chosen = match;
    }
    return chosen;
}

static enum outcome search_file(struct search *search, const char *path, struct code_place *place)
{
    struct symbol_file file;
    symbol_list matches = {0};
    const char *fault = load(&file, path);

    if (!search->remark && fault)
        search->remark = xasprintf("Cannot read %s: %s", text_or(path, "the kernel"), fault);
    else if (!search->remark && file.stripped)
        search->remark = xasprintf(
            "%s is stripped: install its debug symbols, or give offsets with --filter", path);
    array_each (symbol, &file.functions) {
        if (!same_text(symbol->name, search->name))
            note_near_miss(search, symbol->name);
        else if (!matches.count || matches.items[matches.count - 1].offset != symbol->offset)
            *array_push(&matches) = *symbol;
    }

    const struct symbol *chosen = choose(search, &matches);
    const bool usable = chosen && !chosen->indirect;
    if (usable)
        *place = (struct code_place){NULL, path ? xstrdup(path) : NULL, chosen->offset,
                                     chosen->size, file.code_start};
    else if (chosen)
        refuse(search->locator,
               "%s in %s only chooses the code that runs under its name. Name that code, as "
               "\"perf report\" shows it",
               search->name, path);
    else if (matches.count)
        report_duplicates(search, &matches, path);
    free(matches.items);
    symbol_file_free(&file);
    return usable ? FOUND : matches.count ? REFUSED : NOT_THERE;
}

static bool leave_unchecked(const struct locator *locator, const char *name)
{
    problem_warning(locator->problems, locator->place, locator->key,
                    "\"%s\" went unchecked: it can be looked up only where it is", name);
    return false;
}

static void report_missing(struct search *search, const char *where)
{
    AUTO_FREE char *mangled =
        search->mangled ? xasprintf("Did you mean %s?", search->mangled) : NULL;
    const char *otherwise =
        text_or(search->remark, "It may have been inlined; nm lists those that there are");

    refuse(search->locator, "there is no function %s in %s. %s", search->name, where,
           text_or(mangled, suggestion_advice(&search->suggestion, otherwise)));
}

static bool find_file(const struct locator *locator, const char *name, char **path)
{
    string_list known = code_files_of(locator->processes, locator->command);
    const bool is_kernel = same_text(name, KERNEL_FILE);

    *path = is_kernel ? NULL : code_file_find(name, &known);
    string_list_free(&known);
    if (!*path && !locator->is_this_machine)
        return leave_unchecked(locator, name);
    return *path || is_kernel ||
           refuse(locator, "there is no program or library \"%s\". Give its path", name);
}

static enum outcome search_target(struct search *search, struct code_place *place)
{
    const struct locator *locator = search->locator;
    string_list files = locator->user_space ? code_files_of(locator->processes, locator->command)
                                            : (string_list){0};
    AUTO_FREE char *where = NULL;
    enum outcome outcome = NOT_THERE;

    for (size_t i = 0; outcome == NOT_THERE && i < files.count; i++)
        outcome = search_file(search, files.items[i], place);
    if (files.count)
        text_append(&where, "%s%s", files.items[0], files.count > 1 ? " or its libraries" : "");
    /* Beside a program, a name that only the kernel has is more likely a slip. */
    if (!files.count && locator->kernel && locator->is_this_machine) {
        outcome = search_file(search, NULL, place);
        text_append(&where, "the kernel; for a program's, write %s@FILE", search->name);
    }
    if (outcome == NOT_THERE && where)
        report_missing(search, where);
    else if (outcome == NOT_THERE && !locator->is_this_machine)
        leave_unchecked(locator, search->name);
    else if (outcome == NOT_THERE)
        refuse(locator,
               "there is no program to look for %s in. Write %s@FILE, or name the command after --",
               search->name, search->name);
    string_list_free(&files);
    return outcome;
}

static bool parse_which(const char *text, int64_t *which)
{
    uint64_t number = 0;

    if (!same_name(text, "g") && (!parse_number(text, &number) || number > INT32_MAX))
        return false;
    *which = number ? (int64_t)number : GLOBAL_ONE;
    return true;
}

bool locate_function(const struct locator *locator, const char *name, const char *file,
                     struct code_place *place)
{
    const size_t length = strcspn(name, "#");
    struct search search = {.locator = locator, .name = xstrndup(name, length)};
    AUTO_FREE char *path = NULL;
    enum outcome outcome = REFUSED;

    search.suggestion.typed = search.name;
    if (!length || (name[length] && !parse_which(name + length + 1, &search.which))) {
        refuse(locator,
               "\"%s\" is no function. Write NAME, NAME#2 for the second of that name, or NAME#g "
               "for the global one",
               name);
    } else if (!file) {
        outcome = search_target(&search, place);
    } else if (find_file(locator, file, &path)) {
        outcome = search_file(&search, path, place);
        if (outcome == NOT_THERE)
            report_missing(&search, text_or(path, "the kernel"));
    }
    if (outcome == FOUND)
        place->name = xstrdup(name);
    free(search.name);
    free(search.mangled);
    free(search.remark);
    return outcome == FOUND;
}

bool locate_named(const struct locator *locator, const char *text, struct code_place *place)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *file = copy;
    const char *name = text_trim(strsep(&file, "@"));

    return locate_function(locator, name, file ? text_trim(file) : NULL, place);
}

bool locate_file(const struct locator *locator, const char *file, struct code_place *place)
{
    AUTO_FREE char *path = NULL;
    struct symbol_file content;

    if (!find_file(locator, file, &path))
        return false;

    const char *fault = load(&content, path);
    if (!fault && content.code_end <= content.code_start)
        fault = "it has no code to run";
    if (!fault)
        *place = (struct code_place){xstrdup(file), path ? xstrdup(path) : NULL, content.code_start,
                                     content.code_end - content.code_start, content.code_start};
    symbol_file_free(&content);
    return !fault || refuse(locator, "cannot use %s: %s. Name a program or a library",
                            text_or(path, "the kernel"), fault);
}
