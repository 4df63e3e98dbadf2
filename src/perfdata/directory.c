/* Lists and opens the parts of a recording that is a directory. */
#include "src/perfdata/directory.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool directory_part_has_records(const char *name)
{
    uint64_t number;

    return number_parse(startswith(name, "data.") ?: "", &number);
}

string_list directory_list_parts(const char *directory)
{
    static const char *const kernel_files[] = {"kallsyms", "modules", "kcore"};
    string_list names = file_list_directory(directory);
    string_list parts = {0};

    array_each (name, &names) {
        if (directory_part_has_records(*name))
            *array_push(&parts) = xstrdup(*name);
        /* A guest's kernel is in kcore_dir__PID. */
        for (size_t i = 0; startswith(*name, "kcore_dir") && i < COUNT_OF(kernel_files); i++) {
            AUTO_FREE char *path = xasprintf("%s/%s/%s", directory, *name, kernel_files[i]);

            if (file_is_regular(path))
                *array_push(&parts) = xasprintf("%s/%s", *name, kernel_files[i]);
        }
    }
    string_list_free(&names);
    string_list_sort(&parts);
    return parts;
}

int directory_open_part(const char *directory, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    AUTO_FREE char *parent = xasprintf("%s/%.*s", directory, (int)strcspn(name, "/"), name);
    struct stat status;

    if (lstat(parent, &status) != 0 || (!S_ISLNK(status.st_mode) && lstat(path, &status) != 0))
        return -1;
    if (S_ISREG(status.st_mode))
        return open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    errno = S_ISLNK(status.st_mode) ? ELOOP : EINVAL;
    return -1;
}
