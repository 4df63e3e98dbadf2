/* Collects the gaps that the recorder knows of, and stores them in the file. */
#pragma once

#include "pmu/base/problems.h"
#include "src/perfdata/annotations.h"
#include "src/perfdata/writer.h"

#include <pthread.h>

/* To initialize the struct, zero it and initialize its lock. */
struct known_gaps {
    pthread_mutex_t lock;
    known_gap_list list; /* it owns its strings */
};

/* The file that a gap is stored in. */
struct gap_store {
    struct writer *writer; /* NULL if no file is open */
    uint64_t event_id;
};

/* Stores a new gap at once. A repeated gap is only counted until known_gaps_store() is called. */
void known_gaps_add(struct known_gaps *gaps, const struct known_gap *gap, struct gap_store store);

/* No thread may add a gap during the calls below. */
void known_gaps_store(const struct known_gaps *gaps, struct gap_store store);
void known_gaps_warn(const struct known_gaps *gaps, struct problems *problems);
/* Keeps only the gaps whose end is unknown, which are gaps of the next file too. */
void known_gaps_forget_ended(struct known_gaps *gaps);
void known_gaps_free(struct known_gaps *gaps);
