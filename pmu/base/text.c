/* Builds, trims and compares strings. */
#include "pmu/base/text.h"

#include <ctype.h>

static void append(char **text, const char *piece)
{
    const size_t used = *text ? strlen(*text) : 0;
    const size_t size = strlen(piece) + 1;

    *text = xreallocarray(*text, used + size, 1);
    memcpy(*text + used, piece, size);
}

void text_append(char **text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *piece = xvasprintf(format, arguments);
    va_end(arguments);
    append(text, piece);
}

void text_join(char **text, const char *separator, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *piece = xvasprintf(format, arguments);
    va_end(arguments);
    if (*text && **text)
        append(text, separator);
    append(text, piece);
}

char *text_next_line(char **cursor)
{
    char *line = *cursor;

    if (!*line)
        return NULL;

    char *end = line + strcspn(line, "\r\n");
    *cursor = end + (startswith(end, "\r\n") ? 2 : *end != '\0');
    *end = '\0';
    return line;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;

    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

const char *startswith(const char *text, const char *prefix)
{
    const size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

size_t text_first_sentence_length(const char *text)
{
    const char *end = strstr(text, ". ");

    return end ? (size_t)(end - text) : strlen(text) - endswith(text, ".");
}

bool endswith(const char *text, const char *suffix)
{
    const size_t length = strlen(text);
    const size_t suffix_length = strlen(suffix);

    return length >= suffix_length && streq(text + length - suffix_length, suffix);
}

static int name_letter(char letter)
{
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

bool text_same_name(const char *left, const char *right)
{
    while (*left && name_letter(*left) == name_letter(*right)) {
        left++;
        right++;
    }
    return !*left && !*right;
}

char *text_unquote(char *text)
{
    const size_t length = strlen(text);

    if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

size_t text_span_unquoted(const char *text, const char *stops)
{
    const char *next = text;

    for (; !strchr(stops, *next); next++) {
        if (*next == '"' || *next == '\'')
            next = strchr(next + 1, *next) ?: next;
    }
    return (size_t)(next - text);
}
