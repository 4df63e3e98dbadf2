/*
 * The folder that extract writes to. The folder ends up with the files of only one extraction, and
 * no file is deleted but an earlier extraction's file that a new file replaces.
 */
#pragma once

#include "pmu/base/problems.h"
#include "src/os/backup.h"
#include "src/util/outbuf.h"

struct extract_folder {
    const char *path;
    int input; /* the descriptor of the recording, which may lie in the folder */
    struct problems *problems;

    bool is_new;
    backup_list earlier; /* the files of an earlier extraction */
    backup_list foreign; /* other files whose names were needed */
    string_list created; /* their paths */
};

/*
 * Makes the folder, or sets an earlier extraction aside. Call extract_folder_close() in any case.
 */
bool extract_folder_open(struct extract_folder *folder, const char *path, int input,
                         struct problems *problems);

/* Both return a descriptor, or -1 after adding a problem. */
int extract_folder_create(struct extract_folder *folder, const char *name);
int extract_folder_reopen(const struct extract_folder *folder, const char *name);

/* Adds a problem, and returns false. */
bool extract_folder_fail(const struct extract_folder *folder, const char *name, int error);

/* Lists the renamed files on `out`. Without `keep`, this puts the folder back as it was. */
void extract_folder_close(struct extract_folder *folder, bool keep, struct outbuf *out);
