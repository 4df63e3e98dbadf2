/* The files of a recording, and a loop over all of their records. */
#pragma once

#include "src/perfdata/reader.h"

/* In an archive, this directory lies beside the recording. */
#define ARCHIVED_CODE_NAME ".debug"

struct recording_input {
    const char *path;    /* as the user gave it */
    char *data_path;     /* DIR/data if `path` is a directory; otherwise NULL */
    char *kallsyms;      /* DIR/kcore_dir/kallsyms if that file exists; otherwise NULL */
    char *archived_code; /* the build ID cache beside the recording, from auxcap archive, or NULL */

    struct input file;    /* the file that has the header */
    struct reader reader; /* of `file`; it holds the metadata */
    struct input spool;   /* AUX samples that were compressed, or were in a data.N file */

    bool lacks_compressed; /* some compressed records could not be decompressed */
    uint64_t cut_parts;    /* the number of data.N files that are cut short */
};

struct record_visitor {
    void *context;

    /* `in_file` is false if the record was compressed, or comes from a data.N file. */
    void (*record)(void *context, const struct record *record, bool in_file);

    /* Optional. Returning false cancels the loop. */
    bool (*on_progress)(uint64_t done, uint64_t total);
};

/*
 * Opens the file, or duplicates `*fd` unless that is NULL, but reads nothing. Call
 * recording_input_close() even after a failure.
 */
bool recording_input_open(struct recording_input *input, const char *path, const int *fd,
                          struct problems *problems);
void recording_input_close(struct recording_input *input);

/*
 * Reads the header, and visits each record in file order, followed by the records of the data.N
 * files. Returns false if a file cannot be read or the visitor cancels. Call this function once.
 */
bool recording_input_read(struct recording_input *input, const struct record_visitor *visitor,
                          struct problems *problems);

/* Visits the same records again. The problems of the first reading are not reported twice. */
bool recording_input_reread(struct recording_input *input, const struct record_visitor *visitor);
