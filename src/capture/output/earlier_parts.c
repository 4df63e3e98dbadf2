/* Finds the parts of an earlier split recording, and renames them. */
#include "src/capture/output/earlier_parts.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/perfdata/format.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* perf's --switch-output appends a time stamp, which is longer than any part's number. */
static bool is_part_number(const char *suffix)
{
    enum { DIGIT_LIMIT = 9 };
    const size_t digits = suffix ? strspn(suffix, "0123456789") : 0;

    return digits && digits <= DIGIT_LIMIT && !suffix[digits] && *suffix != '0';
}

static bool is_recording(const char *path)
{
    struct stat status;
    const int fd = lstat(path, &status) == 0 && S_ISREG(status.st_mode)
                       ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                       : -1;
    uint64_t magic = 0;

    if (fd < 0)
        return false;

    const bool has_magic = read(fd, &magic, sizeof magic) > 0 && magic == PERF_FILE_MAGIC;
    close(fd);
    return has_magic;
}

bool earlier_parts_set_aside(backup_list *parts, const char *path, struct problems *problems)
{
    const int directory_length = (int)(file_base_name(path) - path);
    AUTO_FREE char *directory = xasprintf("%.*s.", directory_length, path);
    AUTO_FREE char *prefix = xasprintf("%s.", file_base_name(path));
    string_list names = file_list_directory(directory);
    int error = 0;

    for (size_t i = 0; i < names.count && !error; i++) {
        AUTO_FREE char *part = xasprintf("%.*s%s", directory_length, path, names.items[i]);

        if (!is_part_number(startswith(names.items[i], prefix)) || !is_recording(part))
            continue;
        error = backup_make(array_push(parts), part);
        if (error)
            problem_fail(problems, part,
                         "cannot rename it to %s.old: %s. Name another file with -o", part,
                         strerror(error));
    }
    string_list_free(&names);
    if (error)
        earlier_parts_restore(parts);
    return !error;
}

void earlier_parts_note_replaced(backup_list *parts, const char *name)
{
    array_each (part, parts) {
        if (streq(part->path, name))
            backup_delete_displaced(part);
    }
}

void earlier_parts_restore(backup_list *parts)
{
    array_each (part, parts)
        backup_restore(part);
    backup_list_free(parts);
}
