/* Reads perf.data record by record: the file or the pipe format, in either byte order. */
#pragma once

#include "src/perfdata/input.h"
#include "src/perfdata/metadata.h"

enum file_ending {
    FILE_COMPLETE,
    FILE_UNFINISHED, /* the recorder never finished the file */
    FILE_CUT,        /* the file is shorter than its header says */
    FILE_DAMAGED,    /* a record is invalid, so the next record cannot be found */
};

struct record {
    uint32_t type;
    uint16_t misc;
    uint64_t offset;
    struct cursor body;          /* valid until the next record is read */
    struct file_section payload; /* the bytes after an AUXTRACE record, as far as present */
};

/* Gets the parts of a file's header, as they are stored, while the reader parses the header. */
struct header_visitor {
    void *context;
    void (*event)(void *context, struct cursor attr, struct cursor ids);
    void (*feature)(void *context, unsigned feature, struct file_section section);
};

struct reader {
    struct input *input;
    struct metadata metadata;
    enum file_ending ending; /* final once reader_next() has returned false */
    uint64_t ends_at;        /* where the intact part of an incomplete file ends */
    bool has_bad_index;      /* the AUXTRACE index lacks its count, as simpleperf's does */

    struct window window;
    const struct header_visitor *visitor; /* NULL except during reader_open_visiting() */
    bool is_pipe;
    bool swapped;
    bool lacks_sections; /* the file format, without feature sections */
    uint64_t position;
    uint64_t data_end;
};

/* Reads the header, the events and the feature sections. Call reader_close() in any case. */
bool reader_open(struct reader *reader, struct input *input, struct problems *problems);
bool reader_open_visiting(struct reader *reader, struct input *input,
                          const struct header_visitor *visitor, struct problems *problems);

/* Appends the section to `buffer`. Appends nothing if the section is cut off or too large. */
void reader_load_section(struct reader *reader, struct file_section section, struct buffer *buffer);

/* A reader for a headerless file of records that belong to the recording of `whole`. */
struct reader reader_of_part(const struct reader *whole, struct input *input);

bool reader_next(struct reader *reader, struct record *record);
void reader_close(struct reader *reader);
