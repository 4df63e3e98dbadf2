/* The sink that turns calls and branches into lines, and keeps the last lines for --last. */
#include "src/report/flow/call_trace.h"

#include "src/report/flow/call_lines.h"

struct call_trace {
    const struct call_trace_options *options;
    struct line_printer printer;
};

/* A flow_thread's `data`. */
struct thread_lines {
    ARRAY_OF(struct call_line) kept;
    uint64_t counted; /* the kept lines that count toward --last */

    /* The target of the last branch, from which the next branch's place follows. */
    const struct code_site *site;
    uint64_t site_address;
};

static struct thread_lines *lines_of(struct flow_thread *thread)
{
    if (!thread->data)
        thread->data = xcalloc(1, sizeof(struct thread_lines));
    return thread->data;
}

static inline void print(struct call_trace *trace, const struct flow_thread *thread,
                         const struct call_line *line)
{
    if (trace->options->json)
        line_printer_json(&trace->printer, thread, line);
    else
        line_printer_text(&trace->printer, thread, line);
}

/* Marks count too, so that they cannot fill the memory. */
static bool is_counted(const struct call_line *line)
{
    return line->kind != LINE_RETURN && line->kind != LINE_UNFINISHED;
}

static void drop_old_lines(struct thread_lines *lines, uint64_t last)
{
    size_t first = 0;

    for (; first < lines->kept.count &&
           (lines->counted > last || (first && !is_counted(&lines->kept.items[first])));
         first++)
        lines->counted -= is_counted(&lines->kept.items[first]);
    lines->kept.count -= first;
    if (first)
        memmove(lines->kept.items, lines->kept.items + first,
                lines->kept.count * sizeof *lines->kept.items);
}

static inline void add_line(struct call_trace *trace, struct flow_thread *thread,
                            const struct call_line *line)
{
    enum { SLACK = 64 };

    if (!trace->options->last) {
        print(trace, thread, line);
        return;
    }

    struct thread_lines *lines = lines_of(thread);
    *array_push(&lines->kept) = *line;
    lines->counted += is_counted(line);
    if (lines->counted > trace->options->last + trace->options->last / 2 + SLACK)
        drop_old_lines(lines, trace->options->last);
}

static void enter(void *context, struct flow_thread *thread, struct call *call,
                  const struct call *caller)
{
    (void)caller;
    add_line(context, thread,
             &(struct call_line){.kind = LINE_CALL,
                                 .detail = call->kind,
                                 .depth = call->depth,
                                 .function = call->function,
                                 .from = call->from,
                                 .to = call->to,
                                 .time = thread->time});
}

static void leave(void *context, struct flow_thread *thread, const struct call *call,
                  const struct flow_event *cause)
{
    add_line(context, thread,
             &(struct call_line){.kind = cause ? LINE_RETURN : LINE_UNFINISHED,
                                 .depth = call->depth,
                                 .function = call->function,
                                 .from = cause ? cause->from : 0,
                                 .to = cause ? cause->to : 0,
                                 .time = thread->time,
                                 .cost = call_total(call)});
}

static void mark(void *context, struct flow_thread *thread, const struct flow_event *event)
{
    add_line(context, thread,
             &(struct call_line){.kind = event->kind == FLOW_GAP ? LINE_GAP : LINE_PTWRITE,
                                 .detail = event->cause,
                                 .depth = thread->depth,
                                 .function = event->target ? event->target->function : NULL,
                                 .from = event->from,
                                 .to = event->to,
                                 .time = event->time});
}

static void add_branch(struct call_trace *trace, struct flow_thread *thread,
                       const struct flow_event *event)
{
    const struct thread_lines *lines = lines_of(thread);
    struct call_line line = {.kind = LINE_BRANCH,
                             .detail = event->kind,
                             .flags = event->flags,
                             .depth = thread->depth - (thread->depth > 0),
                             .function = event->target->function,
                             .from = event->from,
                             .to = event->to,
                             .time = event->time};

    line.source = (struct code_site){0};
    if (lines->site && event->kind != FLOW_START)
        line.source = (struct code_site){lines->site->function,
                                         lines->site->offset + event->from - lines->site_address};
    line.target_offset = event->target->offset;
    add_line(trace, thread, &line);
}

static void take_events(void *context, struct flow_thread *thread, const struct flow_event *events,
                        size_t count)
{
    struct thread_lines *lines = lines_of(thread);

    for (const struct flow_event *event = events; event < events + count; event++) {
        if (event->kind <= FLOW_START) {
            if (event->kind == FLOW_START ? !lines->site : !(event->flags & FLOW_FALLS_THROUGH))
                add_branch(context, thread, event);
            lines->site = event->target;
            lines->site_address = event->to;
        } else if (event->kind == FLOW_GAP || event->kind == FLOW_PTWRITE) {
            mark(context, thread, event);
        }
        if (event->kind == FLOW_GAP || event->kind == FLOW_HIDDEN)
            lines->site = NULL;
    }
}

/* A sink without it would get no depths. */
static void keep_stack(void *context, struct flow_thread *thread, struct call *call,
                       const struct call *caller)
{
    (void)context, (void)thread, (void)call, (void)caller;
}

static void end_thread(void *context, struct flow_thread *thread)
{
    struct call_trace *trace = context;
    struct thread_lines *lines = lines_of(thread);

    drop_old_lines(lines, trace->options->last);
    array_each (line, &lines->kept)
        print(trace, thread, line);
    free(lines->kept.items);
    free(lines);
}

static bool wants_more(void *context)
{
    return !((const struct call_trace *)context)->printer.out->error;
}

void call_trace_write(struct flow *flow, const struct call_filter *filter,
                      const struct call_trace_options *options, struct outbuf *out)
{
    struct call_trace trace = {options,
                               {.flow = flow, .out = out, .with_lines = options->with_lines}};
    struct call_sink sink = {
        .context = &trace, .end_thread = end_thread, .wants_more = wants_more, .by_thread = true};

    if (options->branches) {
        sink.enter = keep_stack;
        sink.events = take_events;
    } else {
        sink.enter = enter;
        sink.leave = leave;
        sink.mark = mark;
    }
    flow_run(flow, filter, &sink);
    line_printer_end(&trace.printer);
}
