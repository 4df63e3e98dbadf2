/* What a file says about its recording, apart from what comes out of the rings. */
#pragma once

#include "src/capture/perf/evlist.h"

struct description {
    written_event_list events;
    struct feature_sections sections; /* all that are known before the command runs */
    struct buffer first_records;
    word_list info;         /* the words of the AUXTRACE_INFO record */
    uint64_t info_position; /* of that record, among the first */
    size_t ids_described;
    bool has_kernel_maps;
};

/* `argv` is auxcap's own command line. */
void describe_recording(struct description *description, const struct event_set *events,
                        char *const argv[], struct problems *problems);

/* Rewrites the AUXTRACE_INFO record in the file, if the kernel has announced new IDs. */
void describe_hardware_ids(struct description *description, const struct family *family,
                           const hardware_id_list *ids, struct writer *writer,
                           struct problems *problems);
void description_free(struct description *description);
