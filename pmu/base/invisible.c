/* Finds and names an invisible character in a line of UTF-8. */
#include "pmu/base/invisible.h"

#include "pmu/base/text.h"

#include <ctype.h>

static const struct invisible {
    uint32_t first, last;
    const char *name, *remedy;
} invisibles[] = {
    {0x1b, 0x1b, "a terminal colour code",
     "Save the output without colours, as with grep --color=never"},
    {0xa0, 0xa0, "a non-breaking space", "Replace it with a plain space"},
    {0xad, 0xad, "a soft hyphen", "Delete it"},
    {0x2000, 0x200a, "a typographic space", "Replace it with a plain space"},
    {0x200b, 0x200d, "a zero-width character", "Delete it"},
    {0x200e, 0x200f, "a text direction mark", "Delete it"},
    {0x2028, 0x2029, "a Unicode line separator", "Replace it with a line break"},
    {0x202a, 0x202e, "a text direction mark", "Delete it"},
    {0x202f, 0x202f, "a non-breaking space", "Replace it with a plain space"},
    {0x2060, 0x2060, "a zero-width character", "Delete it"},
    {0x3000, 0x3000, "an ideographic space", "Replace it with a plain space"},
    {0xfeff, 0xfeff, "a byte-order mark", "Delete it"},
};

/* Reads one character. A byte that starts no UTF-8 sequence stands for itself, as in Latin-1. */
static uint32_t take_character(const char **text)
{
    const unsigned char first = (unsigned char)*(*text)++;
    const int more = first >= 0xf0 ? 3 : first >= 0xe0 ? 2 : first >= 0xc0;
    uint32_t character = more ? first & (0x3fU >> more) : first;

    for (int i = 0; i < more; i++) {
        if (((*text)[i] & 0xc0) != 0x80)
            return first;
        character = character << 6 | ((*text)[i] & 0x3f);
    }
    *text += more;
    return character;
}

/* grep follows each colour with a code that erases the rest of the line. */
static bool is_colour_code(const char *text)
{
    const char *parameters = startswith(text, "\033[");
    const char *end = parameters ? parameters + strspn(parameters, "0123456789;") : "";

    return *end == 'm' || *end == 'K';
}

/* Such a character may be meant, as in a name or a path. */
static bool is_inside_value(const char *line, const char *start, const char *end)
{
    const char *equals = strchr(line, '=');

    return equals && start > equals + 1 && *start != '\033' && !isspace((unsigned char)start[-1]) &&
           *end && !isspace((unsigned char)*end);
}

static const struct invisible *find_invisible(uint32_t character)
{
    for (size_t i = 0; i < COUNT_OF(invisibles); i++) {
        if (character >= invisibles[i].first && character <= invisibles[i].last)
            return &invisibles[i];
    }
    return NULL;
}

bool invisible_check_line(const char *line, struct source_location location,
                          struct problems *problems)
{
    const char *quote_end = line;
    uint32_t previous = 0;
    size_t column = 0;

    for (const char *next = line; *next;) {
        const bool is_quoted = next < quote_end;
        /* Emoji and many scripts have joiners, marks and spaces of their own. */
        const bool is_part_of_text = previous > 0xff && *next != '\033';
        const bool is_other_escape = *next == '\033' && !is_colour_code(next);
        const bool is_exempt = is_quoted || is_part_of_text || is_other_escape;
        const char *start = next;
        const uint32_t character = previous = take_character(&next);
        const struct invisible *found = is_exempt ? NULL : find_invisible(character);

        column++;
        if (!is_quoted && (character == '"' || character == '\'') && strchr(next, (int)character))
            quote_end = strchr(next, (int)character) + 1;
        if (!found)
            continue;

        AUTO_FREE char *text = xasprintf("this line has %s (U+%04X) in column %zu. %s", found->name,
                                         character, column, found->remedy);
        if (!is_inside_value(line, start, next))
            return problem_error(problems, location, NULL, "%s", text);
        problem_warning(problems, location, NULL, "%s, or put the value in quotes", text);
        break;
    }
    return true;
}
