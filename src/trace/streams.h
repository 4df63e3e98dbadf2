/* Joins the chunks of the AUX index into streams. */
#pragma once

#include "src/trace/index.h"

/* The properties of a recording that decide how its chunks fit together. */
struct stream_rules {
    bool may_overlap;  /* a snapshot can repeat the end of the previous snapshot */
    bool has_triggers; /* which have given each chunk the number of its snapshot */
    bool whole_words;  /* as in struct packet_ops */
    size_t spare_size; /* likewise */
};

/* Call this function once, after the last record has been added to the index. */
void streams_build(struct aux_index *index, struct recording_input *input,
                   struct stream_rules rules);
