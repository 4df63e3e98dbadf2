/* What the commands share. Only this folder reads argv or decides an exit status. */
#pragma once

#include "pmu/base/problems.h"
#include "src/util/outbuf.h"

enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_NOT_GOOD = 3,
};

#define DEFAULT_FILE "perf.data"

/* A row of a command's option table, from which both its parser and its help are made. */
struct cli_option {
    const char *name;     /* "--machine" */
    char letter;          /* 0 if there is no short form */
    const char *argument; /* "FILE"; NULL if it takes none */
    const char *help;
};

/* An option as it was given. */
struct given_option {
    const char *name;
    char letter; /* if it was given in the short form */
    const char *value;
};

struct arguments {
    ARRAY_OF(struct given_option) options;
    char **operands; /* ends with NULL */
    char **argv;     /* the whole command line */
};

struct command {
    const char *name;
    const char *operands; /* for the usage line */
    const char *summary;
    const struct cli_option *options; /* ends with a row that has no name */
    bool takes_record_options;
    bool runs_a_command; /* options end at the first operand */
    int max_operands;    /* -1 for any number */
    int usage_status;
    /* Whether the word after an option's value is a further value of the option. May be NULL. */
    bool (*is_further_value)(const struct given_option *option, const char *word);
    int (*run)(const struct arguments *arguments);
};

extern const struct command list_command, check_command, record_command, summary_command,
    calls_command, report_command, convert_command, dump_command, extract_command, repair_command,
    archive_command;

extern struct outbuf cli_stdout, cli_stderr;

/* The option's last value, "" if the option takes no value, or NULL if it was not given. */
const char *cli_option_value(const struct arguments *arguments, const char *name);

/* Prints the problems to standard error, in line order, and empties the list. */
void cli_show_problems(struct problems *problems);

/* Like cli_show_problems(). Returns STATUS_FAILED if there was an error, or else STATUS_OK. */
int cli_finish(struct problems *problems);

/* Writes the first error that was shown as a JSON document, unless there is other output. */
void cli_write_json_failure(void);

/* Prints the error and a pointer to --help, and returns the command's status for bad usage. */
int cli_usage_error(const struct command *command, const char *format, ...) PRINTF_LIKE(2);
