#include "pmu/base/file.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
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

static char *put_utf8(char *next, uint32_t code)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned following = (unsigned)((code >= 0x80) + (code >= 0x800) + (code >= 0x10000));

    *next++ = (char)(leads[following] | code >> 6 * following);
    while (following--)
        *next++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    return next;
}

/* Not by iconv: in a static build it has no UTF-16. NULL if the text is broken or holds a NUL. */
static char *from_utf16(const uint8_t *bytes, size_t size)
{
    const bool big_endian = bytes[0] == 0xfe;
    char *text = xcalloc(size + 1, 2);
    char *next = text;
    uint32_t high_surrogate = 0;
    bool valid = size % 2 == 0;

    for (size_t i = 2; valid && i < size; i += 2) {
        const uint32_t unit = (uint32_t)bytes[i + !big_endian] << 8 | bytes[i + big_endian];

        valid = unit && ((unit & 0xfc00) == 0xdc00) == (high_surrogate != 0);
        if (high_surrogate)
            next = put_utf8(next, 0x10000 + ((high_surrogate & 0x3ff) << 10 | (unit & 0x3ff)));
        else if ((unit & 0xfc00) != 0xd800)
            next = put_utf8(next, unit);
        high_surrogate = (unit & 0xfc00) == 0xd800 ? unit : 0;
    }
    if (valid && !high_surrogate)
        return text;
    free(text);
    return NULL;
}

char *read_text_file(const char *path, size_t limit, struct problems *problems)
{
    size_t size;
    AUTO_FREE char *content = read_file(path, limit, &size);

    if (content && (text_after(content, "\xff\xfe") || text_after(content, "\xfe\xff"))) {
        char *text = from_utf16((const uint8_t *)content, size);

        if (!text)
            fail(problems, path, "this file starts as UTF-16 but is damaged. Save it as UTF-8");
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
