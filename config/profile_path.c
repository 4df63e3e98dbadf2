/* Searches the profile directories and the built-in profiles. */
#include "config/profile_path.h"

#include "config/builtin_profiles.h"
#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <libgen.h>
#include <sys/stat.h>

#define SIZE_LIMIT MIB

static bool exists(const char *path, bool as_directory)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) == as_directory;
}

static void add_directory(string_list *directories, const char *base, const char *rest)
{
    AUTO_FREE char *path = xasprintf("%s/%s", base, rest);

    if (exists(path, true))
        *array_push(directories) = xstrdup(path);
}

/* The path is relative to the program, so that an installation can be moved. */
static void add_installed(string_list *directories)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);

    if (program) {
        const char *prefix = dirname(dirname(program));

        add_directory(directories, streq(prefix, "/") ? "" : prefix, "share/auxcap/profiles");
    }
}

/* The user's profiles take precedence over the installed profiles. */
static string_list profile_directories(void)
{
    const char *config_home = getenv("XDG_CONFIG_HOME") ?: "";
    string_list directories = {0};

    if (*config_home)
        add_directory(&directories, config_home, "auxcap");
    else if (getenv("HOME"))
        add_directory(&directories, getenv("HOME"), ".config/auxcap");
    add_installed(&directories);
    return directories;
}

static void add_name(string_list *names, const char *file_name)
{
    if (endswith(file_name, ".ini") && *file_name != '.')
        *array_push(names) = xstrndup(file_name, strlen(file_name) - strlen(".ini"));
}

string_list profile_names(void)
{
    string_list directories = profile_directories();
    string_list names = {0};

    array_each (directory, &directories) {
        string_list files = file_list_directory(*directory);

        array_each (file, &files)
            add_name(&names, *file);
        string_list_free(&files);
    }
    string_list_free(&directories);
    for (const struct builtin_profile *profile = builtin_profiles; profile->file_name; profile++)
        add_name(&names, profile->file_name);
    string_list_sort(&names);
    return names;
}

static char *find_in_directories(const char *file_name)
{
    string_list directories = profile_directories();
    char *found = NULL;

    array_each (directory, &directories) {
        AUTO_FREE char *path = xasprintf("%s/%s", *directory, file_name);

        if (!found && exists(path, false))
            found = xstrdup(path);
    }
    string_list_free(&directories);
    return found;
}

static const struct builtin_profile *find_builtin(const char *file_name)
{
    for (const struct builtin_profile *profile = builtin_profiles; profile->file_name; profile++) {
        if (streq(profile->file_name, file_name))
            return profile;
    }
    return NULL;
}

char *profile_read(const char *name, char **path, struct problems *problems)
{
    const bool has_suffix = endswith(name, ".ini");
    const bool is_path = strchr(name, '/') || (has_suffix && exists(name, false));
    AUTO_FREE char *file_name = xasprintf("%s%s", name, has_suffix ? "" : ".ini");
    const struct builtin_profile *builtin = find_builtin(file_name);

    *path = is_path ? xstrdup(name) : find_in_directories(file_name);
    if (!*path && builtin) {
        *path = xasprintf("<built-in>/%s", file_name);
        return xstrdup(builtin->text);
    }
    /* A file without .ini comes last, because it may be the program that is to be traced. */
    if (!*path && (exists(name, false) || exists(name, true)))
        *path = xstrdup(name);
    if (*path)
        return file_read_text(*path, SIZE_LIMIT, problems);
    problem_fail(problems, "-p",
                 "there is no file or installed profile \"%s\". See \"auxcap list --profiles\"",
                 name);
    return NULL;
}

bool profile_exists(const char *name)
{
    struct problems ignored = {0};
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *text = profile_read(name, &path, &ignored);

    problems_free(&ignored);
    return text != NULL;
}

char *profile_purpose(const char *name)
{
    struct problems ignored = {0};
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *text = profile_read(name, &path, &ignored);
    AUTO_FREE char *comment = NULL;

    for (char *cursor = text, *line; cursor && (line = text_next_line(&cursor));) {
        line = text_trim(line);
        if (*line != ';' && *line != '#')
            break;
        text_join(&comment, " ", "%s", text_trim(line + 1));
    }
    problems_free(&ignored);
    return comment ? xstrndup(comment, text_first_sentence_length(comment)) : xstrdup("");
}
