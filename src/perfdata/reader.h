/* Reads perf.data record by record: the file or the pipe form, in either byte order. */
#pragma once

#include "src/perfdata/input.h"
#include "src/perfdata/metadata.h"

enum file_ending {
    FILE_COMPLETE,
    FILE_UNFINISHED, /* its recorder never got to the end */
    FILE_CUT,        /* it is shorter than it says */
    FILE_DAMAGED,    /* a record makes no sense, so the next one cannot be found */
};

struct record {
    uint32_t type;
    uint16_t misc;
    uint64_t offset;
    struct cursor body;          /* valid until the next record is read */
    struct file_section payload; /* what the file has of the bytes that follow an AUXTRACE record */
};

struct reader {
    struct input *input;
    struct metadata metadata;
    enum file_ending ending; /* final once reader_next() has returned false */
    uint64_t ends_at;        /* where the intact part of an incomplete file ends */

    struct window window;
    bool swapped;
    bool lacks_sections; /* it is in file form and has no feature sections */
    uint64_t position;
    uint64_t data_end;
};

/* Reads the header, the events and the feature sections. Call reader_close() in any case. */
bool reader_open(struct reader *reader, struct input *input, struct problems *problems);

/* For a file of nothing but records, which belong to those of `whole`. */
struct reader reader_of_part(const struct reader *whole, struct input *input);

bool reader_next(struct reader *reader, struct record *record);
void reader_close(struct reader *reader);
