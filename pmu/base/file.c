#include "pmu/base/file.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { VALUE_LIMIT = 1 << 20 };

/* sysfs, /proc and pipes do not tell their true size. */
char *read_to_end(int fd, size_t limit, size_t *size)
{
    size_t capacity = 4096;
    char *content = xreallocarray(NULL, capacity + 1, 1);
    ssize_t got;

    *size = 0;
    while ((got = TEMP_FAILURE_RETRY(read(fd, content + *size, capacity - *size))) > 0) {
        *size += (size_t)got;
        if (*size > limit) {
            errno = EFBIG;
            break;
        }
        if (*size == capacity) {
            capacity *= 2;
            content = xreallocarray(content, capacity + 1, 1);
        }
    }
    if (got != 0) {
        free(content);
        return NULL;
    }
    content[*size] = '\0';
    return content;
}

char *read_file(const char *path, size_t limit, size_t *size)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t unused;

    if (fd < 0)
        return NULL;

    char *content = read_to_end(fd, limit, size ? size : &unused);
    const int error = errno;
    close(fd);
    errno = error;
    return content;
}

char *read_value(const char *path)
{
    AUTO_FREE char *content = read_file(path, VALUE_LIMIT, NULL);

    return content ? xstrdup(text_trim(content)) : NULL;
}

/* NULL if the text is broken or holds a NUL, or if a static build finds no converter. */
static char *from_utf16(char *bytes, size_t size)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");

    if ((intptr_t)converter == -1)
        return NULL;

    size_t room = 2 * size;
    AUTO_FREE char *text = xcalloc(room + 1, 1);
    char *end = text;
    const bool converted = iconv(converter, &bytes, &size, &end, &room) != (size_t)-1;
    iconv_close(converter);
    return converted && text + strlen(text) == end ? xstrdup(text) : NULL;
}

char *read_text_file(const char *path, size_t limit, struct problems *problems)
{
    size_t size;
    AUTO_FREE char *content = read_file(path, limit, &size);

    if (content && (text_after(content, "\xff\xfe") || text_after(content, "\xfe\xff"))) {
        char *text = from_utf16(content, size);

        if (!text)
            fail(problems, path,
                 "this file starts as UTF-16 but cannot be converted. Save it as UTF-8");
        return text;
    }
    if (!content && errno == EFBIG)
        fail(problems, path, "this file is larger than %s. Is it the right one?",
             size_text(limit).text);
    else if (!content)
        fail(problems, path, "cannot read it: %s", strerror(errno));
    else if (strlen(content) != size)
        fail(problems, path, "this file holds NUL bytes. If it is text, save it as UTF-8");
    else
        return xstrdup(text_or(text_after(content, "\xef\xbb\xbf"), content));
    return NULL;
}

char *next_line(char **cursor)
{
    char *line = *cursor;

    if (!*line)
        return NULL;

    char *end = line + strcspn(line, "\r\n");
    *cursor = end + (text_after(end, "\r\n") ? 2 : *end != '\0');
    *end = '\0';
    return line;
}

string_list list_directory(const char *path)
{
    DIR *directory = opendir(path);
    string_list names = {0};

    if (!directory)
        return names;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (!same_text(entry->d_name, ".") && !same_text(entry->d_name, ".."))
            *array_push(&names) = xstrdup(entry->d_name);
    }
    closedir(directory);
    return names;
}

bool is_regular_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

int write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t wrote = write(fd, (const char *)bytes + done, size - done);

        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno == EAGAIN) /* a traced command can leave the terminal non-blocking */
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

/* The files in /proc cannot be copied inside the kernel. */
int copy_bytes(int from, int to, uint64_t size)
{
    char block[64 * 1024];
    int error = 0;

    for (ssize_t got; size && !error; size -= (size_t)got) {
        got = TEMP_FAILURE_RETRY(read(from, block, MIN(size, sizeof block)));
        if (got <= 0)
            return got ? errno : 0;
        error = write_all(to, block, (size_t)got);
    }
    return error;
}
