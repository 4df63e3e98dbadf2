/* Small string helpers. To build a string, start from NULL, append, and free it afterwards. */
#pragma once

#include "pmu/base/alloc.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

void text_append(char **text, const char *format, ...) PRINTF_LIKE(2);

/* Like text_append, with `separator` first unless the text is still empty. */
void text_join(char **text, const char *separator, const char *format, ...) PRINTF_LIKE(3);

/* Cuts the next line out of the text at *cursor, whatever its line ending. NULL at the end. */
char *text_next_line(char **cursor);

/* Cuts trailing white space in place and returns the first character that is not white space. */
char *text_trim(char *text);

/* Removes a pair of quotes around the whole text in place, and returns the new start. */
char *text_unquote(char *text);

/* Like strcspn(), but passes over the characters between a pair of quotes. */
size_t text_span_unquoted(const char *text, const char *stops);

/* What follows `prefix`, or NULL if `text` does not start with it. */
const char *startswith(const char *text, const char *prefix);

/* The length does not include the full stop. */
size_t text_first_sentence_length(const char *text);

bool endswith(const char *text, const char *suffix);

/* Compares names as users type them: letter case and the choice of - or _ do not matter. */
bool text_same_name(const char *left, const char *right);

static inline bool streq(const char *left, const char *right)
{
    return strcmp(left, right) == 0;
}

static inline const char *text_plural(unsigned long long count)
{
    return count == 1 ? "" : "s";
}
