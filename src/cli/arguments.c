/* Parses a command's options and prints its help, both from the option table. */
#include "src/cli/arguments.h"

#include "config/options.h"
#include "pmu/base/suggest.h"
#include "pmu/base/text.h"
#include "src/cli/perf_options.h"

#include <getopt.h>

enum { FIRST_LONG_CODE = 256 };

option_table arguments_options_of(const struct command *command)
{
    option_table table = {0};

    for (const struct cli_option *option = command->options; option->name; option++)
        array_push(&table)->option = *option;
    for (const struct record_option *option = record_option_table;
         command->takes_record_options && option->key; option++)
        *array_push(&table) =
            (struct known_option){{option->flag, option->letter, option->argument, option->help},
                                  !option->argument,
                                  record_option_takes_suffix(option)};
    array_push(&table)->option = (struct cli_option){"--help", 'h', NULL, "show this help"};
    return table;
}

static void show_help(const struct command *command, const option_table *table)
{
    struct outbuf *out = &cli_stdout;

    outbuf_line(out, "Usage: auxcap %s [OPTIONS] %s", command->name, command->operands);
    outbuf_line(out, "%s.", command->summary);
    outbuf_text(out, "\nOptions:\n");
    array_each (known, table) {
        const struct cli_option *option = &known->option;
        AUTO_FREE char *letter = option->letter ? xasprintf("-%c,", option->letter) : xstrdup("");
        AUTO_FREE char *form = xasprintf("%s %s", option->name, option->argument ?: "");

        outbuf_line(out, "  %-3s %-25s %s", letter, form, option->help);
    }
}

struct getopt_tables {
    char *letters;
    struct option *names;
};

static struct getopt_tables make_getopt_tables(const struct command *command,
                                               const option_table *table)
{
    struct getopt_tables tables = {xstrdup(command->runs_a_command ? "+:" : ":"),
                                   xcalloc(table->count + 1, sizeof *tables.names)};

    for (size_t i = 0; i < table->count; i++) {
        const struct known_option *known = &table->items[i];
        const int switch_or_none = known->is_switch ? optional_argument : no_argument;

        tables.names[i] =
            (struct option){known->option.name + strlen("--"),
                            known->option.argument ? required_argument : switch_or_none, NULL,
                            FIRST_LONG_CODE + (int)i};
        if (known->option.letter)
            text_append(&tables.letters, "%c%s", known->option.letter,
                        known->option.argument ? ":"
                        : known->takes_suffix  ? "::"
                                               : "");
    }
    return tables;
}

static const struct cli_option *find_option(const option_table *table, int code)
{
    array_each (known, table) {
        if (code == FIRST_LONG_CODE + (known - table->items) ||
            (code && code == known->option.letter))
            return &known->option;
    }
    return NULL;
}

static int report_bad_option(const struct command *command, const option_table *table,
                             const char *word)
{
    const struct cli_option *option = find_option(table, optopt);
    AUTO_FREE char *typed = optopt ? xasprintf("-%c", optopt) : xstrndup(word, strcspn(word, "="));
    struct suggestion suggestion = {.typed = typed};

    if (option && option->argument)
        return cli_usage_error(command, "%s needs a value: %s", option->name, option->argument);
    if (option)
        return cli_usage_error(command, "%s takes no value", option->name);
    if (command->takes_record_options && perf_option_alternative(typed))
        return cli_usage_error(command,
                               "%s is an option of perf record that auxcap does not have. %s",
                               typed, perf_option_alternative(typed));
    array_each (known, table)
        suggestion_offer(&suggestion, known->option.name);
    return cli_usage_error(command, "%s has no option %s. %s", command->name, typed,
                           suggestion_advice(&suggestion, ""));
}

/* Adds the option once for its own value, and once for each further value that follows. */
static void add_option(const struct command *command, struct given_option given, char **argv,
                       struct arguments *arguments)
{
    *array_push(&arguments->options) = given;
    while (command->is_further_value && argv[optind] &&
           command->is_further_value(&given, argv[optind])) {
        given.value = argv[optind++];
        *array_push(&arguments->options) = given;
    }
}

/* Returns STATUS_OK, or the status for bad usage. */
static int parse(const struct command *command, const option_table *table, int argc, char **argv,
                 struct arguments *arguments)
{
    const struct getopt_tables tables = make_getopt_tables(command, table);
    int status = STATUS_OK;

    /* It goes on after an error, because a later --json decides the form of the error. */
    for (int code; (code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1;) {
        const struct cli_option *option = find_option(table, code);

        if (option)
            add_option(command,
                       (struct given_option){option->name,
                                             (char)(code < FIRST_LONG_CODE ? code : 0), optarg},
                       argv, arguments);
        else if (!status)
            status = report_bad_option(command, table, argv[optind - 1]);
    }
    arguments->operands = argv + optind;
    if (!status && command->max_operands >= 0 && argc - optind > command->max_operands)
        status = cli_usage_error(command, "%s does not expect \"%s\"", command->name,
                                 arguments->operands[command->max_operands]);
    free(tables.letters);
    free(tables.names);
    return status;
}

int arguments_run_command(const struct command *command, int argc, char **argv)
{
    option_table table = arguments_options_of(command);
    struct arguments arguments = {.argv = argv};
    int status = parse(command, &table, argc - 1, argv + 1, &arguments);

    if (!status && cli_option_value(&arguments, "--help"))
        show_help(command, &table);
    else if (!status)
        status = command->run(&arguments);
    if (status && cli_option_value(&arguments, "--json"))
        cli_write_json_failure();
    free(arguments.options.items);
    free(table.items);
    return status;
}
