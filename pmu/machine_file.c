#include "pmu/machine_file.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/sysfs.h"

#include <fnmatch.h>

#define SIZE_LIMIT (64 * MIB)
#define HEX_DIGIT "[0-9a-fA-F]"

enum { LINES_PER_PATH_LIMIT = 1024 };

struct entry {
    const char *path;
    const char *content;
    unsigned line;
};

struct machine_file {
    char *text;                     /* the entries point into it */
    ARRAY_OF(struct entry) entries; /* by path, then line */
};

/* The path ends at the first colon, except that a file named by a PCI address has two of its own.
 */
static char *find_separator(char *line)
{
    static const char rest_of_pci_address[] =
        ":" HEX_DIGIT HEX_DIGIT ":" HEX_DIGIT HEX_DIGIT ".[0-7]:*";
    char *colon = strchr(line, ':');

    if (colon && fnmatch(rest_of_pci_address, colon, 0) == 0)
        return colon + strlen(":00:00.0");
    return colon;
}

static bool add_line(struct machine_file *file, char *line, unsigned number)
{
    char *separator = find_separator(line);

    if (!separator)
        return false;
    *separator = '\0';

    const char *path = text_or(text_after(line, SYSFS_DEVICES "/"), line);
    path = text_or(text_after(path, "./"), path);
    if (!strchr(path, '/'))
        return false;
    *array_push(&file->entries) = (struct entry){path, text_trim(separator + 1), number};
    return true;
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct entry *left = left_entry;
    const struct entry *right = right_entry;
    const int order = strcmp(left->path, right->path);

    return order ? order : compare_u64(left->line, right->line);
}

static bool parse(struct machine_file *file, const char *path, struct problems *problems)
{
    char *cursor = file->text;
    struct place place = IN_FILE(path);

    for (char *line; (line = next_line(&cursor));) {
        place.line++;
        line = text_trim(line);
        if (!*line || *line == '#' || text_after(line, "grep: "))
            continue;
        if (!add_line(file, line, place.line))
            return problem_error(problems, place, NULL,
                                 "expected PMU/FILE:CONTENT. Make a machine file with "
                                 "\"auxcap list --export\"");
    }
    array_sort(&file->entries, compare_entries);
    return true;
}

struct machine_file *machine_file_parse(char *text, const char *path, struct problems *problems)
{
    struct machine_file *file = xcalloc(1, sizeof *file);

    file->text = text;
    if (parse(file, path, problems))
        return file;
    machine_file_free(file);
    return NULL;
}

struct machine_file *machine_file_load(const char *path, struct problems *problems)
{
    char *text = read_text_file(path, SIZE_LIMIT, problems);

    return text ? machine_file_parse(text, path, problems) : NULL;
}

void machine_file_free(struct machine_file *file)
{
    if (!file)
        return;
    free(file->entries.items);
    free(file->text);
    free(file);
}

/* The index of the first entry that does not sort before `path`. */
static size_t lower_bound(const struct machine_file *file, const char *path)
{
    size_t low = 0;
    size_t high = file->entries.count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;

        if (strcmp(file->entries.items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

char *machine_file_read(const struct machine_file *file, const char *path)
{
    const size_t first = lower_bound(file, path);
    char *content = NULL;

    for (size_t i = first; i < file->entries.count && i < first + LINES_PER_PATH_LIMIT; i++) {
        if (!same_text(file->entries.items[i].path, path))
            break;
        text_join(&content, "\n", "%s", file->entries.items[i].content);
    }
    return content;
}

string_list machine_file_list(const struct machine_file *file, const char *directory)
{
    AUTO_FREE char *prefix = xasprintf("%s%s", directory, *directory ? "/" : "");
    string_list names = {0};

    for (size_t i = lower_bound(file, prefix); i < file->entries.count; i++) {
        const char *rest = text_after(file->entries.items[i].path, prefix);

        if (!rest)
            break;
        *array_push(&names) = xstrndup(rest, strcspn(rest, "/"));
    }
    return names;
}
