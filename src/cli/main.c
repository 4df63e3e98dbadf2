/* The entry point: selects the command, and checks that its output was written. */
#include "pmu/base/suggest.h"
#include "pmu/base/text.h"
#include "src/cli/arguments.h"
#include "src/cli/complete/complete.h"
#include "src/os/privilege.h"
#include "src/version.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &list_command,    &check_command,  &record_command,  &summary_command,
    &calls_command,   &report_command, &convert_command, &dump_command,
    &extract_command, &repair_command, &archive_command, NULL};

static void show_overview(struct outbuf *out)
{
    outbuf_text(out, "Usage: auxcap COMMAND [OPTIONS]\n"
                     "Configure, check and record hardware trace, and explain it.\n"
                     "\nCommands:\n");
    for (size_t i = 0; commands[i]; i++)
        outbuf_line(out, "  %-9s %s", commands[i]->name, commands[i]->summary);
    outbuf_text(out, "\nSee \"auxcap COMMAND --help\" for its options, and \"man auxcap\".\n");
}

static int dispatch(int argc, char **argv)
{
    static char help_option[] = "--help";

    if (argc < 2) {
        show_overview(&cli_stderr);
        return STATUS_USAGE;
    }
    if (streq(argv[1], "--version")) {
        outbuf_line(&cli_stdout, "auxcap " AUXCAP_VERSION);
        return STATUS_OK;
    }
    if (streq(argv[1], "complete") && (argc == 3 || argc == 4))
        return complete_line(commands, argv[2], argv[argc - 1]);
    if (streq(argv[1], "help") && argc > 2) {
        argv[1] = argv[2];
        argv[2] = help_option;
    } else if (streq(argv[1], "help") || streq(argv[1], "--help") || streq(argv[1], "-h")) {
        show_overview(&cli_stdout);
        return STATUS_OK;
    }

    struct suggestion suggestion = {.typed = argv[1]};
    for (size_t i = 0; commands[i]; i++) {
        if (streq(argv[1], commands[i]->name))
            return arguments_run_command(commands[i], argc, argv);
        suggestion_offer(&suggestion, commands[i]->name);
    }
    return cli_usage_error(NULL, "there is no command \"%s\". %s", argv[1],
                           suggestion_advice(&suggestion, ""));
}

/*
 * Opens /dev/null on closed standard descriptors. Otherwise an output file could become descriptor
 * 1 or 2, and messages would corrupt it.
 */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}

int main(int argc, char **argv)
{
    privileges_lower();
    occupy_closed_streams();
    outbuf_init(&cli_stdout, STDOUT_FILENO);
    outbuf_init(&cli_stderr, STDERR_FILENO);

    int status = dispatch(argc, argv);

    /* A closed pipe is not a failure, but any other write error is. */
    if (!outbuf_flush(&cli_stdout) && cli_stdout.error != EPIPE) {
        outbuf_line(&cli_stderr, "auxcap: error: cannot write the output: %s",
                    strerror(cli_stdout.error));
        status = STATUS_FAILED;
    }
    outbuf_flush(&cli_stderr);
    return status;
}
