/* Enters a file's records in the catalogue of its recording. */
#pragma once

#include "src/trace/recording.h"

/* False if that was given up, or a part of it cannot be opened. */
bool catalogue_records(struct recording *recording, struct problems *problems);
