#include "src/util/outbuf.h"

#include "pmu/base/file.h"
#include "src/decode/dump_line.h"

#include <sys/param.h>

enum { USUAL_CAPACITY = 128 * 1024, ESCAPE_ROOM = 32 };

void out_hold(struct out *out, size_t capacity, void (*pass_on)(struct out *out))
{
    *out = (struct out){-1, 0, 0, capacity, xreallocarray(NULL, capacity, 1), pass_on};
}

void out_init(struct out *out, int fd)
{
    out_hold(out, USUAL_CAPACITY, NULL);
    out->fd = fd;
}

void out_free(struct out *out)
{
    free(out->bytes);
}

static void write_out(struct out *out, const char *bytes, size_t size)
{
    if (!out->error)
        out->error = write_all(out->fd, bytes, size);
}

bool out_flush(struct out *out)
{
    if (out->pass_on)
        out->pass_on(out);
    else
        write_out(out, out->bytes, out->used);
    out->used = 0;
    return !out->error;
}

void out_write_through(struct out *out, const char *bytes, size_t size)
{
    out_flush(out);
    write_out(out, bytes, size);
}

void out_bytes(struct out *out, const char *bytes, size_t size)
{
    for (size_t part; size; bytes += part, size -= part) {
        part = MIN(size, out->capacity);
        out_commit(out, mempcpy(out_reserve(out, part), bytes, part));
    }
}

void out_text(struct out *out, const char *text)
{
    out_bytes(out, text, strlen(text));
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

bool is_control_character(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static void out_escaped(struct out *out, const char *text)
{
    while (*text) {
        uint32_t character;
        const size_t length = utf8_decode(text, &character);
        char *end = out_reserve(out, ESCAPE_ROOM);

        if (length && !is_control_character(character)) {
            out_commit(out, mempcpy(end, text, length));
            text += length;
        } else {
            out_commit(out, write_hex(write_text(end, "\\x"), (uint8_t)*text++, 2));
        }
    }
}

void out_format(struct out *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    out_escaped(out, text);
}

void out_line(struct out *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);

    /* A table's last column is often empty. */
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    out_escaped(out, text);
    out_text(out, "\n");
}

void out_hanging(struct out *out, int indent, const char *text)
{
    const size_t room = (size_t)MAX(OUT_LINE_WIDTH - indent, OUT_LINE_WIDTH / 2);

    int margin = 0;

    do {
        size_t length = strnlen(text, room + 1);

        /* After a comma if possible, so that a list breaks between its items. */
        if (length > room) {
            const char *comma = memrchr(text, ',', room);
            const char *space = memrchr(text, ' ', room);

            if (comma && comma[1] == ' ')
                space = comma + 1;
            length = space ? (size_t)(space - text) : strcspn(text, " ");
        }
        out_line(out, "%*s%.*s", margin, "", (int)length, text);
        text += length + strspn(text + length, " ");
        margin = indent;
    } while (*text);
}

void out_wrapped(struct out *out, int indent, const char *text)
{
    out_format(out, "%*s", indent, "");
    out_hanging(out, indent, text);
}
