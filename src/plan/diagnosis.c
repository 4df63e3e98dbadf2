/* Diagnoses each family, the permissions, the limit on locked memory and the CPUs. */
#include "src/plan/diagnosis.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/plan/plan.h"

#include <unistd.h>

/* Why the first of the PMUs cannot trace, or NULL. The caller frees the text. */
static char *why_unusable(const pmu_list *pmus)
{
    const struct family *family = pmus->count ? pmus->items[0]->family : NULL;

    return family && family->ops.why_unusable ? family->ops.why_unusable(pmus->items[0]) : NULL;
}

bool diagnosis_can_trace(struct machine *machine, const char *name)
{
    pmu_list pmus = machine_find_trace(machine, name);
    AUTO_FREE char *defect = why_unusable(&pmus);
    const bool can_trace = pmus.count && pmus.items[0]->family && !defect;

    free(pmus.items);
    return can_trace;
}

char *diagnosis_why_missing(struct machine *machine, const struct family *family)
{
    const char *reason = family->ops.why_unsupported ? family->ops.why_unsupported(machine) : NULL;
    pmu_list pmus = machine_find_trace(machine, family->name);
    char *defect = reason ? xstrdup(reason) : why_unusable(&pmus);

    free(pmus.items);
    if (defect || !family->ops.why_missing)
        return defect;
    return family->ops.why_missing(machine_sysfs(machine));
}

static void add(diagnosis_list *diagnoses, const char *subject, enum diagnosis_state state,
                char *detail)
{
    struct diagnosis *diagnosis = array_push(diagnoses);

    diagnosis->subject = subject;
    diagnosis->state = state;
    diagnosis->detail = detail;
}

/* With Yama's ptrace_scope at 2 or 3, a process may not ptrace even its own child. */
static bool ptrace_is_forbidden(struct machine *machine)
{
    AUTO_FREE char *scope = sysfs_is_live(machine_sysfs(machine))
                                ? file_read_value("/proc/sys/kernel/yama/ptrace_scope")
                                : NULL;

    return scope && (streq(scope, "3") || (streq(scope, "2") && geteuid() != 0));
}

static void diagnose_family(diagnosis_list *diagnoses, struct machine *machine,
                            const struct family *family)
{
    pmu_list pmus = machine_find_trace(machine, family->name);
    AUTO_FREE char *names = NULL;

    array_each (pmu, &pmus)
        text_join(&names, ", ", "%s", (*pmu)->name);
    free(pmus.items);
    if (!diagnosis_can_trace(machine, family->name))
        add(diagnoses, family->name, DIAGNOSIS_NO,
            diagnosis_why_missing(machine, family) ?: xstrdup("the kernel shows no such PMU"));
    else if (family->caps.needs_ptrace && ptrace_is_forbidden(machine))
        add(diagnoses, family->name, DIAGNOSIS_NO,
            xstrdup("ptrace is forbidden. Set kernel.yama.ptrace_scope to 1"));
    else
        add(diagnoses, family->name, DIAGNOSIS_YES,
            xasprintf("%s (%s)%s", family->title, names,
                      family->caps.is_default_trace ? ""
                                                    : "; used only if -e or a profile names it"));
}

static void diagnose_permissions(diagnosis_list *diagnoses, const struct host *host,
                                 const struct permissions *permissions)
{
    const char *qualifier =
        permissions->is_this_machine ? "" : " (the check assumes a user without capabilities)";

    if (!permissions->events) {
        add(diagnoses, "perf events", DIAGNOSIS_NO, permissions_explain_denial(permissions, host));
    } else if (!host->known[HOST_PARANOID]) {
        add(diagnoses, "perf events", DIAGNOSIS_UNKNOWN,
            xstrdup("kernel.perf_event_paranoid is not known"));
    } else {
        add(diagnoses, "perf events", DIAGNOSIS_YES,
            xasprintf("kernel.perf_event_paranoid is %d", host->paranoid));
        add(diagnoses, "kernel code", permissions->kernel ? DIAGNOSIS_YES : DIAGNOSIS_NO,
            permissions->kernel
                ? xstrdup("")
                : xasprintf("needs CAP_PERFMON, or kernel.perf_event_paranoid at 1 or less%s",
                            qualifier));
        add(diagnoses, "all tasks", permissions->cpu_wide ? DIAGNOSIS_YES : DIAGNOSIS_NO,
            permissions->cpu_wide
                ? xstrdup("")
                : xasprintf("needs CAP_PERFMON, or kernel.perf_event_paranoid at 0 or less%s",
                            qualifier));
    }
}

static void diagnose_memory(diagnosis_list *diagnoses, const struct host *host,
                            const struct permissions *permissions)
{
    const uint64_t default_need =
        (DEFAULT_AUX_SIZE + DEFAULT_DATA_SIZE + host->page_size) * cpuset_count(&host->online);

    if (!host->known[HOST_MEMLOCK_LIMIT] || !host->known[HOST_ONLINE_CPUS])
        add(diagnoses, "full-size buffers", DIAGNOSIS_UNKNOWN,
            xstrdup("the limit on locked memory is not known"));
    else if (permissions->lock_limit == NO_LOCK_LIMIT)
        add(diagnoses, "full-size buffers", DIAGNOSIS_YES, xstrdup("locked memory has no limit"));
    else if (permissions->lock_limit >= default_need)
        add(diagnoses, "full-size buffers", DIAGNOSIS_YES,
            xasprintf("%s of memory can be locked",
                      number_size_text(permissions->lock_limit).text));
    else
        add(diagnoses, "full-size buffers", DIAGNOSIS_NO,
            xasprintf(
                "the default buffers need %s of locked memory and the limit is %s, so smaller "
                "buffers are used. Raise the limit with ulimit -l, or grant CAP_IPC_LOCK",
                number_size_text(default_need).text,
                number_size_text(permissions->lock_limit).text));
}

static void diagnose_cpus(diagnosis_list *diagnoses, const struct sysfs *sysfs,
                          const struct host *host)
{
    AUTO_FREE char *present = host_property_read(sysfs, HOST_PRESENT_CPUS);
    struct cpuset offline;

    if (!present || !cpuset_parse(present, &offline) || !host->known[HOST_ONLINE_CPUS])
        return;
    cpuset_remove(&offline, &host->online);

    AUTO_FREE char *list = cpuset_text(&offline);
    if (*list)
        add(diagnoses, "every CPU", DIAGNOSIS_NO, xasprintf("these CPUs are offline: %s", list));
    else
        add(diagnoses, "every CPU", DIAGNOSIS_YES, xasprintf("all are online: %s", present));
}

diagnosis_list diagnosis_run(struct machine *machine)
{
    const struct sysfs *sysfs = machine_sysfs(machine);
    const struct host host = host_read(sysfs);
    const struct permissions permissions = permissions_read(&host, sysfs_is_live(sysfs));
    diagnosis_list diagnoses = {0};

    for (const struct family *const *family = families; *family; family++)
        diagnose_family(&diagnoses, machine, *family);
    diagnose_permissions(&diagnoses, &host, &permissions);
    diagnose_memory(&diagnoses, &host, &permissions);
    diagnose_cpus(&diagnoses, sysfs, &host);
    return diagnoses;
}

void diagnosis_list_free(diagnosis_list *diagnoses)
{
    array_each (diagnosis, diagnoses)
        free(diagnosis->detail);
    free(diagnoses->items);
}
