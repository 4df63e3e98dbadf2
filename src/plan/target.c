/* Settles whose code is traced, and on which CPUs. */
#include "pmu/base/text.h"
#include "src/plan/planner.h"
#include "src/os/privilege.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static void check_running(const struct planner *planner, pid_t id, const char *key)
{
    struct target *target = &planner->plan->target;
    const bool by_process = target->kind == TARGET_PROCESSES;
    AUTO_FREE char *path = xasprintf("/proc/%d", (int)id);
    const pid_t pid = process_of(id);
    pid_list threads = process_threads(id);
    struct stat status;

    if (!pid || (by_process ? process_has_ended(pid) : thread_has_ended(id)))
        problem_error(planner->problems, target->place, key, "there is no %s %d. See \"ps -eL\"",
                      by_process ? "process" : "thread", (int)id);
    else if (by_process && pid != id)
        problem_error(planner->problems, target->place, key,
                      "%d is a thread of process %d. Use --pid %d, or -t %d for that thread alone",
                      (int)id, (int)pid, (int)pid, (int)id);
    else if (stat(path, &status) == 0 && status.st_uid != geteuid() && geteuid() != 0 &&
             !privileges_read().perfmon)
        problem_error(
            planner->problems, target->place, key,
            "%d is another user's, and tracing it needs CAP_PERFMON. Run as that user, or as root",
            (int)id);
    target->threads += by_process ? threads.count : 1;
    free(threads.items);
}

static void add_ids(const struct planner *planner, const char *list, const char *key)
{
    struct plan *plan = planner->plan;
    AUTO_FREE char *copy = xstrdup(list);

    for (char *rest = copy, *word; (word = strsep(&rest, ", \t"));) {
        bool is_new = *word;
        uint64_t id = 0;

        if (is_new && (!parse_number(word, &id) || !id || id > INT_MAX)) {
            problem_error(planner->problems, plan->target.place, key,
                          "\"%s\" is no ID. Give numbers, such as those from pidof", word);
            continue;
        }
        array_each (known, &plan->target.ids)
            is_new &= *known != (pid_t)id;
        if (is_new)
            *array_push(&plan->target.ids) = (pid_t)id;
        if (is_new && plan->access.certain)
            check_running(planner, (pid_t)id, key);
    }
    if (!list[strspn(list, ", \t")])
        problem_error(planner->problems, plan->target.place, key,
                      "%s names no ID. Give at least one", key);
}

static void choose_cpus(const struct planner *planner)
{
    const struct text_option *option = &planner->options->cpus;
    const struct host *host = &planner->plan->host;
    struct target *target = &planner->plan->target;

    target->has_cpus = cpuset_parse(option->text, &target->cpus);

    struct cpuset offline = target->cpus;
    cpuset_remove(&offline, &host->online);
    if (host->known[HOST_ONLINE_CPUS] && cpuset_count(&offline)) {
        AUTO_FREE char *missing = cpuset_text(&offline);
        AUTO_FREE char *online = cpuset_text(&host->online);

        problem_error(planner->problems, option->place, "cpu",
                      "CPU%s %s %s offline or absent. Valid values are: %s",
                      plural(cpuset_count(&offline)), missing,
                      cpuset_count(&offline) == 1 ? "is" : "are", online);
        target->has_cpus = false;
    }
}

void plan_target(const struct planner *planner)
{
    const struct record_options *options = planner->options;
    struct target *target = &planner->plan->target;
    const struct text_option *ids = options->pids.text ? &options->pids : &options->tids;

    if (options->cpus.text)
        choose_cpus(planner);
    if (ids->text) {
        target->kind = options->pids.text ? TARGET_PROCESSES : TARGET_THREADS;
        target->place = ids->place;
        add_ids(planner, ids->text, options->pids.text ? "pid" : "tid");
    } else if (options->all_cpus.on || options->cpus.text) {
        target->kind = TARGET_ALL_TASKS;
        target->place = options->all_cpus.on ? options->all_cpus.place : options->cpus.place;
    }
    if (!!options->pids.text + !!options->tids.text + options->all_cpus.on > 1)
        problem_error(planner->problems, ids->place, NULL,
                      "pid, tid and all_cpus exclude each other. Keep one of them");
}

void check_target(const struct planner *planner)
{
    const struct plan *plan = planner->plan;
    const struct target *target = &plan->target;
    const enum trace_target kind = plan->family ? plan->family->target : TRACES_TASKS;
    const char *name = plan->family ? plan->family->name : NULL;
    struct problems *problems = planner->problems;

    if (target->kind == TARGET_COMMAND)
        return;
    if (kind == TRACES_IN_SOFTWARE)
        problem_error(problems, target->place, NULL,
                      "%s follows only a command that it starts. Leave this out, and name the "
                      "command after --",
                      name);
    else if (kind == TRACES_ITS_DEVICE && target->kind != TARGET_ALL_TASKS)
        problem_error(problems, target->place, NULL,
                      "%s traces a device and cannot follow a task. Use -a", name);
    else if (!plan->context.per_cpu && (target->kind == TARGET_ALL_TASKS || target->has_cpus))
        problem_error(problems, target->place, NULL,
                      "%s has a buffer for each thread, and so cannot trace CPUs. Name a command, "
                      "--pid or -t",
                      kind == TRACES_THREADS ? name : "per_thread");
    else if (target->kind == TARGET_ALL_TASKS && kind != TRACES_ITS_DEVICE &&
             !plan->access.cpu_wide && plan->access.events)
        access_refuse(&plan->access, problems, target->place, NULL,
                      "tracing all tasks needs CAP_PERFMON while kernel.perf_event_paranoid is %d. "
                      "Run as root, or lower the level to 0",
                      plan->host.paranoid);
}

struct locator planner_locator(const struct planner *planner, struct place place, const char *key)
{
    static const pid_list none = {0};
    const struct plan *plan = planner->plan;
    const enum scope scope = planned_scope(plan->events.items);

    return (struct locator){
        .processes = plan->access.certain ? &plan->target.ids : &none,
        .command = plan->target.ids.count ? NULL : planner->request->command,
        .is_this_machine = plan->access.certain,
        .user_space = scope & SCOPE_USER,
        .kernel = scope & SCOPE_KERNEL,
        .place = place,
        .key = key,
        .problems = planner->problems,
    };
}
