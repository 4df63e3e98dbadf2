/* The lines of `auxcap calls`, as text or as JSON. */
#pragma once

#include "src/report/flow/source_lines.h"
#include "src/util/outbuf.h"

enum line_kind {
    LINE_CALL,
    LINE_RETURN,
    LINE_UNFINISHED, /* a call whose end the trace does not hold */
    LINE_BRANCH,
    LINE_GAP,
    LINE_PTWRITE,
};

struct call_line {
    enum line_kind kind : 8;
    uint8_t detail; /* enum call_kind, flow_kind or gap_cause */
    uint8_t flags;  /* of a branch: enum flow_flag */
    uint32_t depth;
    const struct flow_function *function; /* NULL for some gaps, and for PTWRITE */
    uint64_t from, to;
    uint64_t time;
    union {
        struct call_cost cost; /* at the end of a call */
        struct {
            struct code_site source; /* of a branch; its function is NULL if it is not known */
            uint64_t target_offset;
        };
    };
};

/* A function's name, made safe for a terminal. */
struct escaped_name {
    char *text;
    size_t size;
};

/* It starts zeroed, but for the first three fields. */
struct line_printer {
    const struct flow *flow;
    struct outbuf *out;
    bool with_lines;

    ARRAY_OF(struct escaped_name) names; /* by function index */
    uint32_t thread_number;              /* the index plus 1 of the thread of the last line */
    struct call_line held;               /* a call, which shares a line with its return if it can */
    bool is_holding;
    int32_t pid; /* of that thread */
    source_lines sources;
};

void line_printer_text(struct line_printer *printer, const struct flow_thread *thread,
                       const struct call_line *line);
void line_printer_json(struct line_printer *printer, const struct flow_thread *thread,
                       const struct call_line *line);
void line_printer_end(struct line_printer *printer);
