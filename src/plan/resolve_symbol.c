/* Looks names up in ELF symbol tables and kallsyms, and explains a name that is not found. */
#include "src/plan/resolve_symbol.h"

#include "pmu/base/number.h"
#include "pmu/base/suggest.h"
#include "pmu/base/text.h"
#include "src/os/privilege.h"
#include "src/plan/target_dsos.h"
#include "src/symbols/dso.h"
#include "src/symbols/kallsyms.h"

#include <inttypes.h>
#include <sys/param.h>

enum { ORDINAL_GLOBAL = -1, ORDINAL_UNIQUE = 0 };

enum outcome { NOT_FOUND, FOUND, FAILED };

struct search {
    const struct resolver *resolver;
    char *name;
    int64_t ordinal; /* the N of NAME#N, or an ORDINAL_* value */
    struct suggestion suggestion;
    char *longer_name; /* of a C++ or Rust function, or of a copy such as f.constprop.0 */
    char *file_note;   /* why a file could not be searched in full */
};

void code_range_free(struct code_range *range)
{
    free(range->name);
    free(range->path);
    *range = (struct code_range){0};
}

/* `path` is NULL for the kernel. Returns NULL and sets `error` if the symbols cannot be read. */
static struct dso *open_dso(const char *path, const char **error)
{
    struct dso *dso = path ? dso_open(path, NULL, NULL, error)
                           : dso_open_kernel(privileges_fopen(KALLSYMS_PATH), NULL);

    if (path || dso->symbols.count)
        return dso;
    dso_close(dso);
    *error = "kernel addresses are hidden without CAP_SYSLOG, or while kernel.kptr_restrict is 2";
    return NULL;
}

static void note_near_miss(struct search *search, const char *name)
{
    const char *suffix = startswith(name, search->name);
    const char *substring =
        !search->longer_name && startswith(name, "_Z") ? strstr(name, search->name) : NULL;

    suggestion_offer(&search->suggestion, name);
    if (substring && substring[-1] >= '0' && substring[-1] <= '9')
        search->longer_name = symbol_demangle(name);
    else if (!search->longer_name && suffix && *suffix == '.' && !strstr(suffix, ".cold"))
        search->longer_name = xstrdup(name);
}

static void report_duplicates(const struct search *search, const symbol_list *matches,
                              const struct dso *dso, const char *path)
{
    AUTO_FREE char *list = NULL;

    for (size_t i = 0; i < MIN(matches->count, 8); i++) {
        const struct symbol *match = &matches->items[i];
        AUTO_FREE char *full_name = symbol_demangle(match->name);

        text_join(&list, ", ", "%s#%zu (%s, at %#" PRIx64 ")", search->name, i + 1,
                  !streq(match->name, search->name) ? full_name
                  : match->global                   ? "global"
                                                    : "local",
                  dso_elf_address(dso, match->offset));
    }
    resolver_error(search->resolver, "%s has %zu function%s named %s. Name one of: %s",
                   path ?: "the kernel", matches->count, text_plural(matches->count), search->name,
                   list);
}

static const struct symbol *choose_match(const struct search *search, const symbol_list *matches)
{
    const struct symbol *chosen = NULL;

    if (search->ordinal > 0)
        return (size_t)search->ordinal <= matches->count ? &matches->items[search->ordinal - 1]
                                                         : NULL;
    array_each (match, matches) {
        if ((match->hidden_version && matches->count > 1) ||
            (search->ordinal == ORDINAL_GLOBAL && !match->global))
            continue;
        if (chosen)
            return NULL;
        chosen = match;
    }
    return chosen;
}

/* A symbol that has the very name goes before those whose demangled names match. */
static symbol_list find_matches(struct search *search, const struct dso *dso)
{
    symbol_list exact = {0}, demangled = {0};

    array_each (symbol, &dso->symbols) {
        symbol_list *list = streq(symbol->name, search->name) ? &exact : &demangled;

        if (!symbol_matches(symbol, search->name))
            note_near_miss(search, symbol->name);
        else if (!list->count || list->items[list->count - 1].offset != symbol->offset)
            *array_push(list) = *symbol;
    }
    free(exact.count ? demangled.items : exact.items);
    return exact.count ? exact : demangled;
}

static enum outcome search_file(struct search *search, const char *path, struct code_range *range)
{
    const char *error;
    struct dso *dso = open_dso(path, &error);

    if (!search->file_note && !dso)
        search->file_note = xasprintf("Cannot read %s: %s", path ?: "the kernel", error);
    else if (!search->file_note && dso->is_stripped)
        search->file_note = xasprintf(
            "%s is stripped: install its debug symbols, or give offsets with --filter", path);
    if (!dso)
        return NOT_FOUND;

    const symbol_list matches = find_matches(search, dso);
    const struct symbol *chosen = choose_match(search, &matches);
    const bool usable = chosen && !chosen->ifunc;
    if (usable)
        *range = (struct code_range){NULL, path ? xstrdup(path) : NULL, chosen->offset,
                                     chosen->size, dso->code_start};
    else if (chosen)
        resolver_error(search->resolver,
                       "%s in %s is an IFUNC resolver, not the function that runs. Name the "
                       "implementation that the resolver selects; \"perf report\" shows that name",
                       search->name, path);
    else if (matches.count)
        report_duplicates(search, &matches, dso, path);
    free(matches.items);
    dso_close(dso);
    return usable ? FOUND : matches.count ? FAILED : NOT_FOUND;
}

static bool warn_unchecked(const struct resolver *resolver, const char *name)
{
    problem_warning(resolver->problems, resolver->location, resolver->key,
                    "\"%s\" could not be checked, because it can be looked up only on the machine "
                    "that has the file",
                    name);
    return false;
}

static void report_missing(struct search *search, const char *searched)
{
    AUTO_FREE char *question =
        search->longer_name ? xasprintf("Did you mean %s?", search->longer_name) : NULL;
    const char *fallback =
        search->file_note ?: "It may have been inlined; nm lists the functions that exist";

    if (strpbrk(search->name, "*?"))
        resolver_error(
            search->resolver,
            "\"%s\" is a pattern, but a function must be named in full. For all the code "
            "of a file, write * alone, as in \"filter * @ FILE\", or use --binary FILE",
            search->name);
    else
        resolver_error(search->resolver, "there is no function %s in %s. %s", search->name,
                       searched, question ?: suggestion_advice(&search->suggestion, fallback));
}

static bool find_file(const struct resolver *resolver, const char *name, char **path)
{
    string_list known = target_dsos_list(resolver->processes, resolver->command);
    const bool is_kernel = streq(name, RESOLVE_KERNEL_DSO);

    *path = is_kernel ? NULL : target_dsos_find(name, &known);
    string_list_free(&known);
    if (!*path && !resolver->is_this_machine)
        return warn_unchecked(resolver, name);
    return *path || is_kernel ||
           resolver_error(resolver, "there is no program or library \"%s\". Give its path", name);
}

static enum outcome search_target(struct search *search, struct code_range *range)
{
    const struct resolver *resolver = search->resolver;
    string_list files = resolver->user_space
                            ? target_dsos_list(resolver->processes, resolver->command)
                            : (string_list){0};
    AUTO_FREE char *searched = NULL;
    enum outcome outcome = NOT_FOUND;

    for (size_t i = 0; outcome == NOT_FOUND && i < files.count; i++)
        outcome = search_file(search, files.items[i], range);
    if (files.count)
        text_append(&searched, "%s%s", files.items[0], files.count > 1 ? " or its libraries" : "");
    /* If there is a program, a name that only the kernel has is probably a typing error. */
    if (!files.count && resolver->kernel && resolver->is_this_machine) {
        outcome = search_file(search, NULL, range);
        text_append(&searched, "the kernel; for a function in a program, write %s@FILE",
                    search->name);
    }
    if (outcome == NOT_FOUND && searched)
        report_missing(search, searched);
    else if (outcome == NOT_FOUND && !resolver->is_this_machine)
        warn_unchecked(resolver, search->name);
    else if (outcome == NOT_FOUND)
        resolver_error(resolver,
                       "there is no program in which to look up %s. Write %s@FILE, or name the "
                       "command after --",
                       search->name, search->name);
    string_list_free(&files);
    return outcome;
}

static bool parse_ordinal(const char *text, int64_t *ordinal)
{
    uint64_t number = 0;

    if (!text_same_name(text, "g") && (!number_parse(text, &number) || number > INT32_MAX))
        return false;
    *ordinal = number ? (int64_t)number : ORDINAL_GLOBAL;
    return true;
}

bool resolve_function(const struct resolver *resolver, const char *name, const char *file,
                      struct code_range *range)
{
    const size_t length = symbol_name_length(name);
    struct search search = {.resolver = resolver, .name = xstrndup(name, length)};
    AUTO_FREE char *path = NULL;
    enum outcome outcome = FAILED;

    search.suggestion.typed = search.name;
    if (!length || (name[length] && !parse_ordinal(name + length + 1, &search.ordinal))) {
        resolver_error(resolver,
                       "\"%s\" is not a valid function name. Write NAME, NAME#2 for the second "
                       "function of that name, or NAME#g for the global function",
                       name);
    } else if (!file) {
        outcome = search_target(&search, range);
    } else if (find_file(resolver, file, &path)) {
        outcome = search_file(&search, path, range);
        if (outcome == NOT_FOUND)
            report_missing(&search, path ?: "the kernel");
    }
    if (outcome == FOUND)
        range->name = xstrdup(name);
    free(search.name);
    free(search.longer_name);
    free(search.file_note);
    return outcome == FOUND;
}

bool resolve_function_spec(const struct resolver *resolver, const char *text,
                           struct code_range *range)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *file = copy;
    const char *name = text_trim(strsep(&file, "@"));

    return resolve_function(resolver, name, file ? text_trim(file) : NULL, range);
}

bool resolve_dso(const struct resolver *resolver, const char *file, struct code_range *range)
{
    AUTO_FREE char *path = NULL;
    const char *error;

    if (!find_file(resolver, file, &path))
        return false;

    struct dso *dso = open_dso(path, &error);
    if (dso)
        error = dso->code_end <= dso->code_start ? "the file has no executable code" : NULL;
    if (dso && !error)
        *range = (struct code_range){xstrdup(file), path ? xstrdup(path) : NULL, dso->code_start,
                                     dso->code_end - dso->code_start, dso->code_start};
    dso_close(dso);
    return !error || resolver_error(resolver, "cannot use %s: %s. Name a program or a library",
                                    path ?: "the kernel", error);
}
