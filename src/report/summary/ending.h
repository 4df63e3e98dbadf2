/* Tells how a recording and its command ended. */
#pragma once

#include "src/perfdata/annotations.h"
#include "src/util/json.h"

/* A sentence without its full stop, for the caller to free. NULL if the file stores no end. */
char *ending_text(const struct recording_end *end);

/* Adds the end's keys to the open object. `tid` is the thread that got the signal, or -1. */
void ending_json(const struct recording_end *end, int32_t tid, struct json *json);
