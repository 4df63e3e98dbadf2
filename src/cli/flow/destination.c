/* Refuses an output that would destroy a recording or a binary, or garble a terminal. */
#include "src/cli/flow/destination.h"

#include "pmu/base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino;
}

static bool is_recording(const struct stat *output, const char *recording)
{
    struct stat input;

    return S_ISREG(output->st_mode) &&
           (streq(recording, "-") ? fstat(STDIN_FILENO, &input) : stat(recording, &input)) == 0 &&
           is_same_file(output, &input);
}

/* A recording can be a directory, not all of whose files have a header. */
static bool is_part_of_recording(const char *path, const char *recording)
{
    AUTO_FREE char *file = realpath(path, NULL);
    AUTO_FREE char *directory = realpath(recording, NULL);
    const char *rest = file && directory ? startswith(file, directory) : NULL;

    return rest && (fnmatch("/data.[0-9]*", rest, 0) == 0 || startswith(rest, "/kcore_dir/"));
}

/* No conversion gives such a file, so its name after -o is a mistake. Returns NULL for others. */
static const char *precious_kind(const char *path)
{
    char magic[16] = "";
    const int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return NULL;

    const bool has_magic = read(fd, magic, sizeof magic - 1) > 0;
    close(fd);
    if (has_magic && startswith(magic, "PERFILE2"))
        return "a recording";
    return has_magic && startswith(magic, ELFMAG) ? "a program or a library" : NULL;
}

static bool may_replace(const char *path, const struct stat *status, const char *recording,
                        struct problems *problems)
{
    const char *kind = S_ISREG(status->st_mode) ? precious_kind(path) : NULL;

    if (is_recording(status, recording) || is_part_of_recording(path, recording))
        kind = "the recording that is to be read";
    return !kind || problem_fail(problems, path,
                                 "the output would replace %s. Name another file with -o", kind);
}

static void open_output(struct destination *destination, const char *path, const char *recording,
                        struct problems *problems)
{
    struct stat standard = {0}, status;
    const bool exists = path && stat(path, &status) == 0;

    /* As with -o /dev/stdout. A new file would drop what the shell has opened for appending. */
    fstat(STDOUT_FILENO, &standard);
    if (!path || streq(path, "-") || (exists && is_same_file(&status, &standard))) {
        if (is_recording(&standard, recording))
            problem_fail(
                problems, recording,
                "standard output is redirected to this recording. Name another file with -o");
    } else if ((!exists || may_replace(path, &status, recording, problems)) &&
               staged_file_open(&destination->file, path, problems)) {
        outbuf_init(&destination->buffer, destination->file.fd);
        destination->out = &destination->buffer;
    }
}

bool destination_open(struct destination *destination, const struct arguments *arguments,
                      bool is_binary)
{
    struct problems problems = {0};

    *destination = (struct destination){.out = &cli_stdout};
    open_output(destination, cli_option_value(arguments, "--output"),
                arguments->operands[0] ?: DEFAULT_FILE, &problems);
    if (!problems.errors && is_binary && isatty(destination->out->fd)) {
        problem_fail(
            &problems, NULL,
            "this format is binary, and cannot be written to a terminal. Name a file with -o");
        destination_close(destination, STATUS_FAILED);
    }
    return cli_finish(&problems) == STATUS_OK;
}

int destination_close(struct destination *destination, int status)
{
    struct outbuf *out = destination->out;
    struct problems problems = {0};

    if (out == &cli_stdout)
        return status;
    if (status == STATUS_OK || status == STATUS_NOT_GOOD) {
        outbuf_flush(out);
        staged_file_commit(&destination->file, out->error == EPIPE ? 0 : out->error, &problems);
    } else {
        staged_file_discard(&destination->file);
    }
    outbuf_free(out);
    return cli_finish(&problems) == STATUS_OK ? status : STATUS_FAILED;
}
