#include "pmu/base/suggest.h"
#include "pmu/base/text.h"
#include "src/os/privilege.h"
#include "src/cli/arguments.h"
#include "src/cli/complete/complete.h"
#include "src/version.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &list_command, &check_command,   &record_command, &summary_command,
    &dump_command, &extract_command, &repair_command, NULL};

static void show_overview(struct out *out)
{
    out_text(out, "Usage: auxcap COMMAND [OPTIONS]\n"
                  "Configure, check and record hardware trace, and look at it at once.\n"
                  "\nCommands:\n");
    for (size_t i = 0; commands[i]; i++)
        out_line(out, "  %-9s %s", commands[i]->name, commands[i]->summary);
    out_text(out, "\nSee \"auxcap COMMAND --help\" for its options, and \"man auxcap\".\n");
}

static int dispatch(int argc, char **argv)
{
    static char help_option[] = "--help";

    if (argc < 2) {
        show_overview(&standard_error);
        return STATUS_USAGE;
    }
    if (same_text(argv[1], "--version")) {
        out_line(&standard_output, "auxcap " AUXCAP_VERSION);
        return STATUS_OK;
    }
    if (same_text(argv[1], "complete") && argc == 3)
        return complete(commands, argv[2]);
    if (same_text(argv[1], "help") && argc > 2) {
        argv[1] = argv[2];
        argv[2] = help_option;
    } else if (same_text(argv[1], "help") || same_text(argv[1], "--help") ||
               same_text(argv[1], "-h")) {
        show_overview(&standard_output);
        return STATUS_OK;
    }

    struct suggestion suggestion = {.typed = argv[1]};
    for (size_t i = 0; commands[i]; i++) {
        if (same_text(argv[1], commands[i]->name))
            return run_command(commands[i], argc, argv);
        suggestion_offer(&suggestion, commands[i]->name);
    }
    return usage_error(NULL, "there is no command \"%s\". %s", argv[1],
                       suggestion_advice(&suggestion, ""));
}

/* Otherwise a file that auxcap opens could take a closed stream's number, and get its messages. */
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
    out_init(&standard_output, STDOUT_FILENO);
    out_init(&standard_error, STDERR_FILENO);

    int status = dispatch(argc, argv);

    /* A reader that has seen enough is no failure. A full disk is. */
    if (!out_flush(&standard_output) && standard_output.error != EPIPE) {
        out_line(&standard_error, "auxcap: error: cannot write the output: %s",
                 strerror(standard_output.error));
        status = STATUS_FAILED;
    }
    out_flush(&standard_error);
    return status;
}
