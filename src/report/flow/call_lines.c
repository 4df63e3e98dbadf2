/* Writes the lines of a call trace. A trace has millions of calls, so the text avoids printf(). */
#include "src/report/flow/call_lines.h"

#include "src/util/digits.h"
#include "src/util/json.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    COST_WIDTH = 14,
    INDENT_LIMIT = 64, /* levels; a deeper line gives its depth as a number */
    MARGIN_ROOM = 256, /* for the cost, the indentation and the punctuation of a line */
    SHORT_NAME = 1024,
};

static const char *branch_name(const struct call_line *line)
{
    static const char *const names[] = {
        [FLOW_LOCAL_JUMP] = "jump",     [FLOW_JUMP] = "jump",       [FLOW_CALL] = "call",
        [FLOW_RETURN] = "return",       [FLOW_SYSCALL] = "syscall", [FLOW_FAR_RETURN] = "sysret",
        [FLOW_INTERRUPT] = "interrupt", [FLOW_ABORT] = "abort",     [FLOW_START] = "start",
    };

    return line->flags & FLOW_CONDITIONAL ? "conditional" : names[line->detail];
}

static inline char *write_name(struct line_printer *printer, char *end,
                               const struct flow_function *function)
{
    struct escaped_name *name = array_at(&printer->names, function->index);

    if (!name->text) {
        name->text = outbuf_escape(flow_function_name(function));
        name->size = strlen(name->text);
    }
    if (name->size <= SHORT_NAME)
        return mempcpy(end, name->text, name->size);
    outbuf_commit(printer->out, end);
    outbuf_bytes(printer->out, name->text, name->size);
    return outbuf_reserve(printer->out, MARGIN_ROOM + SHORT_NAME);
}

/* Microseconds with three decimals, or instructions. The column is already filled with spaces. */
static inline char *write_cost(char *column, struct call_cost cost, bool has_time)
{
    enum { PADDED_WIDTH = 8, PADDED_LIMIT = 100000000, FRACTION_WIDTH = 4 };
    const uint64_t whole = has_time ? cost.time / 1000 : cost.instructions;
    const int width = has_time ? COST_WIDTH - FRACTION_WIDTH : COST_WIDTH;
    char *point = column + width;

    if (whole < PADDED_LIMIT)
        write_padded_decimal(point - PADDED_WIDTH, whole);
    else
        point = column + sprintf(column, "%*" PRIu64, width, whole);
    if (!has_time)
        return point;
    write_decimal(point, 1000 + cost.time % 1000);
    *point = '.';
    return point + FRACTION_WIDTH;
}

static inline char *begin_line(struct line_printer *printer, uint32_t depth,
                               const struct call_cost *cost)
{
    char *line = outbuf_reserve(printer->out, MARGIN_ROOM + SHORT_NAME);

    /* Copies of a fixed size are quicker than exact copies. */
    memset(line, ' ', COST_WIDTH);
    line = cost ? write_cost(line, *cost, printer->flow->has_real_time) : line + COST_WIDTH;
    memset(line, ' ', 2 + 2 * INDENT_LIMIT);
    line += 2 + 2 * (size_t)MIN(depth, INDENT_LIMIT);
    if (depth > INDENT_LIMIT)
        line = write_text(write_decimal(write_text(line, "("), depth), ") ");
    return line;
}

static char *write_source(struct line_printer *printer, char *end, const struct call_line *line)
{
    outbuf_commit(printer->out, end);
    outbuf_text(printer->out, source_lines_get(&printer->sources, printer->flow, printer->pid,
                                               line->time, line->from)
                                  ->text);
    return outbuf_reserve(printer->out, MARGIN_ROOM + SHORT_NAME);
}

/* `cost` is NULL if other lines come before the return. */
static inline void write_call(struct line_printer *printer, const struct call_line *line,
                              const struct call_cost *cost)
{
    static const char *const remarks[] = {[CALL_TAIL] = " [tail call]",
                                          [CALL_SIGNAL] = " [signal]",
                                          [CALL_INTERRUPT] = " [interrupt]",
                                          [CALL_SYSCALL] = " [system call]",
                                          [CALL_UNSEEN] = " [already running]"};
    char *end = write_name(printer, begin_line(printer, line->depth, cost), line->function);

    if (line->detail != CALL_PLAIN)
        end = write_text(end, remarks[line->detail]);
    if (printer->with_lines && line->from)
        end = write_source(printer, end, line);
    outbuf_commit(printer->out, cost ? write_text(end, "\n") : write_text(end, " {\n"));
}

static inline void release_held_line(struct line_printer *printer)
{
    if (printer->is_holding)
        write_call(printer, &printer->held, NULL);
    printer->is_holding = false;
}

static char *write_place(struct line_printer *printer, char *end, uint64_t address,
                         struct code_site site)
{
    const struct flow_function *function = site.function;

    end = write_0x(end, address);
    if (!function)
        return end;
    end = write_name(printer, write_text(end, " "), function);
    if (function->symbol && site.offset > function->entry)
        end = write_0x(write_text(end, "+"), site.offset - function->entry);
    else if (function->symbol && site.offset < function->entry)
        end = write_0x(write_text(end, "-"), function->entry - site.offset);
    return end;
}

static void write_branch(struct line_printer *printer, const struct call_line *line)
{
    enum { KIND_WIDTH = 14 };
    char *start = outbuf_reserve(printer->out, MARGIN_ROOM + 2 * SHORT_NAME);

    write_spaces(start, KIND_WIDTH);
    write_text(start + 2, branch_name(line));

    char *end = start + KIND_WIDTH;
    if (line->detail != FLOW_START) {
        end = write_place(printer, end, line->from, line->source);
        end = write_text(printer->with_lines ? write_source(printer, end, line) : end, " => ");
    }
    end = write_place(printer, end, line->to,
                      (struct code_site){line->function, line->target_offset});
    outbuf_commit(printer->out, write_text(end, "\n"));
}

static void write_mark(struct line_printer *printer, const struct call_line *line)
{
    const char *file = line->function ? flow_function_file(line->function) : NULL;

    outbuf_commit(printer->out, begin_line(printer, line->depth, NULL));
    if (line->kind == LINE_PTWRITE) {
        outbuf_line(printer->out, "ptwrite 0x%" PRIx64, line->to);
        return;
    }
    outbuf_text(printer->out, "--- gap");
    if (line->from)
        outbuf_format(printer->out, " at 0x%" PRIx64, line->from);
    outbuf_line(printer->out, "%s%s: %s ---", file ? " in " : "", file ?: "",
                gap_cause_text(line->detail));
}

static void write_thread(struct line_printer *printer, const struct flow_thread *thread,
                         const struct call_line *line)
{
    release_held_line(printer);
    if (printer->thread_number)
        outbuf_text(printer->out, "\n");
    printer->thread_number = thread->index + 1;
    printer->pid = thread->pid;
    if (thread->tid < 0)
        outbuf_text(printer->out, "An unknown thread");
    else
        outbuf_format(printer->out, "Thread %" PRId32 " (%s)", thread->tid,
                      flow_thread_name(printer->flow, thread));
    if (thread->pid >= 0 && thread->pid != thread->tid)
        outbuf_format(printer->out, " of process %" PRId32, thread->pid);
    if (line->time)
        outbuf_format(printer->out, ", from %" PRIu64 ".%09" PRIu64, line->time / 1000000000,
                      line->time % 1000000000);
    outbuf_text(printer->out, "\n");
    if (!printer->flow->source.all_branches)
        outbuf_line(printer->out, "%*s  Function", COST_WIDTH,
                    printer->flow->has_real_time ? "Microseconds" : "Instructions");
}

void line_printer_text(struct line_printer *printer, const struct flow_thread *thread,
                       const struct call_line *line)
{
    if (printer->thread_number != thread->index + 1)
        write_thread(printer, thread, line);
    if (line->kind == LINE_RETURN && printer->is_holding) {
        write_call(printer, &printer->held, &line->cost);
        printer->is_holding = false;
        return;
    }
    release_held_line(printer);
    if (line->kind == LINE_CALL) {
        printer->held = *line;
        printer->is_holding = true;
    } else if (line->kind == LINE_RETURN) {
        outbuf_commit(printer->out,
                      write_text(begin_line(printer, line->depth, &line->cost), "}\n"));
    } else if (line->kind == LINE_UNFINISHED) {
        char *end = write_text(begin_line(printer, line->depth, &line->cost), "} ");

        outbuf_commit(printer->out,
                      write_text(write_name(printer, end, line->function), " [still running]\n"));
    } else if (line->kind == LINE_BRANCH) {
        write_branch(printer, line);
    } else {
        write_mark(printer, line);
    }
}

static void write_address(struct json *json, const char *key, uint64_t address)
{
    if (address)
        json_hex(json, key, address);
    else
        json_string(json, key, NULL);
}

static void write_details(const struct line_printer *printer, const struct call_line *line,
                          struct json *json)
{
    if (line->kind == LINE_CALL && line->detail != CALL_UNSEEN) {
        json_string(json, "how", call_kind_name(line->detail));
    } else if (line->kind == LINE_RETURN || line->kind == LINE_UNFINISHED) {
        json_number(json, "instructions", line->cost.instructions);
        if (printer->flow->has_real_time)
            json_number(json, "duration", line->cost.time);
    } else if (line->kind == LINE_BRANCH) {
        json_string(json, "from_symbol",
                    line->source.function ? flow_function_name(line->source.function) : NULL);
    } else if (line->kind == LINE_GAP) {
        json_string(json, "cause", gap_cause_name(line->detail));
    } else if (line->kind == LINE_PTWRITE) {
        json_hex(json, "value", line->to);
    }
}

static const char *kind_name(const struct call_line *line)
{
    static const char *const names[] = {[LINE_CALL] = "call",
                                        [LINE_RETURN] = "return",
                                        [LINE_UNFINISHED] = "unfinished",
                                        [LINE_GAP] = "gap",
                                        [LINE_PTWRITE] = "ptwrite"};

    if (line->kind == LINE_CALL && line->detail == CALL_UNSEEN)
        return "running";
    return line->kind == LINE_BRANCH ? branch_name(line) : names[line->kind];
}

void line_printer_json(struct line_printer *printer, const struct flow_thread *thread,
                       const struct call_line *line)
{
    struct json json = {.out = printer->out, .one_line = true};

    json_open_object(&json, NULL);
    json_string(&json, "kind", kind_name(line));
    json_signed(&json, "pid", thread->pid);
    json_signed(&json, "tid", thread->tid);
    json_number(&json, "depth", line->depth);
    json_string(&json, "symbol", line->function ? flow_function_name(line->function) : NULL);
    json_string(&json, "file", line->function ? flow_function_file(line->function) : NULL);
    write_address(&json, "from", line->from);
    write_address(&json, "to", line->kind == LINE_PTWRITE ? 0 : line->to);
    if (line->time)
        json_number(&json, "time", line->time);
    else
        json_string(&json, "time", NULL);
    write_details(printer, line, &json);
    if (printer->with_lines) {
        const struct source_line *source =
            source_lines_get(&printer->sources, printer->flow, thread->pid, line->time, line->from);

        json_string(&json, "source", source->path);
        json_number_if(&json, "line", source->path, source->line);
    }
    json_close_object(&json);
}

void line_printer_end(struct line_printer *printer)
{
    release_held_line(printer);
    array_each (name, &printer->names)
        free(name->text);
    free(printer->names.items);
    source_lines_free(&printer->sources);
}
