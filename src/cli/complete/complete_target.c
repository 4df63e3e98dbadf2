/* Completes the IDs of running tasks, and the names of a target's functions. */
#include "src/cli/complete/complete.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/plan/target_dsos.h"
#include "src/symbols/dso.h"
#include "src/symbols/kallsyms.h"

#include <limits.h>

static void keep_earlier_items(struct completion *completion)
{
    const char *comma = strrchr(completion->word + completion->stem, ',');

    if (comma)
        completion->stem = (size_t)(comma + 1 - completion->word);
}

static void add_task(struct completion *completion, pid_t id)
{
    AUTO_FREE char *number = xasprintf("%d", (int)id);
    AUTO_FREE char *name =
        startswith(number, completion->word + completion->stem) ? procfs_read(id, "comm") : NULL;

    if (name)
        completion_add(completion, number, "", name);
}

void complete_task(struct completion *completion, bool threads)
{
    pid_list processes = procfs_processes();

    keep_earlier_items(completion);
    array_each (pid, &processes) {
        pid_list tids = threads ? procfs_threads(*pid) : (pid_list){0};

        if (!threads)
            add_task(completion, *pid);
        array_each (tid, &tids)
            add_task(completion, *tid);
        free(tids.items);
    }
    free(processes.items);
}

/* `path` is NULL for the kernel. */
static void add_functions(struct completion *completion, const char *path)
{
    const char *typed = completion->word + completion->stem;
    const char *error;
    struct dso *dso = path ? dso_open(path, NULL, NULL, &error)
                           : dso_open_kernel(fopen(KALLSYMS_PATH, "re"), NULL);

    if (!dso)
        return;
    array_each (symbol, &dso->symbols) {
        if (!symbol->ifunc && startswith(symbol->name, typed))
            completion_add(completion, symbol->name, "", path ? file_base_name(path) : "kernel");
    }
    dso_close(dso);
}

static pid_list parse_ids(const char *text)
{
    pid_list ids = {0};

    for (uint64_t id; number_scan_digits(&text, 10, &id) && id <= INT_MAX; text += *text == ',')
        *array_push(&ids) = (pid_t)id;
    return ids;
}

void complete_function(struct completion *completion, const struct typed_target *target)
{
    pid_list ids = parse_ids(target->ids ?: "");
    string_list files = target_dsos_list(&ids, ids.count ? NULL : target->command);
    AUTO_FREE char *binary = target->binary ? target_dsos_find(target->binary, &files) : NULL;

    keep_earlier_items(completion);
    if (binary)
        add_functions(completion, binary);
    else if (target->all_tasks)
        add_functions(completion, NULL);
    /* Before a letter is typed, the libraries' functions would bury those of the program. */
    for (size_t i = 0;
         !target->all_tasks && i < files.count && (!i || completion->word[completion->stem]); i++)
        add_functions(completion, files.items[i]);
    string_list_free(&files);
    free(ids.items);
}
