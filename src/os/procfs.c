#include "src/os/procfs.h"

#include "pmu/base/alloc.h"
#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/os/privilege.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>

static int compare_pids(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

static pid_list numbers_in(const char *directory)
{
    string_list names = list_directory(directory);
    pid_list ids = {0};
    uint64_t id;

    array_each (name, &names) {
        if (parse_number(*name, &id) && id <= INT_MAX)
            *array_push(&ids) = (pid_t)id;
    }
    string_list_free(&names);
    array_sort(&ids, compare_pids);
    return ids;
}

pid_list all_processes(void)
{
    return numbers_in("/proc");
}

pid_list process_threads(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task", (int)pid);

    return numbers_in(path);
}

char *thread_read(pid_t tid, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/%s", (int)tid, (int)tid, name);

    return read_value(path);
}

/* What follows a label in the thread's status, which the caller frees; or NULL. */
static const char *status_field(pid_t tid, const char *label, char **status)
{
    const char *found = (*status = thread_read(tid, "status")) ? strstr(*status, label) : NULL;

    return found ? found + strlen(label) : NULL;
}

pid_t process_of(pid_t tid)
{
    AUTO_FREE char *status = NULL;
    const char *field = status_field(tid, "\nTgid:\t", &status);
    uint64_t pid;

    return field && scan_digits(&field, 10, &pid) ? (pid_t)pid : 0;
}

bool thread_has_ended(pid_t tid)
{
    AUTO_FREE char *status = NULL;
    const char *state = status_field(tid, "\nState:\t", &status);

    return !state || *state == 'Z' || *state == 'X';
}

bool process_has_ended(pid_t pid)
{
    if (!thread_has_ended(pid))
        return false;

    pid_list threads = process_threads(pid);
    free(threads.items);
    return threads.count <= 1;
}

static bool scan_field(const char **cursor, unsigned base, uint64_t *value)
{
    const bool scanned = scan_digits(cursor, base, value);

    *cursor += **cursor != '\0';
    return scanned;
}

/* "TID (NAME) STATE", ten more fields, "UTIME STIME". The name can have any character. */
struct thread_activity thread_activity(pid_t tid)
{
    enum { FIELDS_BEFORE_TIMES = 12 };
    AUTO_FREE char *line = thread_read(tid, "stat");
    const char *field = line ? strrchr(line, ')') : NULL;
    const bool is_busy = field && (text_after(field, ") R") || text_after(field, ") D"));
    uint64_t user, system;

    for (unsigned i = 0; field && i < FIELDS_BEFORE_TIMES; i++) {
        field = strchr(field, ' ');
        field = field ? field + 1 : NULL;
    }
    if (!field || !scan_field(&field, 10, &user) || !scan_field(&field, 10, &system))
        return (struct thread_activity){0};
    return (struct thread_activity){is_busy, user + system};
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE PATH" */
bool code_mapping_parse(const char *line, struct code_mapping *mapping)
{
    uint64_t major, minor;

    *mapping = (struct code_mapping){0};
    if (!scan_field(&line, 16, &mapping->range.start) ||
        !scan_field(&line, 16, &mapping->range.end) || strnlen(line, 5) < 5 || line[2] != 'x')
        return false;
    mapping->protection =
        (line[0] == 'r' ? PROT_READ : 0U) | (line[1] == 'w' ? PROT_WRITE : 0U) | PROT_EXEC;
    mapping->shared = line[3] == 's';
    line += strlen("rwxp ");
    if (!scan_field(&line, 16, &mapping->offset) || !scan_field(&line, 16, &major) ||
        !scan_field(&line, 16, &minor) || !scan_field(&line, 10, &mapping->inode))
        return false;
    mapping->major = (uint32_t)major;
    mapping->minor = (uint32_t)minor;
    mapping->path = xstrdup(line + strspn(line, " "));
    return true;
}

bool process_mappings(pid_t tid, code_mapping_list *mappings)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/maps", (int)tid);
    FILE *file = privileged_fopen(path);
    AUTO_FREE char *line = NULL;
    struct code_mapping mapping;
    size_t capacity = 0;

    *mappings = (code_mapping_list){0};
    if (!file)
        return false;
    while (getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (code_mapping_parse(line, &mapping))
            *array_push(mappings) = mapping;
    }
    fclose(file);
    return true;
}

void code_mappings_free(code_mapping_list *mappings)
{
    array_each (mapping, mappings)
        free(mapping->path);
    free(mappings->items);
}

uint64_t process_address_of(pid_t tid, const char *path, uint64_t offset)
{
    AUTO_FREE char *root = xasprintf("/proc/%d/root", (int)process_of(tid));
    const char *own_path = text_or(text_after(path, root), path);
    code_mapping_list mappings;
    uint64_t address = 0;

    process_mappings(tid, &mappings);
    array_each (mapping, &mappings) {
        if (same_text(mapping->path, own_path) &&
            offset - mapping->offset < mapping->range.end - mapping->range.start)
            address = mapping->range.start + (offset - mapping->offset);
    }
    code_mappings_free(&mappings);
    return address;
}
