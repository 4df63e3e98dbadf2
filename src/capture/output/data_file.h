/* The perf.data file that is being recorded. With --split, a recording is a series of files. */
#pragma once

#include "src/capture/backlog/task_backlog.h"
#include "src/capture/output/build_ids.h"
#include "src/capture/output/header.h"
#include "src/capture/output/known_gaps.h"
#include "src/os/output_file.h"
#include "src/os/signals.h"
#include "src/util/pid_set.h"

struct data_file_spec {
    const struct plan *plan;
    const char *path; /* "-" for standard output */
    /* Called when data_file_rotate() has finished a file. */
    void (*on_rotate)(const char *name, unsigned number, const struct record_options *options);
    const struct signals *signals; /* a stop signal ends the wait for a pipe's reader */
};

/* The last finished file that can be read again. */
struct finished_file {
    char *name; /* NULL if there is no such file */
    int fd;
    uint64_t end_offset;
};

struct data_file {
    struct data_file_spec spec;
    struct problems *problems;
    struct recording_header header;
    struct output_file output;
    backup_list earlier_parts; /* of --split */
    struct writer *writer;
    char *name;          /* the name to show in messages */
    char *switched_path; /* with --switch-output, where the finished files were written */

    struct mapped_files files;
    struct pid_set processes; /* the processes whose records the next file must synthesize */
    struct known_gaps gaps;
    bool has_pauses;     /* for the annotation of the end */
    uint64_t end_offset; /* where the file has its annotation of the end */

    /* A flight recorder holds its sideband in memory, and stores it with each snapshot. */
    bool holds_sideband;
    struct task_backlog backlog;
    bool has_released;             /* the open file has had sideband from the backlog */
    _Atomic bool may_end_round;    /* the backlog was released after the last FINISHED_ROUND */
    _Atomic bool has_lost_records; /* so the backlog may lack a mapping */

    unsigned finished; /* the number of finished files */
    string_list finished_names;
    uint64_t finished_size; /* the total size of their data sections */
    struct finished_file last;
    bool failed;
};

/* Call data_file_free() even after a failure. */
bool data_file_create(struct data_file *file, struct data_file_spec spec,
                      const struct header_input *input, struct problems *problems);
void data_file_free(struct data_file *file);

/* Synthesizes COMM and MMAP2 records for the processes that are already running. */
void data_file_add_processes(struct data_file *file);

/* Appends whole records, or holds those that only a snapshot needs. Any thread may call this. */
void data_file_append_sideband(struct data_file *file, const struct buffer *records);
/* Appends the held records that the open file does not have yet. */
void data_file_release_sideband(struct data_file *file);

/* The ID that the file's annotations carry. */
uint64_t data_file_event_id(const struct data_file *file);

/*
 * Stores a gap; any thread may call this. Gaps of one kind, text and CPU are merged, and their
 * counts are added. A gap whose `to` is 0 has not ended, and is repeated in later files of --split.
 */
void data_file_add_gap(struct data_file *file, const struct known_gap *gap);

/* The total size of the data sections of all files. */
uint64_t data_file_size(const struct data_file *file);

/*
 * Stores `end`, or END_WRITE_ERROR if a write has failed. Does nothing unless a file is open. No
 * thread may append during this call or the next three.
 */
void data_file_finish(struct data_file *file, struct recording_end end);
/* Like data_file_discard(), for a file of --split without trace. The file before gets `end`. */
void data_file_drop_empty_part(struct data_file *file, struct recording_end end);
/* Removes the open file, and restores the file that it replaced. */
void data_file_discard(struct data_file *file);
/*
 * Finishes the file and creates the next, like perf's --switch-output. On failure, `writer` is
 * NULL.
 */
void data_file_rotate(struct data_file *file);
