/* Writes a call tree as folded stacks. */
#include "src/report/convert/folded.h"

#include "pmu/base/text.h"
#include "src/util/bytes.h"
#include "src/util/digits.h"

/* A semicolon, as in Rust's [u8; 4], would start a new frame. The caller frees the result. */
static char *frame_name(const struct flow_function *function)
{
    AUTO_FREE char *escaped = outbuf_escape(flow_function_name(function));
    char *name = xcalloc(strlen(escaped) + 1, strlen("\\x3b"));
    char *end = name;

    for (const char *next = escaped; *next; next++)
        end = *next == ';' ? write_text(end, "\\x3b") : mempcpy(end, next, 1);
    return name;
}

static void write_line(const struct buffer *path, uint64_t weight, struct outbuf *out)
{
    enum { WEIGHT_ROOM = 48 };

    outbuf_bytes(out, (const char *)path->bytes, path->size);

    char *end = write_text(outbuf_reserve(out, WEIGHT_ROOM), " ");
    outbuf_commit(out, write_text(write_decimal(end, weight), "\n"));
}

void folded_write(const struct profile *profile, bool by_time, struct outbuf *out)
{
    string_list names = {0}; /* by function index */
    word_list lengths = {0}; /* of the path before each depth's frame */
    struct buffer path = {0};
    uint32_t depth = 0;

    for (uint32_t node = profile->first_root; node != PROFILE_NO_NODE && !out->error;
         node = profile_next_node(profile, node, true, &depth)) {
        const struct profile_counts *counts = &profile->nodes.items[node].counts;
        char **name = array_at(&names, counts->function->index);

        if (!*name)
            *name = frame_name(counts->function);
        path.size = (size_t)*array_at(&lengths, depth);
        if (depth)
            buffer_put(&path, ";", 1);
        buffer_put(&path, *name, strlen(*name));
        *array_at(&lengths, depth + 1) = path.size;
        if (profile_weight(counts->own, by_time))
            write_line(&path, profile_weight(counts->own, by_time), out);
    }
    string_list_free(&names);
    free(lengths.items);
    buffer_free(&path);
}
