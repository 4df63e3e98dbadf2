/*
 * Parses INI text with inih, which splits each line into its key and value. As distributions build
 * it, inih silently splits lines at 200 bytes, truncates section names at 49, joins indented lines,
 * omits empty sections, ignores quotes around ";" and reports only the first bad line. The line
 * reader in this file therefore handles comments and section headers before inih sees a line.
 */
#include "config/ini_file.h"

#include "pmu/base/invisible.h"
#include "pmu/base/text.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <sys/param.h>

/* The limits keep the linear searches for repeated names fast. */
enum {
    SECTION_LIMIT = 1000,
    SETTING_LIMIT = 5000,
};

struct parser {
    char *cursor;
    struct source_location location;
    ini_section_list sections;
    struct ini_section *section; /* NULL before the first header, and after a bad one */
    bool seen_header;
    size_t setting_count;
    struct problems *problems;

    /* The state of the line that inih is parsing. */
    bool bare;             /* the line is a key without a value */
    const char *line_tail; /* the end of the line, which inih would have cut off */
};

/* A colour code can have a semicolon of its own, and must stay whole to be recognized. */
static void strip_comment(char *line)
{
    const size_t length = text_span_unquoted(line, ";#");

    if (!memchr(line, '\033', length))
        line[length] = '\0';
}

static struct ini_section *find_section(const struct parser *parser, const char *name)
{
    array_each (section, &parser->sections) {
        if (text_same_name(section->name, name))
            return section;
    }
    return NULL;
}

static void leave_section(struct parser *parser)
{
    parser->seen_header = true;
    parser->section = NULL;
}

static void open_section(struct parser *parser, char *line)
{
    char *end = strrchr(line, ']');

    leave_section(parser);
    if (!end || end[1]) {
        problem_error(parser->problems, parser->location, NULL,
                      "\"%s\" is not a section header. Write [NAME], alone on its line", line);
        return;
    }
    *end = '\0';

    const char *name = text_trim(line + 1);
    parser->section = find_section(parser, name);
    if (!parser->section) {
        parser->section = array_push(&parser->sections);
        *parser->section =
            (struct ini_section){.name = xstrdup(name), .location = parser->location};
    }
}

/* Copies as much of the line as inih can take. Returns false if that part is not a valid key. */
static bool copy_line(struct parser *parser, const char *line, char *buffer, size_t size)
{
    const size_t key_length = strcspn(line, "=:");
    size_t length = MIN(strcspn(line, ";"), size - sizeof "=\r\n");

    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    parser->bare = !line[key_length];
    parser->line_tail = line + length;
    snprintf(buffer, size, "%.*s%s", (int)length, line, parser->bare ? "=" : "");
    if (parser->bare)
        return !*parser->line_tail && !strpbrk(line, " \t");
    return key_length && key_length < length;
}

static bool is_past_limits(struct parser *parser)
{
    if (parser->sections.count <= SECTION_LIMIT && parser->setting_count <= SETTING_LIMIT)
        return false;
    problem_error(parser->problems, parser->location, NULL,
                  "a profile can have at most %d sections and %d keys", SECTION_LIMIT,
                  SETTING_LIMIT);
    return true;
}

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static char *read_line(char *buffer, int size, void *stream)
{
    struct parser *parser = stream;

    for (char *line; !is_past_limits(parser) && (line = text_next_line(&parser->cursor));) {
        parser->location.line++;
        /* Where files were concatenated, any line can start with a byte-order mark. */
        if (startswith(line, BYTE_ORDER_MARK))
            line += strlen(BYTE_ORDER_MARK);
        strip_comment(line);
        if (!invisible_check_line(line, parser->location, parser->problems)) {
            /* The keys below a header that cannot be read belong to no section. */
            if (strchr(line, '['))
                leave_section(parser);
            continue;
        }
        line = text_trim(line);
        if (*line == '[')
            open_section(parser, line);
        else if (*line && copy_line(parser, line, buffer, (size_t)size))
            return buffer;
        else if (*line)
            problem_error(parser->problems, parser->location, NULL,
                          "cannot read \"%.60s\". Write KEY = VALUE, or start a comment with ;",
                          line);
    }
    return NULL;
}

static int handle_setting(void *user, const char *section, const char *key, const char *value_start)
{
    struct parser *parser = user;
    AUTO_FREE char *whole = xasprintf("%s%s", value_start, parser->line_tail);
    const char *value = parser->bare ? NULL : text_unquote(text_trim(whole));

    (void)section;
    parser->setting_count++;
    if (parser->section)
        setting_add(&parser->section->settings, key, value, parser->location);
    else if (!parser->seen_header)
        problem_error(
            parser->problems, parser->location, key,
            "%s comes before the first section. Put a header above the key, such as [record] or "
            "[intel_pt]",
            key);
    return 1;
}

ini_section_list ini_file_parse(char *text, const char *path, struct problems *problems)
{
    struct parser parser = {.location = IN_FILE(path), .problems = problems};

    parser.cursor = text;

    if (ini_parse_stream(read_line, &parser, handle_setting, &parser) != 0)
        problem_fail(problems, path, "this is not an INI file");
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
