/* Tells the files of an earlier extraction from the user's own files, and sets files aside. */
#include "src/report/extract_folder.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define STREAM "^(cpu[0-9]+|thread[0-9]+|trace)(-[0-9]+)?(-raw)?"

/* Regular expressions for the names of the files that extract writes, and for their first lines. */
static const struct {
    const char *name, *first_line;
} own_files[] = {
    {STREAM "\\.bin$", "^"},
    {"^gaps\\.txt$", STREAM "\\.bin 0"},
    {"^ptdump\\.args$", "^(--.*)?$"},
    {"^snapshot\\.ini$", "^\\[snapshot]$"},
    {"^trace\\.ini$", "^\\[trace_buffers]$"},
    {STREAM "-(core|tracer)-?[0-9]+\\.ini$", "^\\[device]$"},
};

static bool matches(const char *text, const char *pattern)
{
    regex_t expression;

    if (regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        alloc_fail();

    const bool is_match = regexec(&expression, text, 0, NULL, 0) == 0;
    regfree(&expression);
    return is_match;
}

static bool first_line_matches(const char *path, const char *pattern)
{
    FILE *file = file_is_regular(path) ? fopen(path, "re") : NULL;
    char line[128] = "";

    if (!file)
        return false;
    if (fgets(line, sizeof line, file))
        line[strcspn(line, "\n")] = '\0';
    fclose(file);
    return matches(line, pattern);
}

static bool is_from_extraction(const struct extract_folder *folder, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(own_files); i++) {
        if (matches(file_base_name(path), own_files[i].name))
            return first_line_matches(path, own_files[i].first_line) &&
                   !file_is_open_as(path, folder->input);
    }
    return false;
}

static bool set_aside(const struct extract_folder *folder, backup_list *backups, const char *path)
{
    struct backup backup;
    const int error = backup_make(&backup, path);

    if (error)
        return problem_fail(folder->problems, path,
                            "cannot rename it to %s.old: %s. Name another directory", path,
                            strerror(error));
    *array_push(backups) = backup;
    return true;
}

bool extract_folder_open(struct extract_folder *folder, const char *path, int input,
                         struct problems *problems)
{
    const bool is_new = mkdir(path, 0777) == 0;
    const int error = errno;
    bool ok = true;

    *folder = (struct extract_folder){path, input, problems, .is_new = is_new};
    if (!file_is_directory(path))
        return problem_fail(problems, path,
                            "cannot create this directory: %s. Name another directory",
                            strerror(error));

    string_list names = file_list_directory(path);
    string_list_sort(&names);
    array_each (name, &names) {
        AUTO_FREE char *file = xasprintf("%s/%s", path, *name);

        if (ok && is_from_extraction(folder, file))
            ok = set_aside(folder, &folder->earlier, file);
    }
    string_list_free(&names);
    return ok;
}

bool extract_folder_fail(const struct extract_folder *folder, const char *name, int error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder->path, name);

    return problem_fail(folder->problems, path,
                        "cannot write it: %s. Free some space, or name another directory",
                        strerror(error));
}

/* The file is always new, so that no existing link redirects the writes. */
int extract_folder_create(struct extract_folder *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder->path, name);
    struct stat status;

    if (file_is_open_as(path, folder->input)) {
        problem_fail(folder->problems, folder->path,
                     "its %s is the recording itself. Name another directory", name);
        return -1;
    }
    if (lstat(path, &status) == 0 && !set_aside(folder, &folder->foreign, path))
        return -1;

    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        extract_folder_fail(folder, name, errno);
    else
        *array_push(&folder->created) = xstrdup(path);
    return fd;
}

int extract_folder_reopen(const struct extract_folder *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder->path, name);
    const int fd = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        extract_folder_fail(folder, name, errno);
    return fd;
}

static void undo(const struct extract_folder *folder)
{
    array_each (path, &folder->created)
        unlink(*path);
    array_each (backup, &folder->foreign)
        backup_restore(backup);
    array_each (backup, &folder->earlier)
        backup_restore(backup);
    if (folder->is_new)
        rmdir(folder->path);
}

static void settle(const struct extract_folder *folder, struct outbuf *out)
{
    struct stat status;

    array_each (backup, &folder->earlier) {
        if (lstat(backup->path, &status) == 0)
            backup_delete(backup);
        else
            outbuf_line(out, "%s: renamed, since it is from an earlier extraction", backup->name);
    }
    array_each (backup, &folder->foreign)
        outbuf_line(out, "%s: renamed, since its name was needed", backup->name);
}

void extract_folder_close(struct extract_folder *folder, bool keep, struct outbuf *out)
{
    if (keep)
        settle(folder, out);
    else
        undo(folder);
    backup_list_free(&folder->earlier);
    backup_list_free(&folder->foreign);
    string_list_free(&folder->created);
}
