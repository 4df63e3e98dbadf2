/* Reads the records' clock through a dummy event, and fatal signals through a tracepoint. */
#include "src/capture/perf/helper_events.h"

#include "pmu/base/text.h"
#include "src/capture/session.h"

#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The event has the plan's clock, and a ring of one page. */
static bool open_helper(struct perf_mmap *map, const struct plan *plan, union event_attr attr,
                        pid_t tid, int cpu)
{
    attr.fields.size = ATTR_SIZE_WITHOUT_CONFIG3;
    attr.fields.use_clockid = plan->events.items[0].attr.fields.use_clockid;
    attr.fields.clockid = plan->events.items[0].attr.fields.clockid;

    const int fd = perf_event_open_attr(&attr, tid, cpu, -1);
    if (fd < 0)
        return false;
    if (!perf_mmap_map_data(map, fd, plan->buffers.page_size, plan->buffers.page_size)) {
        close(fd);
        return false;
    }
    *array_push(&map->fds) = fd;
    return true;
}

static void close_helper(struct perf_mmap *map)
{
    array_each (fd, &map->fds)
        close(*fd);
    perf_mmap_free(map);
}

static void read_helper(struct perf_mmap *map,
                        void (*visit)(void *, const struct perf_event_header *, struct cursor),
                        void *context)
{
    const struct span records = ring_peek(&map->data);

    span_each_record(records, visit, context);
    ring_release(&map->data, span_size(records));
}

static void take_time(void *time, const struct perf_event_header *header, struct cursor body)
{
    (void)header;
    *(uint64_t *)time = sample_id_parse(body, PERF_SAMPLE_TIME).time;
}

/* No system call reads perf's clock, but a thread that sets its name makes a record with a time. */
uint64_t helper_events_now(struct helper_events *helpers, const struct plan *plan)
{
    const union event_attr attr = {.fields = {.type = PERF_TYPE_SOFTWARE,
                                              .config = PERF_COUNT_SW_DUMMY,
                                              .sample_type = PERF_SAMPLE_TIME,
                                              .sample_id_all = 1,
                                              .comm = 1,
                                              .exclude_kernel = 1}};
    char name[16] = "";
    uint64_t time = 0;

    if (!helpers->clock.control && !open_helper(&helpers->clock, plan, attr, 0, NO_CPU))
        return 0;
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, name);
    read_helper(&helpers->clock, take_time, &time);
    return time;
}

/* Every thread of a process that exits gets SIGKILL. The other signals here kill no process. */
static char *fatal_signal_filter(void)
{
    static const int others[] = {SIGKILL, SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP,
                                 SIGTTIN, SIGTTOU, SIGURG,  SIGWINCH};
    char *filter = xstrdup("sa_handler == 0");

    for (size_t i = 0; i < COUNT_OF(others); i++)
        text_append(&filter, " && sig != %d", others[i]);
    return filter;
}

void helper_events_watch_signals(struct helper_events *helpers, struct evlist *evlist)
{
    const struct plan *plan = evlist->plan;
    AUTO_FREE char *filter = fatal_signal_filter();
    union event_attr attr = {
        .fields = {.type = PERF_TYPE_TRACEPOINT,
                   .sample_period = 1,
                   .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
                   .disabled = 1}};
    uint64_t id;

    if (!probes_find_tracepoint(&evlist->probes, "signal/signal_deliver", &id))
        return;
    attr.fields.config = id;
    cpuset_each (cpu, &plan->host.online) {
        struct perf_mmap map = {0};

        if (!open_helper(&map, plan, attr, -1, cpu))
            continue;
        if (ioctl(map.fds.items[0], PERF_EVENT_IOC_SET_FILTER, filter) == 0)
            ioctl(map.fds.items[0], PERF_EVENT_IOC_ENABLE, 0);
        *array_push(&helpers->signals) = map;
    }
}

static void take_signal(void *context, const struct perf_event_header *header, struct cursor body)
{
    enum { COMMON_FIELDS_SIZE = 8 };
    struct session *session = context;
    struct delivered_signal signal;

    signal.pid = (pid_t)cursor_take_u32(&body);
    signal.tid = (pid_t)cursor_take_u32(&body);
    signal.time = cursor_take_u64(&body);
    cursor_take(&body, sizeof(uint32_t) + COMMON_FIELDS_SIZE);
    signal.number = (int)cursor_take_u32(&body);
    if (header->type != PERF_RECORD_SAMPLE)
        return;
    array_each (id, &session->plan->target.ids) {
        if (*id == signal.pid)
            session_note_signal(session, signal);
    }
    if (session->child->pid && signal.pid == session->child->pid) {
        signal.pid = 0;
        session_note_signal(session, signal);
    }
}

void helper_events_read_signals(const struct helper_events *helpers, struct session *session)
{
    array_each (map, &helpers->signals)
        read_helper(map, take_signal, session);
}

void helper_events_close(struct helper_events *helpers)
{
    close_helper(&helpers->clock);
    array_each (map, &helpers->signals)
        close_helper(map);
    free(helpers->signals.items);
}
