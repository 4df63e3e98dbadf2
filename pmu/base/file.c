/* Reads and writes whole files, and converts text files to UTF-8. */
#include "pmu/base/file.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <iconv.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { VALUE_LIMIT = 1 << 20 };

/* The buffer grows as needed, because st_size is wrong for sysfs, /proc and pipes. */
char *file_read_to_end(int fd, size_t limit, size_t *size)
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

char *file_read(const char *path, size_t limit, size_t *size)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t unused;

    if (fd < 0)
        return NULL;

    char *content = file_read_to_end(fd, limit, size ? size : &unused);
    const int error = errno;
    close(fd);
    errno = error;
    return content;
}

char *file_read_value(const char *path)
{
    AUTO_FREE char *content = file_read(path, VALUE_LIMIT, NULL);

    return content ? xstrdup(text_trim(content)) : NULL;
}

/* Returns NULL if the text is invalid or holds a NUL, or if a static build has no iconv module. */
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

char *file_read_text(const char *path, size_t limit, struct problems *problems)
{
    size_t size;
    AUTO_FREE char *content = file_read(path, limit, &size);

    if (content && (startswith(content, "\xff\xfe") || startswith(content, "\xfe\xff"))) {
        char *text = from_utf16(content, size);

        if (!text)
            problem_fail(problems, path,
                         "this file starts as UTF-16 but cannot be converted. Save it as UTF-8");
        return text;
    }
    if (!content && errno == EFBIG)
        problem_fail(problems, path,
                     "this file is larger than the limit of %s. Check that it is the right file",
                     number_size_text(limit).text);
    else if (!content)
        problem_fail(problems, path, "cannot read this file: %s", strerror(errno));
    else if (strlen(content) != size)
        problem_fail(problems, path, "this file holds NUL bytes. If it is text, save it as UTF-8");
    else
        return xstrdup(startswith(content, "\xef\xbb\xbf") ?: content);
    return NULL;
}

string_list file_list_directory(const char *path)
{
    DIR *directory = opendir(path);
    string_list names = {0};

    if (!directory)
        return names;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            *array_push(&names) = xstrdup(entry->d_name);
    }
    closedir(directory);
    return names;
}

bool file_is_directory(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *file_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *file_find(const char *pattern)
{
    glob_t found;
    char *path = glob(pattern, 0, NULL, &found) == 0 ? xstrdup(found.gl_pathv[0]) : NULL;

    globfree(&found);
    return path;
}

int file_ioctl(int fd, unsigned long request, void *argument)
{
    return (int)syscall(SYS_ioctl, fd, request, argument);
}

bool file_is_regular(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool leads_to(const char *path, const struct stat *file)
{
    struct stat status;

    return stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

bool file_is_same(const char *left, const char *right)
{
    struct stat status;

    return stat(right, &status) == 0 && leads_to(left, &status);
}

bool file_is_open_as(const char *path, int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && leads_to(path, &status);
}

int file_write_all(int fd, const void *bytes, size_t size)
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

/* This uses read() and write(), because copy_file_range() does not work on files in /proc. */
int file_copy(int from, int to, uint64_t size)
{
    char block[64 * 1024];
    int error = 0;

    for (ssize_t got; size && !error; size -= (size_t)got) {
        got = TEMP_FAILURE_RETRY(read(from, block, (size_t)MIN(size, sizeof block)));
        if (got <= 0)
            return got ? errno : 0;
        error = file_write_all(to, block, (size_t)got);
    }
    return error;
}
