/* Buffers output, escapes untrusted text, and wraps lines. */
#include "src/util/outbuf.h"

#include "pmu/base/file.h"
#include "src/util/digits.h"

#include <sys/param.h>

enum { USUAL_CAPACITY = 128 * 1024, ESCAPE_ROOM = 32 };

void outbuf_init_in_memory(struct outbuf *out, size_t capacity, void (*pass_on)(struct outbuf *out))
{
    *out = (struct outbuf){.fd = -1,
                           .capacity = capacity,
                           .bytes = xreallocarray(NULL, capacity, 1),
                           .pass_on = pass_on};
}

void outbuf_init(struct outbuf *out, int fd)
{
    outbuf_init_in_memory(out, USUAL_CAPACITY, NULL);
    out->fd = fd;
}

void outbuf_free(struct outbuf *out)
{
    free(out->bytes);
}

static void write_out(struct outbuf *out, const char *bytes, size_t size)
{
    out->has_written |= size > 0;
    if (!out->error)
        out->error = file_write_all(out->fd, bytes, size);
}

bool outbuf_flush(struct outbuf *out)
{
    if (out->pass_on)
        out->pass_on(out);
    else
        write_out(out, out->bytes, out->used);
    out->used = 0;
    return !out->error;
}

void outbuf_write_through(struct outbuf *out, const char *bytes, size_t size)
{
    outbuf_flush(out);
    write_out(out, bytes, size);
}

void outbuf_bytes(struct outbuf *out, const char *bytes, size_t size)
{
    for (size_t part; size; bytes += part, size -= part) {
        part = MIN(size, out->capacity);
        outbuf_commit(out, mempcpy(outbuf_reserve(out, part), bytes, part));
    }
}

void outbuf_text(struct outbuf *out, const char *text)
{
    outbuf_bytes(out, text, strlen(text));
}

size_t utf8_decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    const size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));

    *character = bytes[0];
    if (!length)
        return 1;
    if (length == 1 || length > 4)
        return 0;
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }

    const bool is_surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character >= smallest[length] && *character <= 0x10ffff && !is_surrogate ? length : 0;
}

bool utf8_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* Writes at most ESCAPE_ROOM bytes, and moves `text` on. */
static char *write_character(char *out, const char **text)
{
    uint32_t character;
    const size_t length = utf8_decode(*text, &character);

    if (!length || utf8_is_control(character))
        return write_hex(write_text(out, "\\x"), (uint8_t) * (*text)++, 2);
    *text += length;
    return mempcpy(out, *text - length, length);
}

static void write_escaped(struct outbuf *out, const char *text)
{
    while (*text)
        outbuf_commit(out, write_character(outbuf_reserve(out, ESCAPE_ROOM), &text));
}

char *outbuf_escape(const char *text)
{
    char *escaped = xcalloc(strlen(text) * strlen("\\xNN") + ESCAPE_ROOM, 1);
    char *end = escaped;

    while (*text)
        end = write_character(end, &text);
    *end = '\0';
    return escaped;
}

void outbuf_format(struct outbuf *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    write_escaped(out, text);
}

void outbuf_line(struct outbuf *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);

    /* A table's last column is often empty. */
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    write_escaped(out, text);
    outbuf_text(out, "\n");
}

void outbuf_hanging(struct outbuf *out, int indent, const char *text)
{
    const size_t room = (size_t)MAX(OUTBUF_LINE_WIDTH - indent, OUTBUF_LINE_WIDTH / 2);

    int margin = 0;

    do {
        size_t length = strnlen(text, room + 1);

        /* Break after a comma if possible, so that a list breaks between its items. */
        if (length > room) {
            const char *comma = memrchr(text, ',', room);
            const char *space = memrchr(text, ' ', room);

            if (comma && comma[1] == ' ')
                space = comma + 1;
            length = space ? (size_t)(space - text) : strcspn(text, " ");
        }
        outbuf_line(out, "%*s%.*s", margin, "", (int)length, text);
        text += length + strspn(text + length, " ");
        margin = indent;
    } while (*text);
}

void outbuf_wrapped(struct outbuf *out, int indent, const char *text)
{
    outbuf_format(out, "%*s", indent, "");
    outbuf_hanging(out, indent, text);
}
