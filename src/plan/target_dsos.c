/*
 * Lists a target's DSOs from /proc/PID/maps, or by following DT_NEEDED as the dynamic loader does.
 */
#include "src/plan/target_dsos.h"

#include "pmu/base/alloc.h"
#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/os/find_command.h"
#include "src/symbols/dso.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DSO_LIMIT = 1024 };

/* Takes ownership of `path`, which may be NULL. */
static void add_file(string_list *files, char *path)
{
    if (path && !string_list_has(files, path) && files->count < DSO_LIMIT)
        *array_push(files) = path;
    else
        free(path);
}

static bool is_same_file(const char *left, const char *right)
{
    struct stat a, b;

    return stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static char *real_file(const char *path)
{
    if (!file_is_regular(path))
        return NULL;

    /* realpath() follows the text of /proc/PID/root, which leads out of a mount namespace. */
    AUTO_FREE char *real = realpath(path, NULL);
    if (real && is_same_file(real, path))
        return xstrdup(real);
    return *path == '/' ? xstrdup(path) : NULL;
}

/* The target of the link /proc/PID/NAME, or "" on failure. The caller frees it. */
static char *read_proc_link(pid_t pid, const char *name)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/%s", (int)pid, name);
    char target[PATH_MAX];
    const ssize_t length = readlink(link, target, sizeof target);

    return xstrndup(length > 0 ? target : "", length > 0 ? (size_t)length : 0);
}

/* What /proc/PID/maps puts before the paths that the process sees: its chroot, or "". */
static char *chroot_of(pid_t pid)
{
    char *root = read_proc_link(pid, "root");

    if (streq(root, "/"))
        *root = '\0';
    return root;
}

/*
 * A path by which auxcap can open a mapping's file, or NULL. In another mount namespace the path in
 * /proc/PID/maps can name a different file, and then the path goes through /proc/PID/root.
 */
static char *path_from_our_root(pid_t pid, const char *root, const struct code_mapping *mapping)
{
    const char *in_root = startswith(mapping->path, root);
    struct stat status;

    if (in_root && *in_root == '/') {
        AUTO_FREE char *through_proc = xasprintf("/proc/%d/root%s", (int)pid, in_root);

        if (file_is_regular(through_proc))
            return xstrdup(is_same_file(mapping->path, through_proc) ? mapping->path
                                                                     : through_proc);
    }
    /* The process may have mapped the file before it called chroot(). */
    if (*mapping->path == '/' && stat(mapping->path, &status) == 0 &&
        status.st_ino == mapping->inode)
        return xstrdup(mapping->path);
    return NULL;
}

static void add_files_of_process(string_list *files, pid_t pid)
{
    AUTO_FREE char *program = read_proc_link(pid, "exe");
    AUTO_FREE char *root = chroot_of(pid);
    code_mapping_list mappings;

    procfs_code_mappings(pid, &mappings);
    array_each (mapping, &mappings) {
        if (streq(mapping->path, program))
            add_file(files, path_from_our_root(pid, root, mapping));
    }
    array_each (mapping, &mappings)
        add_file(files, path_from_our_root(pid, root, mapping));
    code_mappings_free(&mappings);
}

char *target_dsos_mmap_path(const char *path)
{
    const char *cursor = startswith(path, "/proc/");
    uint64_t pid;

    if (!cursor || !number_scan_digits(&cursor, 10, &pid) || pid > INT_MAX ||
        !startswith(cursor, "/root/"))
        return xstrdup(path);

    AUTO_FREE char *root = chroot_of((pid_t)pid);
    return xasprintf("%s%s", root, startswith(cursor, "/root"));
}

static char *directory_of(const char *path)
{
    return xstrndup(path, (size_t)(strrchr(path, '/') - path));
}

/* `search_path` is a list of directories separated by colons. $ORIGIN stands for `origin`. */
static char *find_library(const char *name, const char *search_path, const char *origin)
{
    AUTO_FREE char *copy = xstrdup(search_path);
    char *found = NULL;

    for (char *rest = copy, *directory; !found && (directory = strsep(&rest, ":"));) {
        const char *after_origin =
            startswith(directory, "$ORIGIN") ?: startswith(directory, "${ORIGIN}");
        AUTO_FREE char *path =
            xasprintf("%s%s/%s", after_origin ? origin : "", after_origin ?: directory, name);

        found = *directory ? real_file(path) : NULL;
    }
    return found;
}

/* The dynamic loader is in the same directory as the system libraries of its architecture. */
static char *system_search_path(const char *interpreter)
{
    AUTO_FREE char *loader = interpreter ? real_file(interpreter) : NULL;
    AUTO_FREE char *directory = loader ? directory_of(loader) : NULL;

    return xasprintf("/usr/local/lib:%s:/usr/lib64:/usr/lib", directory ?: "");
}

static void add_libraries(string_list *files)
{
    AUTO_FREE char *system_path = NULL;

    for (size_t i = 0; i < files->count; i++) {
        AUTO_FREE char *origin = directory_of(files->items[i]);
        struct dso_dependencies file = dso_dependencies_read(files->items[i]);

        if (!system_path)
            system_path = system_search_path(file.interpreter);

        AUTO_FREE char *search_path = xasprintf("%s:%s:%s", getenv("LD_LIBRARY_PATH") ?: "",
                                                file.run_path ?: "", system_path);
        array_each (name, &file.needed)
            add_file(files, strchr(*name, '/') ? real_file(*name)
                                               : find_library(*name, search_path, origin));
        dso_dependencies_free(&file);
    }
}

string_list target_dsos_list(const pid_list *processes, const char *command)
{
    AUTO_FREE char *program = command && !processes->count ? find_command(command) : NULL;
    string_list files = {0};

    array_each (id, processes)
        add_files_of_process(&files, procfs_process_of(*id));
    if (program) {
        add_file(&files, real_file(program));
        add_libraries(&files);
    }
    return files;
}

static char *find_system_library(const char *name)
{
    static const char *const directories[] = {"/usr/local/lib", "/usr/lib/*-linux-*", "/usr/lib64",
                                              "/usr/lib", "/lib"};

    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        AUTO_FREE char *pattern =
            xasprintf("%s/%s%s", directories[i], name, strstr(name, ".so") ? "" : ".so.*");
        AUTO_FREE char *path = file_find(pattern);

        if (path)
            return real_file(path);
    }
    return NULL;
}

/* Whether `name` is the path that /proc/PID/maps shows for the DSO, or leads to the same file. */
static bool is_path_of(const char *name, const char *dso)
{
    AUTO_FREE char *mmap_path = target_dsos_mmap_path(dso);

    return streq(name, mmap_path) || is_same_file(name, dso);
}

char *target_dsos_find(const char *name, const string_list *known)
{
    /*
     * In a container, the target's /usr/bin/app is meant, even if this namespace also has that
     * path.
     */
    array_each (path, known) {
        if (is_path_of(name, *path))
            return xstrdup(*path);
    }

    char *found = real_file(name);

    if (found || strchr(name, '/'))
        return found;
    array_each (path, known) {
        const char *rest = startswith(strrchr(*path, '/') + 1, name);

        if (rest && (!*rest || *rest == '.'))
            return xstrdup(*path);
    }

    AUTO_FREE char *program = find_command(name);
    return program ? real_file(program) : find_system_library(name);
}
