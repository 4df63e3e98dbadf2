/* Ranks the binaries by their taken branches, and finds the one that the user means. */
#include "src/report/convert/profiled_binary.h"

#include "pmu/base/text.h"

#include <sys/stat.h>

struct candidate {
    const struct dso *key;
    const struct flow_function *function; /* any of the binary's functions */
    uint64_t branches;
};

typedef HASHMAP_OF(struct candidate) candidate_list;

static int by_branches(const void *left_candidate, const void *right_candidate)
{
    const struct candidate *left = left_candidate, *right = right_candidate;

    return compare_u64(right->branches, left->branches)
               ?: flow_function_compare(left->function, right->function);
}

/* The kernel is no candidate: the running kernel's code and addresses are not those of vmlinux. */
static candidate_list rank(const struct branch_counts *counts)
{
    candidate_list candidates = {0};

    array_each (range, &counts->ranges) {
        const struct flow_function *function = range->key.start ? range->key.start->function : NULL;

        if (!function || !function->dso || function->binary->kind != BINARY_FILE)
            continue;

        struct candidate *candidate = hashmap_get(&candidates, &function->dso);
        if (!candidate->function || flow_function_compare(function, candidate->function) < 0)
            candidate->function = function;
        candidate->branches += range->count;
    }
    array_sort(&candidates, by_branches);
    return candidates;
}

/* Builds that had the same path are told apart by the paths of their copies. */
static const char *path_of(const candidate_list *candidates, const struct candidate *candidate)
{
    array_each (other, candidates) {
        if (other != candidate &&
            streq(flow_function_file(other->function), flow_function_file(candidate->function)))
            return candidate->key->path;
    }
    return flow_function_file(candidate->function);
}

static char *describe(const candidate_list *candidates)
{
    enum { LISTED = 6 };
    uint64_t all = 0;
    char *text = NULL;

    array_each (candidate, candidates)
        all += candidate->branches;
    for (size_t i = 0; i < candidates->count && i < LISTED; i++)
        text_join(&text, ", ", "%s (%.0f%%)", path_of(candidates, &candidates->items[i]),
                  100 * (double)candidates->items[i].branches / (double)all);
    if (candidates->count > LISTED)
        text_append(&text, " and %zu more", candidates->count - LISTED);
    return text;
}

/*
 * The only binary; or the program that took nearly all of the programs' branches, unlike a shell.
 */
static const struct candidate *find_obvious(const candidate_list *candidates)
{
    enum { LEAD_FACTOR = 10 };
    const struct candidate *first = NULL;
    uint64_t others = 0;

    if (candidates->count == 1)
        return candidates->items;
    array_each (candidate, candidates) {
        if (!dso_is_program(candidate->key))
            continue;
        others += first ? candidate->branches : 0;
        first = first ?: candidate;
    }
    return first && first->branches / LEAD_FACTOR >= others ? first : NULL;
}

static bool is_same_file(const struct elf_file *file, const struct dso *dso)
{
    struct stat status;

    if (file->id.size || dso->id.size)
        return build_id_matches(&file->id, &dso->id);
    return stat(dso->path, &status) == 0 && status.st_dev == file->status.st_dev &&
           status.st_ino == file->status.st_ino;
}

static bool has_name(const struct candidate *candidate, const char *name)
{
    return streq(flow_function_file(candidate->function), name) ||
           streq(flow_function_file_name(candidate->function), name);
}

/* A file that exists must be the build that ran, because the optimizer will read that file. */
static const struct candidate *find_wanted(const candidate_list *candidates, const char *wanted,
                                           const char *list, struct problems *problems)
{
    struct elf_file file;
    const char *error = elf_file_open(&file, wanted);
    const struct candidate *found = NULL;
    size_t matches = 0;

    array_each (candidate, candidates) {
        if (error ? has_name(candidate, wanted) : is_same_file(&file, candidate->key)) {
            found = candidate;
            matches++;
        }
    }
    if (!error)
        elf_file_close(&file);
    if (matches == 1)
        return found;
    if (matches)
        problem_fail(problems, wanted,
                     "%zu binaries in the trace have this name. Give the path of a copy of the "
                     "build that you want",
                     matches);
    else if (error)
        problem_fail(problems, wanted,
                     "%s, and no binary in the trace has this name. These ran: %s", error, list);
    else
        problem_fail(problems, wanted,
                     "this build did not run in the trace. If the file was rebuilt, record again. "
                     "These binaries ran: %s",
                     list);
    return NULL;
}

const struct flow_function *profiled_binary_choose(const struct branch_counts *counts,
                                                   const char *wanted, struct problems *problems)
{
    candidate_list candidates = rank(counts);
    AUTO_FREE char *list = describe(&candidates);
    const struct candidate *chosen = NULL;

    if (!candidates.count)
        problem_fail(problems, NULL,
                     "the trace has no branches of a program or a library whose code is available, "
                     "so there is no profile to write");
    else if (wanted)
        chosen = find_wanted(&candidates, wanted, list, problems);
    else if (!(chosen = find_obvious(&candidates)))
        problem_fail(problems, NULL,
                     "a profile is for one binary. Choose among these with --binary: %s", list);

    const struct flow_function *function = chosen ? chosen->function : NULL;
    hashmap_free(&candidates);
    return function;
}
