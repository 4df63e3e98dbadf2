/* The threads of a recording by name, as a summary shows them. */
#pragma once

#include "src/trace/recording.h"
#include "src/util/json.h"

/* "thread 1234 (server)", with the name that it had at that time. The caller frees the text. */
char *thread_label(const struct recording *recording, int32_t tid, uint64_t time);

/* One line, in which the threads that share a name are folded together. */
void thread_names_text(const struct recording *recording, struct outbuf *out);
void thread_names_json(const struct recording *recording, struct json *json);
