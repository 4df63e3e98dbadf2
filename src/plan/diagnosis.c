#include "src/plan/diagnosis.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/plan/plan.h"

#include <unistd.h>

char *explain_absence(struct machine *machine, const struct family *family)
{
    const char *obstacle = family->find_obstacle ? family->find_obstacle(machine) : NULL;

    if (obstacle)
        return xstrdup(obstacle);
    return family->explain_absence ? family->explain_absence(machine_sysfs(machine)) : NULL;
}

static void add(finding_list *findings, const char *subject, enum finding_state state, char *detail)
{
    struct finding *finding = array_push(findings);

    finding->subject = subject;
    finding->state = state;
    finding->detail = detail;
}

/* Yama's levels 2 and 3 keep a process from tracing even its own child. */
static bool ptrace_is_forbidden(struct machine *machine)
{
    AUTO_FREE char *scope = sysfs_is_live(machine_sysfs(machine))
                                ? read_value("/proc/sys/kernel/yama/ptrace_scope")
                                : NULL;

    return scope && (same_text(scope, "3") || (same_text(scope, "2") && geteuid() != 0));
}

static void diagnose_family(finding_list *findings, struct machine *machine,
                            const struct family *family)
{
    pmu_list pmus = machine_find_trace(machine, family->name);
    AUTO_FREE char *names = NULL;

    array_each (pmu, &pmus)
        text_join(&names, ", ", "%s", (*pmu)->name);
    free(pmus.items);
    if (!names)
        add(findings, family->name, FINDING_NO,
            explain_absence(machine, family) ?: xstrdup("its kernel shows no such PMU"));
    else if (family->target == TRACES_IN_SOFTWARE && ptrace_is_forbidden(machine))
        add(findings, family->name, FINDING_NO,
            xstrdup("it needs ptrace. Set kernel.yama.ptrace_scope to 1"));
    else
        add(findings, family->name, FINDING_YES,
            xasprintf("%s (%s)%s", family->title, names,
                      family->by_default ? "" : "; name it with -e or in a profile"));
}

static void diagnose_rights(finding_list *findings, const struct host *host,
                            const struct access *access)
{
    const char *whom = access->certain ? "" : " for a user without capabilities";

    if (!access->events) {
        add(findings, "perf events", FINDING_NO, access_explain_refusal(access, host));
    } else if (!host->known[HOST_PARANOID]) {
        add(findings, "perf events", FINDING_UNKNOWN, xstrdup("the paranoid level is not known"));
    } else {
        add(findings, "perf events", FINDING_YES,
            xasprintf("kernel.perf_event_paranoid is %d", host->paranoid));
        add(findings, "kernel code", access->kernel ? FINDING_YES : FINDING_NO,
            access->kernel ? xstrdup("")
                           : xasprintf("it needs CAP_PERFMON or paranoid level 1%s", whom));
        add(findings, "all tasks", access->cpu_wide ? FINDING_YES : FINDING_NO,
            access->cpu_wide ? xstrdup("")
                             : xasprintf("it needs CAP_PERFMON or paranoid level 0%s", whom));
    }
}

static void diagnose_memory(finding_list *findings, const struct host *host,
                            const struct access *access)
{
    const uint64_t usual_need =
        (DEFAULT_AUX_SIZE + DEFAULT_DATA_SIZE + host->page_size) * cpuset_count(&host->online);

    if (!host->known[HOST_MEMLOCK_LIMIT] || !host->known[HOST_ONLINE_CPUS])
        add(findings, "full-size buffers", FINDING_UNKNOWN,
            xstrdup("the limit on locked memory is not known"));
    else if (access->lock_limit == NO_LOCK_LIMIT)
        add(findings, "full-size buffers", FINDING_YES, xstrdup("locked memory has no limit"));
    else if (access->lock_limit >= usual_need)
        add(findings, "full-size buffers", FINDING_YES,
            xasprintf("%s of memory can be locked", size_text(access->lock_limit).text));
    else
        add(findings, "full-size buffers", FINDING_NO,
            xasprintf("they need %s of locked memory and the limit is %s, so they shrink. Raise it "
                      "with ulimit -l, or grant CAP_IPC_LOCK",
                      size_text(usual_need).text, size_text(access->lock_limit).text));
}

static void diagnose_cpus(finding_list *findings, const struct sysfs *sysfs,
                          const struct host *host)
{
    AUTO_FREE char *present = host_fact_read(sysfs, HOST_PRESENT_CPUS);
    struct cpuset offline;

    if (!present || !cpuset_parse(present, &offline) || !host->known[HOST_ONLINE_CPUS])
        return;
    cpuset_remove(&offline, &host->online);

    AUTO_FREE char *list = cpuset_text(&offline);
    if (*list)
        add(findings, "every CPU", FINDING_NO,
            xasprintf("these are offline, and are not traced if they come online later: %s", list));
    else
        add(findings, "every CPU", FINDING_YES, xasprintf("all are online: %s", present));
}

finding_list diagnose(struct machine *machine)
{
    const struct sysfs *sysfs = machine_sysfs(machine);
    const struct host host = host_read(sysfs);
    const struct access access = access_of(&host, sysfs_is_live(sysfs));
    finding_list findings = {0};

    for (const struct family *const *family = families; *family; family++)
        diagnose_family(&findings, machine, *family);
    diagnose_rights(&findings, &host, &access);
    diagnose_memory(&findings, &host, &access);
    diagnose_cpus(&findings, sysfs, &host);
    return findings;
}

void finding_list_free(finding_list *findings)
{
    array_each (finding, findings)
        free(finding->detail);
    free(findings->items);
}
