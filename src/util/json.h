/* A streaming JSON writer. `key` is NULL for the top value and for the items of an array. */
#pragma once

#include "src/util/outbuf.h"

enum { JSON_VERSION = 1 };

struct json {
    struct outbuf *out;
    bool one_line;
    unsigned depth;
    bool has_items; /* the innermost container is not empty */
};

/* Opens a document's top object, and writes its "version" key. */
struct json json_document(struct outbuf *out);

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

/* NULL gives null. Invalid UTF-8 becomes U+FFFD. */
void json_string(struct json *json, const char *key, const char *text);
void json_number(struct json *json, const char *key, uint64_t value);
/* Writes null unless the value is known. */
void json_number_if(struct json *json, const char *key, bool is_known, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
void json_bool(struct json *json, const char *key, bool value);

/* Writes a string, because many parsers cannot hold 64 bits in a number. */
void json_hex(struct json *json, const char *key, uint64_t value);
