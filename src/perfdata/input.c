/* Reads the input with pread(2), after spooling a pipe to a temporary file. */
#include "src/perfdata/input.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *spool_directory(void)
{
    return secure_getenv("TMPDIR") ?: "/tmp";
}

static bool fail_to_spool(const struct input *input, int error, struct problems *problems)
{
    return problem_fail(
        problems, input->name,
        "cannot copy it to %s: %s. Set TMPDIR to a directory with enough free space",
        spool_directory(), strerror(error));
}

bool input_open_spool(struct input *input, const char *name, struct problems *problems)
{
    AUTO_FREE char *path = xasprintf("%s/auxcap-XXXXXX", spool_directory());

    *input = (struct input){name, mkostemp(path, O_CLOEXEC), 0, 0};
    return (input->fd >= 0 && unlink(path) == 0) || fail_to_spool(input, errno, problems);
}

bool input_append(struct input *input, const void *bytes, size_t size)
{
    if (!input->error)
        input->error = file_write_all(input->fd, bytes, size);
    input->size += input->error ? 0 : size;
    return !input->error;
}

static bool copy_all(int from, struct input *to, struct problems *problems)
{
    AUTO_FREE char *block = xreallocarray(NULL, INPUT_WINDOW, 1);
    ssize_t got;

    while ((got = TEMP_FAILURE_RETRY(read(from, block, INPUT_WINDOW))) > 0) {
        if (!input_append(to, block, (size_t)got))
            return fail_to_spool(to, to->error, problems);
    }
    return got == 0 || problem_fail(problems, to->name, "cannot read it: %s", strerror(errno));
}

/* What a trace means can depend on records that follow it, so a pipe has to be read twice. */
static bool spool(struct input *input, struct problems *problems)
{
    const int source = input->fd;
    const bool copied =
        input_open_spool(input, input->name, problems) && copy_all(source, input, problems);

    close(source);
    return copied;
}

static bool prepare(struct input *input, struct problems *problems)
{
    struct stat status;

    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return problem_fail(problems, input->name, "cannot open it: %s", strerror(errno));
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
        if (!spool(input, problems))
            return false;
    } else if (!S_ISREG(status.st_mode)) {
        return problem_fail(
            problems, input->name,
            "this is a %s. Name a regular file, or pass the recording through a pipe",
            S_ISDIR(status.st_mode) ? "directory" : "device");
    }
    input->size = (uint64_t)MAX(lseek(input->fd, 0, SEEK_END), 0);
    return true;
}

static bool open_with(struct input *input, const char *name, int fd, struct problems *problems)
{
    *input = (struct input){name, fd, 0, 0};
    if (prepare(input, problems))
        return true;
    input_close(input);
    return false;
}

bool input_open_descriptor(struct input *input, const char *name, int fd, struct problems *problems)
{
    return open_with(input, name, fcntl(fd, F_DUPFD_CLOEXEC, 0), problems);
}

bool input_open(struct input *input, const char *path, struct problems *problems)
{
    if (streq(path, "-"))
        return input_open_descriptor(input, "standard input", STDIN_FILENO, problems);
    return open_with(input, path, open(path, O_RDONLY | O_CLOEXEC), problems);
}

void input_close(struct input *input)
{
    if (input->fd >= 0)
        close(input->fd);
    input->fd = -1;
}

static bool is_inside(const struct input *input, uint64_t offset, uint64_t size)
{
    return offset <= input->size && size <= input->size - offset;
}

bool input_read(struct input *input, uint64_t offset, void *bytes, size_t size)
{
    if (!is_inside(input, offset, size))
        return false;
    for (size_t done = 0; done < size;) {
        const ssize_t got = TEMP_FAILURE_RETRY(
            pread(input->fd, (char *)bytes + done, size - done, (off_t)(offset + done)));

        if (got <= 0) {
            if (!input->error)
                input->error = got < 0 ? errno : ENODATA;
            return false;
        }
        done += (size_t)got;
    }
    return true;
}

const uint8_t *input_view(struct input *input, struct window *window, uint64_t offset, size_t size,
                          size_t wanted)
{
    if (!is_inside(input, offset, size))
        return NULL;
    if (!window->bytes)
        window->bytes = xreallocarray(NULL, INPUT_WINDOW, 1);
    if (offset < window->offset || offset + size > window->offset + window->size) {
        window->offset = offset;
        window->size = (size_t)MIN(MAX(size, wanted), input->size - offset);
        if (!input_read(input, offset, window->bytes, window->size)) {
            window->size = 0;
            return NULL;
        }
    }
    return window->bytes + (offset - window->offset);
}

const uint8_t *input_load(struct input *input, struct window *window, uint64_t offset, size_t size)
{
    window->size = 0;
    return input_view(input, window, offset, size, size);
}

void window_free(struct window *window)
{
    free(window->bytes);
    *window = (struct window){0};
}
