/* Small string helpers. To build a string, start from NULL, append, and free it afterwards. */
#pragma once

#include "pmu/base/alloc.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

void text_append(char **text, const char *format, ...) PRINTF_LIKE(2);

/* Like text_append, with `separator` first unless the text is still empty. */
void text_join(char **text, const char *separator, const char *format, ...) PRINTF_LIKE(3);

/* Cuts trailing white space in place and returns the first character that is not white space. */
char *text_trim(char *text);

/* The same for a pair of quotes around all of it. */
char *text_unquote(char *text);

/* What follows `prefix`, or NULL if `text` does not start with it. */
const char *text_after(const char *text, const char *prefix);

/* Without its full stop. */
size_t first_sentence_length(const char *text);

bool text_ends_with(const char *text, const char *suffix);

/* Compares names as users type them: letter case and the choice of - or _ do not matter. */
bool same_name(const char *left, const char *right);

static inline bool same_text(const char *left, const char *right)
{
    return strcmp(left, right) == 0;
}

static inline const char *text_or(const char *text, const char *fallback)
{
    return text ? text : fallback;
}

static inline const char *plural(unsigned long long count)
{
    return count == 1 ? "" : "s";
}
