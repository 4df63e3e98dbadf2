#include "config/profile_path.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <sys/stat.h>

static bool exists(const char *path, bool as_directory)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) == as_directory;
}

static void add_if_there(string_list *directories, const char *base, const char *rest)
{
    AUTO_FREE char *path = xasprintf("%s/%s", base, rest);

    if (exists(path, true))
        *array_push(directories) = xstrdup(path);
}

/* By where the program is, so that an installation can be moved and a checkout needs none. */
static void add_shipped(string_list *directories)
{
    AUTO_FREE char *place = realpath("/proc/self/exe", NULL);

    for (int level = 0; place && strrchr(place, '/') && level < 3; level++) {
        *strrchr(place, '/') = '\0';

        AUTO_FREE char *source = xasprintf("%s/config/profile_path.c", place);
        if (level == 1)
            add_if_there(directories, place, "share/auxcap/profiles");
        if (exists(source, false))
            add_if_there(directories, place, "profiles");
    }
}

/* The user's come first. */
static string_list profile_directories(void)
{
    const char *config_home = text_or(getenv("XDG_CONFIG_HOME"), "");
    string_list directories = {0};

    if (*config_home)
        add_if_there(&directories, config_home, "auxcap");
    else if (getenv("HOME"))
        add_if_there(&directories, getenv("HOME"), ".config/auxcap");
    add_shipped(&directories);
    return directories;
}

string_list profile_names(void)
{
    string_list directories = profile_directories();
    string_list names = {0};

    array_each (directory, &directories) {
        string_list files = list_directory(*directory);

        array_each (file, &files) {
            if (text_ends_with(*file, ".ini") && **file != '.')
                *array_push(&names) = xstrndup(*file, strlen(*file) - strlen(".ini"));
        }
        string_list_free(&files);
    }
    string_list_free(&directories);
    string_list_sort(&names);
    return names;
}

char *profile_purpose(const char *path)
{
    struct problems ignored = {0};
    AUTO_FREE char *text = path ? read_text_file(path, MIB, &ignored) : NULL;
    AUTO_FREE char *comment = NULL;

    for (char *cursor = text, *line; cursor && (line = next_line(&cursor));) {
        line = text_trim(line);
        if (*line != ';' && *line != '#')
            break;
        text_join(&comment, " ", "%s", text_trim(line + 1));
    }
    problems_free(&ignored);
    return comment ? xstrndup(comment, first_sentence_length(comment)) : xstrdup("");
}

char *profile_locate(const char *name, struct problems *problems)
{
    /* A file of that name can be the very program to be traced, so it comes last unless it says
     * .ini. */
    if (strchr(name, '/') || (text_ends_with(name, ".ini") && exists(name, false)))
        return xstrdup(name);

    string_list directories = profile_directories();
    char *found = NULL;
    array_each (directory, &directories) {
        AUTO_FREE char *path =
            xasprintf("%s/%s%s", *directory, name, text_ends_with(name, ".ini") ? "" : ".ini");

        if (!found && exists(path, false))
            found = xstrdup(path);
    }
    string_list_free(&directories);
    if (found || exists(name, false) || exists(name, true))
        return found ? found : xstrdup(name);

    if (*name && !name[strspn(name, "0123456789,")])
        fail(problems, "-p",
             "there is no profile \"%s\". Unlike in perf, -p names a profile here. To attach, use "
             "--pid %s",
             name, name);
    else
        fail(problems, "-p",
             "there is no file or installed profile \"%s\". See \"auxcap list --profiles\"", name);
    return NULL;
}
