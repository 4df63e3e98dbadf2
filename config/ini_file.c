/*
 * inih splits the keys from the values. Left to itself it would also split long lines in silence,
 * join indented ones, hide empty sections and report only the first bad line. So it gets its lines
 * from a reader that deals with those first.
 */
#include "config/ini_file.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <sys/param.h>

/* Generous, and what keeps the searches for repeated names quick. */
enum {
    SECTION_LIMIT = 1000,
    SETTING_LIMIT = 5000,
};

struct parser {
    char *cursor;
    struct place place;
    ini_section_list sections;
    struct ini_section *section; /* NULL before the first header, and after a bad one */
    bool seen_header;
    size_t setting_count;
    struct problems *problems;

    /* About the line that inih has now. */
    bool bare;             /* it is a key alone */
    const char *held_back; /* its end, which inih would have cut off */
};

static void strip_comment(char *line)
{
    char quote = '\0';

    for (char *next = line; *next; next++) {
        if (quote) {
            if (*next == quote)
                quote = '\0';
        } else if ((*next == '"' || *next == '\'') && strchr(next + 1, *next)) {
            quote = *next;
        } else if (*next == ';' || *next == '#') {
            *next = '\0';
            return;
        }
    }
}

static struct ini_section *find_section(const struct parser *parser, const char *name)
{
    array_each (section, &parser->sections) {
        if (same_name(section->name, name))
            return section;
    }
    return NULL;
}

static void open_section(struct parser *parser, char *line)
{
    char *end = strrchr(line, ']');

    parser->seen_header = true;
    parser->section = NULL;
    if (!end || end[1]) {
        problem_error(parser->problems, parser->place, NULL,
                      "\"%s\" is no section header. Write [NAME], alone on its line", line);
        return;
    }
    *end = '\0';

    const char *name = text_trim(line + 1);
    parser->section = find_section(parser, name);
    if (!parser->section) {
        parser->section = array_push(&parser->sections);
        *parser->section = (struct ini_section){.name = xstrdup(name), .place = parser->place};
    }
}

/* Copies as much of the line as inih can take. False if that leaves out the "=". */
static bool offer_line(struct parser *parser, const char *line, char *buffer, size_t size)
{
    const size_t key_length = strcspn(line, "=:");
    size_t length = MIN(strcspn(line, ";"), size - sizeof "=\r\n");

    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    parser->bare = !line[key_length];
    parser->held_back = line + length;
    snprintf(buffer, size, "%.*s%s", (int)length, line, parser->bare ? "=" : "");
    if (parser->bare)
        return !*parser->held_back && !strpbrk(line, " \t");
    return key_length && key_length < length;
}

static bool is_past_limits(struct parser *parser)
{
    if (parser->sections.count <= SECTION_LIMIT && parser->setting_count <= SETTING_LIMIT)
        return false;
    problem_error(parser->problems, parser->place, NULL,
                  "a profile can have at most %d sections and %d keys", SECTION_LIMIT,
                  SETTING_LIMIT);
    return true;
}

static char *read_line(char *buffer, int size, void *stream)
{
    struct parser *parser = stream;

    for (char *line; !is_past_limits(parser) && (line = next_line(&parser->cursor));) {
        parser->place.line++;
        strip_comment(line);
        line = text_trim(line);
        if (*line == '[')
            open_section(parser, line);
        else if (*line && offer_line(parser, line, buffer, (size_t)size))
            return buffer;
        else if (*line)
            problem_error(parser->problems, parser->place, NULL,
                          "cannot read \"%.60s\". Write KEY = VALUE, or start a comment with ;",
                          line);
    }
    return NULL;
}

static int take_setting(void *user, const char *section, const char *key, const char *value_start)
{
    struct parser *parser = user;
    AUTO_FREE char *whole = xasprintf("%s%s", value_start, parser->held_back);
    const char *value = parser->bare ? NULL : text_unquote(text_trim(whole));

    (void)section;
    parser->setting_count++;
    if (parser->section)
        setting_add(&parser->section->settings, key, value, parser->place);
    else if (!parser->seen_header)
        problem_error(parser->problems, parser->place, key,
                      "%s stands before any section. Put a header above it, such as [record] or "
                      "[intel_pt]",
                      key);
    return 1;
}

ini_section_list ini_file_parse(char *text, const char *path, struct problems *problems)
{
    struct parser parser = {.place = IN_FILE(path), .problems = problems};

    parser.cursor = text;

    if (ini_parse_stream(read_line, &parser, take_setting, &parser) != 0)
        fail(problems, path, "this is not an INI file");
    return parser.sections;
}

void ini_section_list_free(ini_section_list *sections)
{
    array_each (section, sections) {
        free(section->name);
        setting_list_free(&section->settings);
    }
    free(sections->items);
    *sections = (ini_section_list){0};
}
