#include "pmu/base/problems.h"

#include "pmu/base/text.h"

#include <limits.h>

/* Input with more problems than this is not what the user meant to give. */
enum { PROBLEM_LIMIT = 200 };

static bool is_listed(const struct problems *problems, struct place place, const char *message)
{
    array_each (problem, &problems->list) {
        if (problem->line == place.line && same_text(problem->message, message) &&
            same_text(text_or(problem->file, ""), text_or(place.file, "")))
            return true;
    }
    return false;
}

static void add(struct problems *problems, enum severity severity, struct place place,
                const char *term, const char *message)
{
    if (problems->list.count > PROBLEM_LIMIT || is_listed(problems, place, message))
        return;
    if (problems->list.count == PROBLEM_LIMIT) {
        place.line = 0;
        term = NULL;
        message = "further problems are not shown. Mend these first";
    }
    *array_push(&problems->list) = (struct problem){
        .severity = severity,
        .file = place.file ? xstrdup(place.file) : NULL,
        .line = place.line,
        .term = term ? xstrdup(term) : NULL,
        .message = xstrdup(message),
    };
}

bool problem_error(struct problems *problems, struct place place, const char *term,
                   const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    add(problems, SEVERITY_ERROR, place, term, message);
    problems->errors++;
    return false;
}

void problem_warning(struct problems *problems, struct place place, const char *term,
                     const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    add(problems, SEVERITY_WARNING, place, term, message);
}

static unsigned rank(const struct problem *problem)
{
    return problem->line ? problem->line : UINT_MAX;
}

void problems_sort(struct problems *problems)
{
    struct problem *items = problems->list.items;

    /* Insertion sort, because it is stable and qsort is not. */
    for (size_t i = 1; i < problems->list.count; i++) {
        const struct problem moved = items[i];
        size_t slot = i;

        for (; slot && rank(&items[slot - 1]) > rank(&moved); slot--)
            items[slot] = items[slot - 1];
        items[slot] = moved;
    }
}

void problems_free(struct problems *problems)
{
    array_each (problem, &problems->list) {
        free(problem->file);
        free(problem->term);
        free(problem->message);
    }
    free(problems->list.items);
    *problems = (struct problems){0};
}

const char *severity_name(enum severity severity)
{
    return severity == SEVERITY_ERROR ? "error" : "warning";
}
