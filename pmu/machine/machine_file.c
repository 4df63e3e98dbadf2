/* Parses a machine file, and looks up files and directories in it. */
#include "pmu/machine/machine_file.h"

#include "pmu/base/file.h"
#include "pmu/base/invisible.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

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

/* Matches comments, and the prompts, grep errors and Markdown fences that come with a paste. */
static bool is_noise(const char *line)
{
    return !*line || strchr("#;", *line) || startswith(line, "grep: ") || startswith(line, "```") ||
           startswith(line, "Binary file ") || strstr(line, "grep ") ||
           fnmatch("*@*[$#%]", line, 0) == 0 || streq(line, "$");
}

static void strip_comment(char *line)
{
    for (char *next = line; *next; next++) {
        if (isblank((unsigned char)next[0]) && (next[1] == '#' || next[1] == ';'))
            next[1] = '\0';
    }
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

    const char *relative = startswith(text_trim(path), SYSFS_DEVICES "/") ?: startswith(path, "/sys/devices/") ?: path;
    return startswith(relative, "./") ?: relative;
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
    *array_push(&file->entries) =
        (struct entry){path, text_unquote(text_trim(separator + 1)), number};
    return true;
}

static bool has_one_line(const char *path)
{
    static const char *const patterns[] = {"*/type",     "*/cpus",   "*/cpumask",  "*/alias",
                                           "*/format/*", "*/caps/*", "*/events/*", ".host/*"};

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], path, FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

/* Drops duplicate lines. An invalid line, or a line that contradicts another, is an error. */
static bool check_entries(struct machine_file *file, const char *path, machine_file_check *check,
                          struct problems *problems)
{
    size_t kept = 0;

    array_each (entry, &file->entries) {
        const struct entry *before = kept ? &file->entries.items[kept - 1] : NULL;
        const char *expected = check ? check(entry->path, entry->content) : NULL;
        struct source_location location = IN_FILE(path);

        location.line = entry->line;
        if (expected)
            return problem_error(problems, location, NULL, "%s needs %s, not \"%s\"", entry->path,
                                 expected, entry->content);
        if (!before || !streq(before->path, entry->path) || !has_one_line(entry->path))
            file->entries.items[kept++] = *entry;
        else if (!streq(before->content, entry->content))
            return problem_error(problems, location, NULL,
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

static bool parse(struct machine_file *file, const char *path, machine_file_check *check,
                  struct problems *problems)
{
    char *cursor = file->text;
    struct source_location location = IN_FILE(path);

    for (char *line; (line = text_next_line(&cursor));) {
        location.line++;
        strip_comment(line);

        char *text = text_trim(line + strspn(line, "> \t")); /* mail quotes a line with ">" */
        if (is_noise(text))
            continue;
        if (!invisible_check_line(line, location, problems))
            return false;
        if (!add_line(file, text, location.line))
            return problem_error(problems, location, NULL,
                                 "expected PMU/FILE:CONTENT. Make a machine file with "
                                 "\"auxcap list --export\"");
    }
    array_sort(&file->entries, compare_entries);
    return check_entries(file, path, check, problems);
}

struct machine_file *machine_file_parse(char *text, const char *path, machine_file_check *check,
                                        struct problems *problems)
{
    struct machine_file *file = xcalloc(1, sizeof *file);

    file->text = text;
    if (parse(file, path, check, problems))
        return file;
    machine_file_free(file);
    return NULL;
}

struct machine_file *machine_file_load(const char *path, machine_file_check *check,
                                       struct problems *problems)
{
    char *text = file_read_text(path, SIZE_LIMIT, problems);

    return text ? machine_file_parse(text, path, check, problems) : NULL;
}

void machine_file_free(struct machine_file *file)
{
    if (!file)
        return;
    free(file->entries.items);
    free(file->text);
    free(file);
}

static int compare_entry_to_path(const void *entry, const void *path)
{
    return strcmp(((const struct entry *)entry)->path, path);
}

char *machine_file_read(const struct machine_file *file, const char *path)
{
    const size_t first = array_lower_bound(&file->entries, path, compare_entry_to_path);
    char *content = NULL;

    for (size_t i = first; i < file->entries.count && i < first + LINES_PER_PATH_LIMIT; i++) {
        if (!streq(file->entries.items[i].path, path))
            break;
        text_join(&content, "\n", "%s", file->entries.items[i].content);
    }
    return content;
}

string_list machine_file_list(const struct machine_file *file, const char *directory)
{
    AUTO_FREE char *prefix = xasprintf("%s%s", directory, *directory ? "/" : "");
    const size_t first = array_lower_bound(&file->entries, prefix, compare_entry_to_path);
    string_list names = {0};

    for (size_t i = first; i < file->entries.count; i++) {
        const char *rest = startswith(file->entries.items[i].path, prefix);

        if (!rest)
            break;
        *array_push(&names) = xstrndup(rest, strcspn(rest, "/"));
    }
    return names;
}
