/* Writes JSON, with indentation and with escapes that make untrusted strings safe. */
#include "src/util/json.h"

#include "src/util/digits.h"

enum { TOKEN_LIMIT = 48 };

static void write_quoted(struct outbuf *out, const char *text)
{
    outbuf_text(out, "\"");
    while (*text) {
        uint32_t character;
        const size_t length = utf8_decode(text, &character);
        char *end = outbuf_reserve(out, TOKEN_LIMIT);

        if (!length || utf8_is_control(character)) {
            end = write_hex(write_text(end, "\\u"), length ? character : 0xfffd, 4);
        } else {
            if (character == '"' || character == '\\')
                *end++ = '\\';
            end = mempcpy(end, text, length);
        }
        outbuf_commit(out, end);
        text += length ? length : 1;
    }
    outbuf_text(out, "\"");
}

static void break_line(const struct json *json)
{
    if (json->one_line)
        return;
    outbuf_text(json->out, "\n");
    for (unsigned i = 0; i < json->depth; i++)
        outbuf_text(json->out, "  ");
}

static void begin_value(struct json *json, const char *key)
{
    if (json->has_items)
        outbuf_text(json->out, ",");
    if (json->depth)
        break_line(json);
    if (key) {
        write_quoted(json->out, key);
        outbuf_text(json->out, json->one_line ? ":" : ": ");
    }
    json->has_items = true;
}

static void open_container(struct json *json, const char *key, const char *bracket)
{
    begin_value(json, key);
    outbuf_text(json->out, bracket);
    json->depth++;
    json->has_items = false;
}

static void close_container(struct json *json, const char *bracket)
{
    json->depth--;
    if (json->has_items)
        break_line(json);
    outbuf_text(json->out, bracket);
    json->has_items = json->depth > 0;
    if (!json->depth)
        outbuf_text(json->out, "\n");
}

struct json json_document(struct outbuf *out)
{
    struct json json = {.out = out};

    json_open_object(&json, NULL);
    json_number(&json, "version", JSON_VERSION);
    return json;
}

void json_open_object(struct json *json, const char *key)
{
    open_container(json, key, "{");
}

void json_close_object(struct json *json)
{
    close_container(json, "}");
}

void json_open_array(struct json *json, const char *key)
{
    open_container(json, key, "[");
}

void json_close_array(struct json *json)
{
    close_container(json, "]");
}

void json_string(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    if (text)
        write_quoted(json->out, text);
    else
        outbuf_text(json->out, "null");
}

void json_number(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    outbuf_commit(json->out, write_decimal(outbuf_reserve(json->out, TOKEN_LIMIT), value));
}

void json_number_if(struct json *json, const char *key, bool is_known, uint64_t value)
{
    if (is_known)
        json_number(json, key, value);
    else
        json_string(json, key, NULL);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    outbuf_commit(json->out, write_signed(outbuf_reserve(json->out, TOKEN_LIMIT), value));
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    outbuf_text(json->out, value ? "true" : "false");
}

void json_hex(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);

    char *end = write_text(outbuf_reserve(json->out, TOKEN_LIMIT), "\"");
    outbuf_commit(json->out, write_text(write_0x(end, value), "\""));
}
