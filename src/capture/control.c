/* Opens the control descriptors, reads commands and writes replies. */
#include "src/capture/control.h"

#include "config/control_spec.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const command_names[] = {
    [CONTROL_ENABLE] = "enable", "disable", "snapshot", "stop", "ping"};

/* auxcap's own descriptors have FD_CLOEXEC, so a descriptor without that flag was inherited. */
static int adopt(uint64_t number, struct source_location location, struct problems *problems)
{
    const int fd = (int)number;

    if (fcntl(fd, F_GETFD) != 0) {
        problem_error(
            problems, location, NULL,
            "descriptor %d is not open, or is named twice. Open it in the shell, as in %d<>FIFO",
            fd, fd);
        return -1;
    }
    if (fd <= STDERR_FILENO)
        return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

/* With O_RDWR, open() does not block, and a writer that closes the FIFO causes no end of file. */
static int open_fifo(const char *path, struct source_location location, struct problems *problems)
{
    struct stat status;
    const bool is_fifo = stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    const int fd = is_fifo ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;

    if (!is_fifo)
        problem_error(problems, location, "control", "there is no FIFO %s. Create it with mkfifo",
                      path);
    else if (fd < 0)
        problem_error(problems, location, "control",
                      "cannot open %s: %s. It must be readable and writable", path,
                      strerror(errno));
    return fd;
}

static int open_end(const struct control_spec *ends, const char *text,
                    struct source_location location, struct problems *problems)
{
    uint64_t number = 0;

    if (!text)
        return -1;
    if (ends->are_paths)
        return open_fifo(text, location, problems);
    number_parse(text, &number);
    return adopt(number, location, problems);
}

bool control_open(struct control *control, const struct record_options *options,
                  struct problems *problems)
{
    const size_t errors = problems->errors;
    struct control_spec ends = {0};

    *control = (struct control){.commands = -1, .replies = -1, .ready = -1};
    if (options->ready_fd.value)
        control->ready = adopt(options->ready_fd.value, options->ready_fd.location, problems);
    if (options->control.text && control_spec_parse(options->control.text, &ends)) {
        const bool one_socket = ends.second && streq(ends.first, ends.second);

        control->commands = open_end(&ends, ends.first, options->control.location, problems);
        control->replies = one_socket
                               ? fcntl(control->commands, F_DUPFD_CLOEXEC, 0)
                               : open_end(&ends, ends.second, options->control.location, problems);
    }
    free(ends.first);
    return problems->errors == errors;
}

static void close_end(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void control_close(struct control *control)
{
    close_end(&control->commands);
    close_end(&control->replies);
    close_end(&control->ready);
}

static bool is_ready(int fd, short events)
{
    return fd >= 0 && poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0) > 0;
}

/* As in perf, the bytes that have arrived form a command even if no newline follows them. */
static char *take_line(struct control *control)
{
    const size_t room = sizeof control->pending - 1 - control->pending_size;

    if (room && is_ready(control->commands, POLLIN)) {
        const ssize_t got = read(control->commands, control->pending + control->pending_size, room);

        if (got > 0)
            control->pending_size += (size_t)got;
        else if (got == 0 || errno != EAGAIN)
            close_end(&control->commands);
    }
    if (!control->pending_size)
        return NULL;
    control->pending[control->pending_size] = '\0';

    const size_t length = strcspn(control->pending, "\n");
    const size_t used = length + (length < control->pending_size);
    char *line = xstrndup(control->pending, length);

    control->pending_size -= used;
    memmove(control->pending, control->pending + used, control->pending_size);
    return line;
}

enum control_command control_next(struct control *control, struct problems *problems)
{
    AUTO_FREE char *line = take_line(control);
    const char *word = line ? text_trim(line) : "";

    for (enum control_command command = CONTROL_ENABLE; command <= CONTROL_PING; command++) {
        if (streq(word, command_names[command]))
            return command;
    }
    if (*word) {
        problem_warning(problems, NO_LOCATION, NULL,
                        "there is no control command \"%s\". Valid values are: enable, disable, "
                        "snapshot, stop, ping",
                        word);
        control_reply(control, false);
    }
    return CONTROL_NONE;
}

void control_reply(const struct control *control, bool done)
{
    const char *reply = done ? "ack\n" : "error\n";

    /* perf sends the NUL too, and its clients read that many bytes. */
    if (is_ready(control->replies, POLLOUT))
        (void)!write(control->replies, reply, strlen(reply) + 1);
}

void control_notify_ready(struct control *control)
{
    if (control->ready >= 0)
        (void)!write(control->ready, "ready\n", strlen("ready\n"));
    close_end(&control->ready);
}
