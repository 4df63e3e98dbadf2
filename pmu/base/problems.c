/* Collects errors and warnings until a command prints them. */
#include "pmu/base/problems.h"

#include "pmu/base/text.h"

#include <limits.h>
#include <search.h>

/* Beyond these limits, problems are only counted. No real profile comes near them. */
static const size_t listed_limits[] = {[SEVERITY_ERROR] = 1000, [SEVERITY_WARNING] = 200};

/* The reports that share a key. They have at most one entry in the list. */
struct problem_group {
    char *key;
    size_t count;
    bool is_listed;
    size_t index; /* in the list, if `is_listed` */
};

static int compare_groups(const void *left, const void *right)
{
    return strcmp(((const struct problem_group *)left)->key,
                  ((const struct problem_group *)right)->key);
}

static void free_group(void *group)
{
    free(((struct problem_group *)group)->key);
    free(group);
}

/* Counts one more report in the group for `key`. Takes ownership of `key`. */
static struct problem_group *count_report(struct problems *problems, char *key)
{
    struct problem_group *added = xcalloc(1, sizeof *added);

    added->key = key;

    struct problem_group **node = tsearch(added, &problems->groups, compare_groups);
    if (!node)
        alloc_fail();
    if (*node != added)
        free_group(added);
    (*node)->count++;
    return *node;
}

static void append(struct problems *problems, struct problem_group *group, enum severity severity,
                   struct source_location location, const char *term, const char *message)
{
    group->is_listed = true;
    group->index = problems->list.count;
    problems->listed[severity]++;
    *array_push(&problems->list) = (struct problem){
        .severity = severity,
        .file = location.file ? xstrdup(location.file) : NULL,
        .line = location.line,
        .term = term ? xstrdup(term) : NULL,
        .message = xstrdup(message),
        .group = group,
    };
}

/* Takes ownership of `message`. */
static void replace_message(struct problems *problems, const struct problem_group *group,
                            char *message)
{
    free(problems->list.items[group->index].message);
    problems->list.items[group->index].message = message;
}

static void count_unlisted(struct problems *problems, enum severity severity, const char *file)
{
    const char *name = problem_severity_name(severity);
    struct problem_group *rest = count_report(problems, xasprintf("unlisted %s", name));

    if (!rest->is_listed)
        append(problems, rest, severity, IN_FILE(file), NULL, "");
    replace_message(problems, rest,
                    xasprintf("%zu more %s%s not shown. Fix the others first", rest->count, name,
                              rest->count == 1 ? " is" : "s are"));
}

static void add(struct problems *problems, enum severity severity, struct source_location location,
                const char *term, const char *message)
{
    const char *file = location.file ?: "";
    AUTO_FREE char *any_line = xasprintf("%d %zu %s%s", (int)severity, strlen(file), file, message);
    struct problem_group *group =
        count_report(problems, xasprintf("line %u %s", location.line, any_line));

    /* One line is checked once for each PMU that it applies to, which is not worth a count. */
    if (group->count > 1)
        return;
    if (severity == SEVERITY_WARNING)
        group = count_report(problems, xstrdup(any_line));

    const size_t repeats = group->count - 1;
    if (group->is_listed)
        replace_message(
            problems, group,
            xasprintf("%s (also on %zu more line%s)", message, repeats, text_plural(repeats)));
    else if (problems->listed[severity] < listed_limits[severity])
        append(problems, group, severity, location, term, message);
    else
        count_unlisted(problems, severity, location.file);
}

bool problem_error(struct problems *problems, struct source_location location, const char *term,
                   const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    add(problems, SEVERITY_ERROR, location, term, message);
    problems->errors++;
    return false;
}

void problem_warning(struct problems *problems, struct source_location location, const char *term,
                     const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    add(problems, SEVERITY_WARNING, location, term, message);
}

static unsigned sort_key(const struct problem *problem)
{
    return problem->line ? problem->line : UINT_MAX;
}

void problems_sort(struct problems *problems)
{
    struct problem *items = problems->list.items;

    /* Insertion sort, because it is stable and qsort() is not. The list is bounded. */
    for (size_t i = 1; i < problems->list.count; i++) {
        const struct problem moved = items[i];
        size_t slot = i;

        for (; slot && sort_key(&items[slot - 1]) > sort_key(&moved); slot--)
            items[slot] = items[slot - 1];
        items[slot] = moved;
    }
    for (size_t i = 0; i < problems->list.count; i++)
        items[i].group->index = i;
}

void problems_free(struct problems *problems)
{
    array_each (problem, &problems->list) {
        free(problem->file);
        free(problem->term);
        free(problem->message);
    }
    free(problems->list.items);
    tdestroy(problems->groups, free_group);
    *problems = (struct problems){0};
}

const char *problem_severity_name(enum severity severity)
{
    return severity == SEVERITY_ERROR ? "error" : "warning";
}
