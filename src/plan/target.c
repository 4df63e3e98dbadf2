/* Chooses the tasks and CPUs to trace, and checks that the family can follow them. */
#include "pmu/base/text.h"
#include "src/os/privilege.h"
#include "src/plan/steps.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static void check_running(const struct planner *planner, pid_t id, const char *key)
{
    struct plan_target *target = &planner->plan->target;
    const bool by_process = target->kind == TARGET_PROCESSES;
    AUTO_FREE char *path = xasprintf("/proc/%d", (int)id);
    const pid_t pid = procfs_process_of(id);
    pid_list threads = procfs_threads(id);
    struct stat status;

    if (!pid || (by_process ? procfs_process_has_ended(pid) : procfs_thread_has_ended(id)))
        problem_error(planner->problems, target->location, key, "there is no %s %d. See \"ps -eL\"",
                      by_process ? "process" : "thread", (int)id);
    else if (by_process && pid != id)
        problem_error(planner->problems, target->location, key,
                      "%d is a thread of process %d. Use --pid %d, or -t %d for only that thread",
                      (int)id, (int)pid, (int)pid, (int)id);
    else if (stat(path, &status) == 0 && status.st_uid != geteuid() && geteuid() != 0 &&
             !privileges_read().perfmon)
        problem_error(planner->problems, target->location, key,
                      "task %d is another user's, so tracing it needs CAP_PERFMON. Run as that "
                      "user, or as root",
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

        if (is_new && (!number_parse(word, &id) || !id || id > INT_MAX)) {
            problem_error(
                planner->problems, plan->target.location, key,
                "\"%s\" is not a process or thread ID. Give numbers, as pidof prints them", word);
            continue;
        }
        array_each (known, &plan->target.ids)
            is_new &= *known != (pid_t)id;
        if (is_new)
            *array_push(&plan->target.ids) = (pid_t)id;
        if (is_new && plan->permissions.is_this_machine)
            check_running(planner, (pid_t)id, key);
        else
            plan->target.threads += is_new; /* on another machine, there are at least as many */
    }
    if (!list[strspn(list, ", \t")])
        problem_error(planner->problems, plan->target.location, key,
                      "%s names no ID. Give at least one", key);
}

static void choose_cpus(const struct planner *planner)
{
    const struct text_option *option = &planner->options->cpus;
    const struct host *host = &planner->plan->host;
    struct plan_target *target = &planner->plan->target;

    target->has_cpus = cpuset_parse(option->text, &target->cpus);

    struct cpuset offline = target->cpus;
    cpuset_remove(&offline, &host->online);
    if (host->known[HOST_ONLINE_CPUS] && cpuset_count(&offline)) {
        AUTO_FREE char *missing = cpuset_text(&offline);
        AUTO_FREE char *online = cpuset_text(&host->online);

        problem_error(planner->problems, option->location, "cpu",
                      "CPU%s %s %s offline or absent. Valid values are: %s",
                      text_plural(cpuset_count(&offline)), missing,
                      cpuset_count(&offline) == 1 ? "is" : "are", online);
        target->has_cpus = false;
    }
}

void planner_choose_target(const struct planner *planner)
{
    const struct record_options *options = planner->options;
    struct plan_target *target = &planner->plan->target;
    const struct text_option *ids = options->pids.text ? &options->pids : &options->tids;

    if (options->cpus.text)
        choose_cpus(planner);
    if (ids->text) {
        target->kind = options->pids.text ? TARGET_PROCESSES : TARGET_THREADS;
        target->location = ids->location;
        add_ids(planner, ids->text, options->pids.text ? "pid" : "tid");
    } else if (options->all_cpus.on || options->cpus.text) {
        target->kind = TARGET_ALL_TASKS;
        target->location =
            options->all_cpus.on ? options->all_cpus.location : options->cpus.location;
    }
    if (!!options->pids.text + !!options->tids.text + options->all_cpus.on > 1)
        problem_error(planner->problems, ids->location, NULL,
                      "pid, tid and all_cpus exclude each other. Keep one of them");
}

void planner_check_target(const struct planner *planner)
{
    const struct plan *plan = planner->plan;
    const struct plan_target *target = &plan->target;
    const enum trace_target kind = plan->family ? plan->family->caps.target : TRACES_TASKS;
    const char *name = plan->family ? plan->family->name : NULL;
    struct problems *problems = planner->problems;

    if (target->kind == TARGET_COMMAND)
        return;
    if (kind == TRACES_ITS_DEVICE && target->kind != TARGET_ALL_TASKS)
        problem_error(problems, target->location, NULL,
                      "%s traces a device and cannot follow a task. Use -a", name);
    else if (!plan->context.per_cpu && (target->kind == TARGET_ALL_TASKS || target->has_cpus))
        problem_error(problems, target->location, NULL,
                      "%s uses a buffer for each thread, and so cannot trace CPUs. Name a command, "
                      "--pid or -t",
                      kind == TRACES_THREADS || !plan_uses_perf_events(plan) ? name : "per_thread");
    else if (target->kind == TARGET_ALL_TASKS && kind != TRACES_ITS_DEVICE &&
             !plan->permissions.cpu_wide && plan->permissions.events)
        permissions_deny(
            &plan->permissions, problems, target->location, NULL,
            "tracing all tasks needs CAP_PERFMON while kernel.perf_event_paranoid is %d. "
            "Run as root, or lower that sysctl to 0",
            plan->host.paranoid);
}
