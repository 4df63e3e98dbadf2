/*
 * Answers `auxcap complete LINE [WHOLE]`.
 *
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
#include "src/cli/flow/convert.h"
#include "src/decode/decoder.h"

#include <ctype.h>
#include <stdio.h>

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

/*
 * Splits the line as a shell does, without expansion. The last word is being typed, and may be
 * empty.
 */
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
    const struct cli_option *option; /* the option whose value is being typed */
    size_t stem;
    const char *machine;
    const char *command_line; /* of the command to be traced, once that has begun */
    size_t operands;
    bool is_recording; /* an ID means a running task, not a task in a file */
    struct typed_target target;
};

/* Finds the option that `word` names. Sets `value` to its attached value, or to NULL. */
static const struct cli_option *option_in(const option_table *table, const char *word,
                                          const char **value)
{
    *value = NULL;
    array_each (known, table) {
        const struct cli_option *option = &known->option;
        const char *rest = startswith(word, option->name);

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

static void start_command(struct position *position, const struct word *word)
{
    position->command_line = word->start;
    position->target.command = word->text;
}

/* Handles a word that is neither an option nor an option's value. */
static void add_operand(struct position *position, const struct command *command,
                        const struct word *word, bool is_last)
{
    if (!command->runs_a_command)
        position->operands += *word->text != '-' && !is_last;
    else if (streq(word->text, "--") && !is_last)
        start_command(position, word + 1);
    else if (*word->text != '-' && (*word->text || !is_last))
        start_command(position, word);
}

static void note_value(struct position *position, const struct cli_option *option,
                       const char *value)
{
    if (streq(option->name, "--machine"))
        position->machine = value;
    else if (streq(option->name, "--binary"))
        position->target.binary = value;
    else if (streq(option->name, "--pid") || streq(option->name, "--tid") ||
             (streq(option->name, "--profile") && isdigit((unsigned char)*value)))
        position->target.ids = value;
}

static struct position locate(const struct command *command, const option_table *table,
                              const typed_words *words)
{
    const size_t last = words->count - 1;
    struct position position = {.is_recording = command->takes_record_options};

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
            note_value(&position, option, value);
        } else {
            position.target.all_tasks |= option && streq(option->name, "--all-cpus");
            add_operand(&position, command, &words->items[i], i == last);
        }
    }
    return position;
}

static struct machine *open_machine(const char *path)
{
    const char *below_home = path ? startswith(path, "~/") : NULL;
    static char expanded[4096];
    struct problems ignored = {0};

    if (below_home)
        snprintf(expanded, sizeof expanded, "%s/%s", getenv("HOME") ?: "", below_home);

    struct machine *machine = machine_open(below_home ? expanded : path, &ignored);
    problems_free(&ignored);
    return machine;
}

static void offer_profiles(struct completion *completion)
{
    string_list names = profile_names();

    array_each (name, &names) {
        AUTO_FREE char *purpose = profile_purpose(*name);

        completion_add(completion, *name, "", purpose);
    }
    string_list_free(&names);
}

static void offer_pmus(struct completion *completion, struct machine *machine)
{
    pmu_list groups[] = {machine_pmus(machine), machine_sources(machine, NULL)};

    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        array_each (pmu, &groups[i])
            completion_add(completion, (*pmu)->name, "",
                           (*pmu)->family ? (*pmu)->family->title : NULL);
        free(groups[i].items);
    }
}

/* Returns whether the placeholder stands for a running task or for one of its functions. */
static bool offer_target(struct completion *completion, const struct position *position,
                         const char *kind)
{
    const bool is_number = isdigit((unsigned char)completion->word[completion->stem]);

    if (streq(kind, "PID,...") || (streq(kind, "PROFILE") && is_number))
        complete_task(completion, false);
    else if (streq(kind, "TID,...") && position->is_recording)
        complete_task(completion, true);
    else if (streq(kind, "FUNCTION"))
        complete_function(completion, &position->target);
    else
        return false;
    return true;
}

/* Chooses candidates by the option's placeholder. Returns whether file names are valid too. */
static bool offer_values(struct completion *completion, const struct position *position)
{
    const char *kind = position->option->argument ?: "on|off";

    if (offer_target(completion, position, kind))
        return false;
    if (streq(kind, "EVENT")) {
        struct machine *machine = open_machine(position->machine);

        if (machine)
            complete_event(completion, machine);
        machine_close(machine);
    } else if (streq(kind, "PROFILE")) {
        offer_profiles(completion);
    } else if (streq(kind, "SCOPE")) {
        for (enum scope scope = SCOPE_USER; scope <= SCOPE_BOTH; scope++)
            completion_add(completion, scope_name(scope), "", NULL);
    } else if (streq(kind, "FORMAT")) {
        for (const struct convert_format *format = convert_formats; format->name; format++)
            completion_add(completion, format->name, "", format->summary);
    } else if (streq(kind, "FAMILY")) {
        for (const struct decoder *const *decoder = decoders; *decoder; decoder++) {
            if (!(*decoder)->fragments)
                completion_add(completion, (*decoder)->name, "", (*decoder)->title);
        }
    } else {
        AUTO_FREE char *choices = xstrdup(kind);

        for (char *rest = choices, *choice; (choice = strsep(&rest, "|"));) {
            if (islower((unsigned char)*choice))
                completion_add(completion, choice, "", NULL);
        }
    }
    return strstr(kind, "FILE") || streq(kind, "DIR");
}

static bool offer_operands_or_options(struct completion *completion, const struct command *command,
                                      const option_table *table, const struct position *position)
{
    const bool has_room =
        command->max_operands < 0 || (int)position->operands < command->max_operands;
    const bool takes_operand = *completion->word != '-' && has_room && !command->runs_a_command;

    if (takes_operand && strstr(command->operands, "PMU")) {
        struct machine *machine = open_machine(position->machine);

        if (machine)
            offer_pmus(completion, machine);
        machine_close(machine);
    } else if (!takes_operand) {
        array_each (known, table)
            completion_add(completion, known->option.name, "", known->option.help);
        if (command->runs_a_command)
            completion_add(completion, "--", "", "the command to trace follows");
    }
    return takes_operand && strstr(command->operands, "FILE");
}

static void answer(const char *kind, const char *word, string_list *lines)
{
    const char *previous = "";

    outbuf_text(&cli_stdout, kind);
    outbuf_text(&cli_stdout, "\t");
    outbuf_format(&cli_stdout, "%s", word);
    outbuf_text(&cli_stdout, "\n");
    array_each (line, lines) {
        char *description = *line;
        const char *candidate = strsep(&description, "\t");

        if (streq(candidate, previous))
            continue;
        previous = candidate;
        outbuf_text(&cli_stdout, candidate);
        outbuf_text(&cli_stdout, "\t");
        outbuf_line(&cli_stdout, "%s", description);
    }
}

static void complete_arguments(struct completion *completion, const struct command *command,
                               const typed_words *words, const typed_words *all_words)
{
    option_table table = arguments_options_of(command);
    struct position position = locate(command, &table, words);

    /* The command that has the functions usually comes after the cursor. */
    position.target = locate(command, &table, all_words).target;
    completion->stem = position.stem;
    if (position.command_line) {
        answer("command", position.command_line, &completion->lines);
    } else {
        const bool files = position.option
                               ? offer_values(completion, &position)
                               : offer_operands_or_options(completion, command, &table, &position);

        string_list_sort(&completion->lines);
        answer(files                    ? "files"
               : completion->is_partial ? "partial"
                                        : "words",
               completion->word, &completion->lines);
    }
    free(table.items);
}

static void free_words(typed_words *words)
{
    array_each (word, words)
        free(word->text);
    free(words->items);
}

int complete_line(const struct command *const *commands, const char *line, const char *whole)
{
    AUTO_FREE char *finished = xasprintf("%s ", whole);
    typed_words words = split(line), all_words = split(finished);
    struct completion completion = {.word = words.items[words.count - 1].text};
    const bool names_command =
        words.count == 2 || (words.count == 3 && streq(words.items[1].text, "help"));

    for (; *commands && words.count > 1; commands++) {
        if (names_command)
            completion_add(&completion, (*commands)->name, "", (*commands)->summary);
        else if (streq((*commands)->name, words.items[1].text))
            complete_arguments(&completion, *commands, &words, &all_words);
    }
    if (names_command) {
        if (*completion.word == '-') {
            completion_add(&completion, "--help", "", "list the commands");
            completion_add(&completion, "--version", "", "show the version");
        }
        answer("words", completion.word, &completion.lines);
    }
    string_list_free(&completion.lines);
    free_words(&words);
    free_words(&all_words);
    return STATUS_OK;
}
