/*
 * The answer's first line is "KIND<tab>WORD", and each further one "CANDIDATE<tab>DESCRIPTION". A
 * candidate replaces all of WORD. KIND is "words", "partial" if no space is to follow, "files" if
 * the shell is to add file names, or "command" if WORD is the line of the command that is to be
 * traced.
 */
#include "src/cli/complete/complete.h"

#include "config/options.h"
#include "config/profile_path.h"
#include "pmu/base/text.h"
#include "pmu/family.h"
#include "src/cli/arguments.h"
#include "src/decode/decoder.h"

#include <ctype.h>
#include <stdio.h>

/* Names come from files. With these alone, no shell can take a candidate for code. */
#define HARMLESS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@"

void offer(struct completion *completion, const char *text, const char *ending,
           const char *description)
{
    const char *typed = completion->word + completion->stem;
    AUTO_FREE char *candidate =
        xasprintf("%.*s%s%s", (int)completion->stem, completion->word, text, ending);

    if (strncasecmp(candidate + completion->stem, typed, strlen(typed)) == 0 &&
        !candidate[strspn(candidate, HARMLESS)])
        *array_push(&completion->lines) = xasprintf("%s\t%s", candidate, text_or(description, ""));
}

struct word {
    char *text; /* without its quotes */
    const char *start;
};

typedef ARRAY_OF(struct word) typed_words;

static const char *read_word(const char *line, char *text)
{
    for (char quote = '\0'; *line && (quote || !isspace((unsigned char)*line)); line++) {
        if (*line == quote)
            quote = '\0';
        else if (!quote && strchr("\"'", *line))
            quote = *line;
        else
            *text++ = *(line += *line == '\\' && quote != '\'' && line[1]);
    }
    return line;
}

/* As a shell would, but nothing is expanded. The last word is the one being typed, and may be
 * empty. */
static typed_words split(const char *line)
{
    typed_words words = {0};

    do {
        line += strspn(line, " \t\n");

        struct word *word = array_push(&words);
        *word = (struct word){xcalloc(strlen(line) + 1, 1), line};
        line = read_word(line, word->text);
    } while (*line);
    return words;
}

/* Where the cursor is, among a command's arguments. */
struct position {
    const struct cli_option *option; /* whose value is being typed */
    size_t stem;
    const char *machine;
    const char *command_line; /* of the command to be traced, once that has begun */
    size_t operands;
};

/* Also sets `value` to where one that is attached starts. */
static const struct cli_option *option_in(const option_table *table, const char *word,
                                          const char **value)
{
    *value = NULL;
    array_each (known, table) {
        const struct cli_option *option = &known->option;
        const char *rest = text_after(word, option->name);

        if (rest && (!*rest || *rest == '=')) {
            *value = *rest ? rest + 1 : NULL;
            return option;
        }
        if (option->letter && word[0] == '-' && word[1] == option->letter) {
            *value = word[2] && option->argument ? word + 2 : NULL;
            return option;
        }
    }
    return NULL;
}

/* A word that is neither an option nor an option's value. */
static void note_operand(struct position *position, const struct command *command,
                         const struct word *word, bool is_last)
{
    if (!command->runs_a_command)
        position->operands += *word->text != '-' && !is_last;
    else if (same_text(word->text, "--") && !is_last)
        position->command_line = word[1].start;
    else if (*word->text != '-' && (*word->text || !is_last))
        position->command_line = word->start;
}

static struct position locate(const struct command *command, const option_table *table,
                              const typed_words *words)
{
    const size_t last = words->count - 1;
    struct position position = {0};

    for (size_t i = 2; i <= last && !position.command_line; i++) {
        const char *text = words->items[i].text;
        const char *value;
        const struct cli_option *option = option_in(table, text, &value);

        if (option && i == last && value) {
            position.option = option;
            position.stem = (size_t)(value - text);
        } else if (option && option->argument && i < last) {
            value = value ? value : words->items[++i].text;
            position.option = i == last ? option : NULL;
            position.machine = same_text(option->name, "--machine") ? value : position.machine;
        } else {
            note_operand(&position, command, &words->items[i], i == last);
        }
    }
    return position;
}

static struct machine *open_machine(const char *path)
{
    const char *below_home = path ? text_after(path, "~/") : NULL;
    static char expanded[4096];
    struct problems ignored = {0};

    if (below_home)
        snprintf(expanded, sizeof expanded, "%s/%s", text_or(getenv("HOME"), ""), below_home);

    struct machine *machine = machine_open(below_home ? expanded : path, &ignored);
    problems_free(&ignored);
    return machine;
}

static void offer_profiles(struct completion *completion)
{
    string_list names = profile_names();
    struct problems ignored = {0};

    array_each (name, &names) {
        AUTO_FREE char *path = profile_locate(*name, &ignored);
        AUTO_FREE char *purpose = profile_purpose(path);

        offer(completion, *name, "", purpose);
    }
    string_list_free(&names);
    problems_free(&ignored);
}

static void offer_pmus(struct completion *completion, struct machine *machine)
{
    pmu_list groups[] = {machine_pmus(machine), machine_sources(machine, NULL)};

    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        array_each (pmu, &groups[i])
            offer(completion, (*pmu)->name, "", (*pmu)->family ? (*pmu)->family->title : NULL);
        free(groups[i].items);
    }
}

/* Goes by the option's placeholder. Returns whether file names fit too. */
static bool offer_values(struct completion *completion, const struct position *position)
{
    const char *kind = text_or(position->option->argument, "on|off");

    if (same_text(kind, "EVENT")) {
        struct machine *machine = open_machine(position->machine);

        if (machine)
            complete_event(completion, machine);
        machine_close(machine);
    } else if (same_text(kind, "PROFILE")) {
        offer_profiles(completion);
    } else if (same_text(kind, "SCOPE")) {
        for (enum scope scope = SCOPE_USER; scope <= SCOPE_BOTH; scope++)
            offer(completion, scope_name(scope), "", NULL);
    } else if (same_text(kind, "FAMILY")) {
        for (const struct decoder *const *decoder = decoders; *decoder; decoder++) {
            if (!(*decoder)->fragments)
                offer(completion, (*decoder)->name, "", (*decoder)->title);
        }
    } else {
        AUTO_FREE char *choices = xstrdup(kind);

        for (char *rest = choices, *choice; (choice = strsep(&rest, "|"));) {
            if (islower((unsigned char)*choice))
                offer(completion, choice, "", NULL);
        }
    }
    return strstr(kind, "FILE") || same_text(kind, "DIR");
}

static bool offer_operands_or_options(struct completion *completion, const struct command *command,
                                      const option_table *table, const struct position *position)
{
    const bool takes_operand =
        *completion->word != '-' && (int)position->operands < command->max_operands;

    if (takes_operand && strstr(command->operands, "PMU")) {
        struct machine *machine = open_machine(position->machine);

        if (machine)
            offer_pmus(completion, machine);
        machine_close(machine);
    } else if (!takes_operand) {
        array_each (known, table)
            offer(completion, known->option.name, "", known->option.help);
        if (command->runs_a_command)
            offer(completion, "--", "", "the command to trace follows");
    }
    return takes_operand && strstr(command->operands, "FILE");
}

static void answer(const char *kind, const char *word, string_list *lines)
{
    const char *previous = "";

    out_text(&standard_output, kind);
    out_text(&standard_output, "\t");
    out_format(&standard_output, "%s", word);
    out_text(&standard_output, "\n");
    array_each (line, lines) {
        char *description = *line;
        const char *candidate = strsep(&description, "\t");

        if (same_text(candidate, previous))
            continue;
        previous = candidate;
        out_text(&standard_output, candidate);
        out_text(&standard_output, "\t");
        out_line(&standard_output, "%s", description);
    }
}

static void complete_arguments(struct completion *completion, const struct command *command,
                               const typed_words *words)
{
    option_table table = options_of(command);
    const struct position position = locate(command, &table, words);

    completion->stem = position.stem;
    if (position.command_line) {
        answer("command", position.command_line, &completion->lines);
    } else {
        const bool files = position.option
                               ? offer_values(completion, &position)
                               : offer_operands_or_options(completion, command, &table, &position);

        string_list_sort(&completion->lines);
        answer(files                 ? "files"
               : completion->goes_on ? "partial"
                                     : "words",
               completion->word, &completion->lines);
    }
    free(table.items);
}

int complete(const struct command *const *commands, const char *line)
{
    typed_words words = split(line);
    struct completion completion = {.word = words.items[words.count - 1].text};
    const bool names_command =
        words.count == 2 || (words.count == 3 && same_text(words.items[1].text, "help"));

    for (; *commands && words.count > 1; commands++) {
        if (names_command)
            offer(&completion, (*commands)->name, "", (*commands)->summary);
        else if (same_text((*commands)->name, words.items[1].text))
            complete_arguments(&completion, *commands, &words);
    }
    if (names_command) {
        if (*completion.word == '-') {
            offer(&completion, "--help", "", "list the commands");
            offer(&completion, "--version", "", "show the version");
        }
        answer("words", completion.word, &completion.lines);
    }
    string_list_free(&completion.lines);
    array_each (word, &words)
        free(word->text);
    free(words.items);
    return STATUS_OK;
}
