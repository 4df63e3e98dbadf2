/* Searches PATH for a command. */
#include "src/os/find_command.h"

#include "pmu/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int exec_error_of(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return errno;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

char *find_command(const char *name)
{
    if (strchr(name, '/')) {
        errno = exec_error_of(name);
        return errno ? NULL : xstrdup(name);
    }

    char *directories = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
    char *found = NULL;
    int error = ENOENT;
    for (char *rest = directories, *directory;
         *name && !found && (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", *directory ? directory : ".", name);

        if (!exec_error_of(path))
            found = xstrdup(path);
        else if (access(path, F_OK) == 0)
            error = EACCES;
    }
    free(directories);
    errno = error;
    return found;
}
