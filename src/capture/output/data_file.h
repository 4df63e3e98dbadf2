/* The perf.data that is being recorded; with --split, one after another. */
#pragma once

#include "src/capture/output/build_ids.h"
#include "src/capture/capture.h"
#include "src/capture/output/header.h"
#include "src/os/output_file.h"

struct data_file {
    const struct capture_job *job;
    struct problems *problems;
    struct description description;
    struct output_file output;
    struct writer *writer;
    char *name; /* as the user knows it */

    struct mapped_files files;
    struct pid_set processes; /* those that the next file would have to describe */

    unsigned finished;      /* how many files are */
    uint64_t finished_size; /* of their data */
    char *readable;         /* the last of them that can be opened again; may be NULL */
    bool failed;
};

/* Call data_file_free() in any case. */
bool data_file_create(struct data_file *file, const struct capture_job *job,
                      const struct event_set *events, struct problems *problems);
void data_file_free(struct data_file *file);

/* Describes the processes that run already. */
void data_file_add_processes(struct data_file *file);

/* Of the data in all files. */
uint64_t data_file_size(const struct data_file *file);

/* These do nothing unless a file is open. Nothing may be appended meanwhile. */
void data_file_finish(struct data_file *file);
/* Leaves things as they were before it. */
void data_file_discard(struct data_file *file);
/* Finishes it and creates the next. If that fails, `writer` is NULL. */
void data_file_turn(struct data_file *file);
