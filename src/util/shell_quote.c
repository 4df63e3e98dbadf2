/* Quotes text for a POSIX shell. */
#include "src/util/shell_quote.h"

#include "pmu/base/text.h"
#include "src/util/outbuf.h"

/* A terminal gets other characters as \xNN, which a shell would not turn back. */
static bool is_printable(const char *text)
{
    uint32_t character;

    for (size_t length; *text; text += length) {
        length = utf8_decode(text, &character);
        if (!length || utf8_is_control(character))
            return false;
    }
    return true;
}

/* A command substitution drops the newlines at the end, which only $'\n' can give. */
static char *quote_with_printf(const char *prefix, const char *path)
{
    char *quoted = xasprintf("\"$(printf '%s", prefix);

    for (; path[strspn(path, "\n")]; path++) {
        const unsigned char byte = (unsigned char)*path;

        text_append(&quoted, byte < ' ' || byte > '~' || strchr("'\\%", byte) ? "\\%03o" : "%c",
                    byte);
    }
    text_append(&quoted, "')\"");
    for (; *path; path++)
        text_append(&quoted, "$'\\n'");
    return quoted;
}

char *shell_quote_path(const char *path)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@";
    const bool is_plain = !path[strspn(path, plain)];
    const char *prefix = path[0] == '-' && path[1] ? "./" : "";

    if (!is_printable(path))
        return quote_with_printf(prefix, path);

    char *quoted = xasprintf("%s%s", is_plain ? "" : "'", prefix);
    for (const char *next = path; *next; next++)
        text_append(&quoted, "%s", *next == '\'' ? "'\\''" : (const char[]){*next, '\0'});
    text_append(&quoted, "%s", is_plain ? "" : "'");
    return quoted;
}
