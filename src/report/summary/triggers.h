/* The snapshots of a summary, and the triggers that caused them. */
#pragma once

#include "src/report/summary/summary.h"

/* Why the snapshot was taken, or NULL if the file does not say. The caller frees the text. */
char *triggers_cause_text(const struct summary *summary, uint32_t snapshot);

/* The row of each snapshot, the slowest call, and each function whose trigger never fired. */
void triggers_text(const struct summary *summary, bool verbose, struct outbuf *out);

/* Adds "snapshot_list", "triggers" and "watched" to the open object. */
void triggers_json(const struct summary *summary, struct json *json);
