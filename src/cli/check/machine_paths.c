/* Tells machine files, copies of sysfs, directories of machines and commands apart. */
#include "src/cli/check/machine_paths.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"

#include <elf.h>
#include <stdio.h>

static bool is_sysfs_copy(const char *path)
{
    string_list names = file_list_directory(path);
    bool has_pmu = false;

    array_each (name, &names) {
        AUTO_FREE char *type = xasprintf("%s/%s/type", path, *name);

        has_pmu |= file_is_regular(type);
    }
    string_list_free(&names);
    return has_pmu;
}

/* The mode does not tell, because every file from a Windows share is executable. */
static bool is_program(const char *path)
{
    FILE *file = fopen(path, "re");
    char start[SELFMAG + 1] = "";

    if (!file)
        return false;

    const bool has_start = fgets(start, sizeof start, file);
    fclose(file);
    return has_start && (streq(start, ELFMAG) || startswith(start, "#!"));
}

static bool is_machine(const char *path)
{
    return file_is_regular(path) ? !is_program(path) : is_sysfs_copy(path);
}

bool machine_paths_continue(const struct given_option *option, const char *word)
{
    return streq(option->name, "--machine") && *word != '-' && !endswith(word, ".ini") &&
           is_machine(word);
}

/* Returns false if the path is not a directory that holds machines. */
static bool add_directory(string_list *paths, const char *directory)
{
    string_list names =
        is_sysfs_copy(directory) ? (string_list){0} : file_list_directory(directory);
    const size_t before = paths->count;

    string_list_sort(&names);
    array_each (name, &names) {
        AUTO_FREE char *path =
            xasprintf("%s%s%s", directory, endswith(directory, "/") ? "" : "/", *name);
        const bool is_other = **name == '.' || endswith(*name, "~") || endswith(*name, ".ini") ||
                              startswith(*name, "README");

        /* A broken link is checked too, and fails, so that no machine is left out unnoticed. */
        if (!is_other && (is_machine(path) || access(path, F_OK) != 0))
            *array_push(paths) = xstrdup(path);
    }
    string_list_free(&names);
    return paths->count > before;
}

struct machine_paths machine_paths_from(const struct arguments *arguments)
{
    struct machine_paths machines = {0};

    array_each (option, &arguments->options) {
        if (!streq(option->name, "--machine"))
            continue;
        if (add_directory(&machines.paths, option->value))
            machines.is_fleet = true;
        else
            *array_push(&machines.paths) = xstrdup(option->value);
    }
    machines.is_fleet |= machines.paths.count > 1;
    return machines;
}
