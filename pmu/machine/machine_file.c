#include "pmu/machine/machine_file.h"

#include "pmu/base/cpuset.h"
#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/machine/host.h"
#include "pmu/machine/sysfs.h"

#include <ctype.h>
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

/* The path ends at the first colon, but a file named by a PCI address has two of its own. */
static char *find_separator(char *line)
{
    static const char rest_of_pci_address[] =
        ":" HEX_DIGIT HEX_DIGIT ":" HEX_DIGIT HEX_DIGIT ".[0-7]:*";
    char *colon = strchr(line, ':');

    if (colon && fnmatch(rest_of_pci_address, colon, 0) == 0)
        return colon + strlen(":00:00.0");
    return colon;
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_PATHNAME) == 0;
}

/* Comments, and what a terminal shows besides grep's findings: its complaints, and prompts. */
static bool is_noise(const char *line)
{
    return !*line || strchr("#;", *line) || text_after(line, "grep: ") ||
           text_after(line, "Binary file ") || strstr(line, "grep -") ||
           fnmatch("*@*[$#%]", line, 0) == 0 || same_text(line, "$");
}

static char *clean_content(char *content)
{
    for (char *next = content; *next; next++) {
        if (isblank((unsigned char)next[0]) && (next[1] == '#' || next[1] == ';'))
            next[1] = '\0';
    }
    return text_unquote(text_trim(content));
}

static const char *clean_path(char *path)
{
    char *end = path;

    /* Some greps double the slash that a directory's name ends with. */
    for (const char *next = path; *next; next++) {
        if (next[0] != '/' || next[1] != '/')
            *end++ = *next;
    }
    *end = '\0';

    const char *relative = text_or(text_after(text_trim(path), SYSFS_DEVICES "/"), path);
    return text_or(text_after(relative, "./"), relative);
}

static bool add_line(struct machine_file *file, char *line, unsigned number)
{
    char *separator = find_separator(line);

    if (!separator)
        return false;
    *separator = '\0';

    const char *path = clean_path(line);
    if (!strchr(path, '/'))
        return false;
    *array_push(&file->entries) = (struct entry){path, clean_content(separator + 1), number};
    return true;
}

/* What the entry should hold, if it does not. */
static const char *unmet_expectation(const struct entry *entry)
{
    struct cpuset cpus;
    uint64_t number;

    if (matches("*/type", entry->path))
        return parse_number(entry->content, &number) && number <= UINT32_MAX
                   ? NULL
                   : "a number from 0 to 4294967295";
    if (matches("intel_pt/caps/*", entry->path) || matches("arm_spe*/caps/*", entry->path))
        return parse_hex(entry->content, &number) ? NULL : "a number without a sign";
    if (matches("*/cpus", entry->path) && *entry->content)
        return cpuset_parse(entry->content, &cpus) ? NULL : "a list of CPUs, such as 0-3,8";
    return host_line_is_valid(entry->path, entry->content) ? NULL
                                                           : "what \"auxcap list --export\" writes";
}

static bool has_one_line(const char *path)
{
    static const char *const patterns[] = {"*/type",     "*/cpus",   "*/cpumask",  "*/alias",
                                           "*/format/*", "*/caps/*", "*/events/*", ".host/*"};

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (matches(patterns[i], path))
            return true;
    }
    return false;
}

/* A line that was pasted twice is dropped. One that contradicts another is an error. */
static bool settle_entries(struct machine_file *file, const char *path, struct problems *problems)
{
    size_t kept = 0;

    array_each (entry, &file->entries) {
        const struct entry *before = kept ? &file->entries.items[kept - 1] : NULL;
        const char *expected = unmet_expectation(entry);
        struct place place = IN_FILE(path);

        place.line = entry->line;
        if (expected)
            return problem_error(problems, place, NULL, "%s needs %s, not \"%s\"", entry->path,
                                 expected, entry->content);
        if (!before || !same_text(before->path, entry->path) || !has_one_line(entry->path))
            file->entries.items[kept++] = *entry;
        else if (!same_text(before->content, entry->content))
            return problem_error(problems, place, NULL,
                                 "%s is \"%s\" here but \"%s\" on line %u. Keep one of them",
                                 entry->path, entry->content, before->content, before->line);
    }
    file->entries.count = kept;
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
        if (is_noise(line))
            continue;
        if (!add_line(file, line, place.line))
            return problem_error(problems, place, NULL,
                                 "expected PMU/FILE:CONTENT. Make a machine file with "
                                 "\"auxcap list --export\"");
    }
    array_sort(&file->entries, compare_entries);
    return settle_entries(file, path, problems);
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
