#include "src/plan/target_dsos.h"

#include "pmu/base/alloc.h"
#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/capture/child.h"
#include "src/symbols/symbols.h"

#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_LIMIT = 1024 };

/* Takes over `path`, which may be NULL. */
static void add_file(string_list *files, char *path)
{
    if (path && !string_list_has(files, path) && files->count < FILE_LIMIT)
        *array_push(files) = path;
    else
        free(path);
}

static char *real_file(const char *path)
{
    return is_regular_file(path) ? realpath(path, NULL) : NULL;
}

/* A process in a container means another file by the same name. */
static char *as_seen_from_here(pid_t pid, const char *path)
{
    AUTO_FREE char *theirs = xasprintf("/proc/%d/root%s", (int)pid, path);
    struct stat there, here;

    if (*path != '/' || stat(theirs, &there) != 0)
        return NULL;
    if (stat(path, &here) == 0 && here.st_dev == there.st_dev && here.st_ino == there.st_ino)
        return xstrdup(path);
    return xstrdup(theirs);
}

static void add_files_of_process(string_list *files, pid_t pid)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", (int)pid);
    char program[PATH_MAX] = "";
    code_mapping_list mappings;

    if (readlink(link, program, sizeof program - 1) > 0)
        add_file(files, as_seen_from_here(pid, program));
    process_mappings(pid, &mappings);
    array_each (mapping, &mappings)
        add_file(files, as_seen_from_here(pid, mapping->path));
    code_mappings_free(&mappings);
}

static char *directory_of(const char *path)
{
    return xstrndup(path, (size_t)(strrchr(path, '/') - path));
}

/* `places` has colons between its directories, and $ORIGIN for `origin`. */
static char *find_library(const char *name, const char *places, const char *origin)
{
    AUTO_FREE char *copy = xstrdup(places);
    char *found = NULL;

    for (char *rest = copy, *place; !found && (place = strsep(&rest, ":"));) {
        const char *below = text_or(text_after(place, "$ORIGIN"), text_after(place, "${ORIGIN}"));
        AUTO_FREE char *path =
            xasprintf("%s%s/%s", below ? origin : "", text_or(below, place), name);

        found = *place ? real_file(path) : NULL;
    }
    return found;
}

/* The loader lies among the system's libraries for its architecture. */
static char *system_places(const char *interpreter)
{
    AUTO_FREE char *loader = interpreter ? real_file(interpreter) : NULL;
    AUTO_FREE char *directory = loader ? directory_of(loader) : NULL;

    return xasprintf("/usr/local/lib:%s:/usr/lib64:/usr/lib", text_or(directory, ""));
}

static void add_libraries(string_list *files)
{
    AUTO_FREE char *usual = NULL;

    for (size_t i = 0; i < files->count; i++) {
        AUTO_FREE char *origin = directory_of(files->items[i]);
        struct symbol_file file;

        symbol_file_load(&file, files->items[i]);
        if (!usual)
            usual = system_places(file.interpreter);

        AUTO_FREE char *places = xasprintf("%s:%s:%s", text_or(getenv("LD_LIBRARY_PATH"), ""),
                                           text_or(file.run_path, ""), usual);
        array_each (name, &file.needed)
            add_file(files,
                     strchr(*name, '/') ? real_file(*name) : find_library(*name, places, origin));
        symbol_file_free(&file);
    }
}

string_list code_files_of(const pid_list *processes, const char *command)
{
    AUTO_FREE char *program = command && !processes->count ? child_find(command) : NULL;
    string_list files = {0};

    array_each (id, processes)
        add_files_of_process(&files, process_of(*id));
    if (program) {
        add_file(&files, real_file(program));
        add_libraries(&files);
    }
    return files;
}

static char *find_system_library(const char *name)
{
    AUTO_FREE char *pattern = xasprintf("/usr/{local/lib,lib/*-linux-*,lib64,lib}/%s%s", name,
                                        strstr(name, ".so") ? "" : ".so.*");
    glob_t matches;
    char *found =
        glob(pattern, GLOB_BRACE, NULL, &matches) == 0 ? real_file(matches.gl_pathv[0]) : NULL;

    globfree(&matches);
    return found;
}

char *code_file_find(const char *name, const string_list *known)
{
    char *found = real_file(name);

    if (found || strchr(name, '/'))
        return found;
    array_each (path, known) {
        const char *rest = text_after(strrchr(*path, '/') + 1, name);

        if (rest && (!*rest || *rest == '.'))
            return xstrdup(*path);
    }

    AUTO_FREE char *program = child_find(name);
    return program ? real_file(program) : find_system_library(name);
}
