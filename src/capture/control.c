#include "src/capture/control.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const order_names[] = {
    [ORDER_ENABLE] = "enable", "disable", "snapshot", "stop", "ping"};

/* The two ends that --control names. `second` is NULL without an ACK. */
struct ends {
    bool are_paths;
    char *first; /* for the caller to free */
    const char *second;
};

static bool is_descriptor(const char *text)
{
    uint64_t number;

    return parse_number(text, &number) && number <= INT_MAX;
}

static bool parse_ends(const char *text, struct ends *ends)
{
    const char *paths = text_after(text, "fifo:");
    char *rest = xstrdup(text_or(paths, text_or(text_after(text, "fd:"), "")));

    ends->are_paths = paths != NULL;
    ends->first = strsep(&rest, ",");
    ends->second = rest;
    if (paths)
        return *ends->first && (!rest || (*rest && !same_text(rest, ends->first)));
    return is_descriptor(ends->first) && (!rest || is_descriptor(rest));
}

char *control_check(const char *text)
{
    struct ends ends;
    const bool valid = parse_ends(text, &ends);

    free(ends.first);
    return valid ? NULL
                 : xasprintf("control needs fifo:CTL[,ACK] with two different FIFOs, or fd:N[,M], "
                             "not \"%s\"",
                             text);
}

/* auxcap's own descriptors close on exec, so one that does not was given to it. */
static int adopt(uint64_t number, struct place place, struct problems *problems)
{
    const int fd = (int)number;

    if (fcntl(fd, F_GETFD) != 0) {
        problem_error(
            problems, place, NULL,
            "descriptor %d is not open, or is named twice. Have the shell open it, as in %d<>FIFO",
            fd, fd);
        return -1;
    }
    if (fd <= STDERR_FILENO)
        return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

/* With both ends open, opening does not wait, and a writer that leaves is no end of file. */
static int open_fifo(const char *path, struct place place, struct problems *problems)
{
    struct stat status;
    const bool is_fifo = stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    const int fd = is_fifo ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;

    if (!is_fifo)
        problem_error(problems, place, "control", "there is no FIFO %s. Make it with mkfifo", path);
    else if (fd < 0)
        problem_error(problems, place, "control",
                      "cannot open %s: %s. It must be readable and writable", path,
                      strerror(errno));
    return fd;
}

static int open_end(const struct ends *ends, const char *text, struct place place,
                    struct problems *problems)
{
    uint64_t number = 0;

    if (!text)
        return -1;
    if (ends->are_paths)
        return open_fifo(text, place, problems);
    parse_number(text, &number);
    return adopt(number, place, problems);
}

bool control_open(struct control *control, const struct record_options *options,
                  struct problems *problems)
{
    const size_t errors = problems->errors;
    struct ends ends = {0};

    *control = (struct control){.commands = -1, .replies = -1, .ready = -1};
    if (options->ready_fd.value)
        control->ready = adopt(options->ready_fd.value, options->ready_fd.place, problems);
    if (options->control.text && parse_ends(options->control.text, &ends)) {
        const bool one_socket = ends.second && same_text(ends.first, ends.second);

        control->commands = open_end(&ends, ends.first, options->control.place, problems);
        control->replies = one_socket
                               ? fcntl(control->commands, F_DUPFD_CLOEXEC, 0)
                               : open_end(&ends, ends.second, options->control.place, problems);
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

/* Like perf, it takes all that has arrived for a command even if nothing ends it. */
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

enum order control_next(struct control *control, struct problems *problems)
{
    AUTO_FREE char *line = take_line(control);
    const char *word = line ? text_trim(line) : "";

    for (enum order order = ORDER_ENABLE; order <= ORDER_PING; order++) {
        if (same_text(word, order_names[order]))
            return order;
    }
    if (*word) {
        problem_warning(problems, NOWHERE, NULL,
                        "there is no control command \"%s\". Valid values are: enable, disable, "
                        "snapshot, stop, ping",
                        word);
        control_reply(control, false);
    }
    return ORDER_NONE;
}

void control_reply(const struct control *control, bool done)
{
    const char *reply = done ? "ack\n" : "error\n";

    /* perf sends the NUL too, and its clients read that many bytes. */
    if (is_ready(control->replies, POLLOUT))
        (void)!write(control->replies, reply, strlen(reply) + 1);
}

void control_say_ready(struct control *control)
{
    if (control->ready >= 0)
        (void)!write(control->ready, "ready\n", strlen("ready\n"));
    close_end(&control->ready);
}
