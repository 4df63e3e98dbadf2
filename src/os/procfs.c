/* Parses the files under /proc/PID. */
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
    string_list names = file_list_directory(directory);
    pid_list ids = {0};
    uint64_t id;

    array_each (name, &names) {
        if (number_parse(*name, &id) && id <= INT_MAX)
            *array_push(&ids) = (pid_t)id;
    }
    string_list_free(&names);
    array_sort(&ids, compare_pids);
    return ids;
}

pid_list procfs_processes(void)
{
    return numbers_in("/proc");
}

pid_list procfs_threads(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task", (int)pid);

    return numbers_in(path);
}

char *procfs_read(pid_t tid, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/%s", (int)tid, (int)tid, name);

    return file_read_value(path);
}

/* The text after a label in /proc/PID/status, or NULL. `status` may be NULL. */
static const char *status_field(const char *status, const char *label)
{
    const char *found = status ? strstr(status, label) : NULL;

    return found ? found + strlen(label) : NULL;
}

/* Returns 0 if the field is missing. */
static uint64_t status_number(const char *status, const char *label, unsigned base)
{
    const char *field = status_field(status, label);
    uint64_t value;

    return field && number_scan_digits(&field, base, &value) ? value : 0;
}

pid_t procfs_process_of(pid_t tid)
{
    AUTO_FREE char *status = procfs_read(tid, "status");

    return (pid_t)status_number(status, "\nTgid:\t", 10);
}

struct signal_masks procfs_signal_masks(pid_t tid)
{
    AUTO_FREE char *status = procfs_read(tid, "status");

    return (struct signal_masks){status_number(status, "\nSigCgt:\t", 16),
                                 status_number(status, "\nSigIgn:\t", 16)};
}

bool procfs_thread_has_ended(pid_t tid)
{
    AUTO_FREE char *status = procfs_read(tid, "status");
    const char *state = status_field(status, "\nState:\t");

    return !state || *state == 'Z' || *state == 'X';
}

bool procfs_process_has_ended(pid_t pid)
{
    if (!procfs_thread_has_ended(pid))
        return false;

    pid_list threads = procfs_threads(pid);
    free(threads.items);
    return threads.count <= 1;
}

static bool scan_field(const char **cursor, unsigned base, uint64_t *value)
{
    const bool scanned = number_scan_digits(cursor, base, value);

    *cursor += **cursor != '\0';
    return scanned;
}

/* The fields of /proc/PID/stat, as proc(5) numbers them, and the bits of its flags. */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_EXIT_CODE = 52
};
enum { PF_EXITING = 0x4, PF_DUMPCORE = 0x200 };

/* Returns 0 if the field is missing. Field 2 is the name, which can have any character. */
static uint64_t stat_field(const char *line, unsigned number)
{
    const char *field = line ? strrchr(line, ')') : NULL;
    uint64_t value;

    for (unsigned i = 2; field && i < number; i++) {
        field = strchr(field, ' ');
        field = field ? field + 1 : NULL;
    }
    return field && number_scan_digits(&field, 10, &value) ? value : 0;
}

struct process_exit procfs_exit(pid_t pid)
{
    AUTO_FREE char *line = procfs_read(pid, "stat");

    return (struct process_exit){(int)stat_field(line, STAT_EXIT_CODE),
                                 stat_field(line, STAT_FLAGS) & PF_DUMPCORE};
}

pid_t procfs_parent_of(pid_t pid)
{
    AUTO_FREE char *line = procfs_read(pid, "stat");

    return (pid_t)stat_field(line, STAT_PARENT);
}

bool procfs_thread_is_alive(pid_t tid)
{
    AUTO_FREE char *line = procfs_read(tid, "stat");

    return line && !(stat_field(line, STAT_FLAGS) & PF_EXITING);
}

struct thread_activity procfs_thread_activity(pid_t tid)
{
    AUTO_FREE char *line = procfs_read(tid, "stat");
    const char *state = line ? strrchr(line, ')') : NULL;

    return (struct thread_activity){
        .is_busy = state && (startswith(state, ") R") || startswith(state, ") D")),
        .ticks = stat_field(line, STAT_USER_TIME) + stat_field(line, STAT_SYSTEM_TIME),
    };
}

/* The kernel writes a newline as \012, but does not escape a backslash. */
static char *unescaped_path(const char *text)
{
    char *path = xstrdup(text);

    if (!strstr(path, "\\012") || file_is_regular(path))
        return path;
    for (char *escape = path; (escape = strstr(escape, "\\012"));) {
        *escape++ = '\n';
        memmove(escape, escape + 3, strlen(escape + 3) + 1);
    }
    return path;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE PATH" */
static bool parse_mapping(const char *line, bool with_data, struct code_mapping *mapping)
{
    uint64_t major, minor;

    *mapping = (struct code_mapping){0};
    if (!scan_field(&line, 16, &mapping->range.start) ||
        !scan_field(&line, 16, &mapping->range.end) || strnlen(line, 5) < 5 ||
        (line[2] != 'x' && !with_data))
        return false;
    mapping->protection = (line[0] == 'r' ? PROT_READ : 0U) | (line[1] == 'w' ? PROT_WRITE : 0U) |
                          (line[2] == 'x' ? PROT_EXEC : 0U);
    mapping->shared = line[3] == 's';
    line += strlen("rwxp ");
    if (!scan_field(&line, 16, &mapping->offset) || !scan_field(&line, 16, &major) ||
        !scan_field(&line, 16, &minor) || !scan_field(&line, 10, &mapping->inode))
        return false;
    mapping->major = (uint32_t)major;
    mapping->minor = (uint32_t)minor;
    mapping->path = unescaped_path(line + strspn(line, " "));
    return true;
}

bool code_mapping_parse(const char *line, struct code_mapping *mapping)
{
    return parse_mapping(line, false, mapping);
}

bool procfs_code_mappings(pid_t tid, code_mapping_list *mappings)
{
    return procfs_mappings(tid, false, mappings);
}

bool procfs_mappings(pid_t tid, bool with_data, code_mapping_list *mappings)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/maps", (int)tid);
    FILE *file = privileges_fopen(path);
    AUTO_FREE char *line = NULL;
    struct code_mapping mapping;
    size_t capacity = 0;

    *mappings = (code_mapping_list){0};
    if (!file)
        return false;
    while (getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (parse_mapping(line, with_data, &mapping))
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

uint64_t procfs_address_of(pid_t tid, const char *path, uint64_t offset)
{
    AUTO_FREE char *root = xasprintf("/proc/%d/root", (int)procfs_process_of(tid));
    const char *own_path = startswith(path, root) ?: path;
    code_mapping_list mappings;
    uint64_t address = 0;

    procfs_code_mappings(tid, &mappings);
    array_each (mapping, &mappings) {
        if (streq(mapping->path, own_path) &&
            offset - mapping->offset < mapping->range.end - mapping->range.start)
            address = mapping->range.start + (offset - mapping->offset);
    }
    code_mappings_free(&mappings);
    return address;
}
