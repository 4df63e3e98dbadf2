/* Reads the host's properties for the feature sections. */
#include "src/capture/output/features.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/capture/output/topology.h"
#include "src/perfdata/annotations.h"
#include "src/perfdata/records.h"
#include "src/version.h"

#include <sys/param.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SYSTEM_DEVICES "/sys/devices/system"

/* NULL unless this is an online arm64 CPU. */
static char *read_midr(int cpu)
{
    AUTO_FREE char *path = xasprintf(SYSTEM_DEVICES "/cpu/cpu%d/regs/identification/midr_el1", cpu);

    return file_read_value(path);
}

/* The CPUs on which the trace can run, or the first event if there is no trace. */
static struct cpuset traced_cpus(const struct plan *plan)
{
    struct cpuset cpus = plan->events.items[0].config.cpus;

    array_each (event, &plan->events) {
        if (event->role == ROLE_TRACE)
            cpuset_unite(&cpus, &event->config.cpus);
    }
    return cpus;
}

/* perf's CPUID string: "GenuineIntel,6,142,10" on x86, the MIDR on Arm, and NULL elsewhere. */
static char *cpu_identity(const setting_list *cpuinfo, int cpu)
{
    static const char *const x86_fields[] = {"vendor_id", "cpu family", "model", "stepping"};
    char *identity = NULL;

    for (size_t i = 0; i < COUNT_OF(x86_fields); i++) {
        const struct setting *field = setting_find(cpuinfo, x86_fields[i]);

        if (!field) {
            free(identity);
            return read_midr(cpu);
        }
        text_join(&identity, ",", "%s", field->value);
    }
    return identity;
}

static void put_cpu(struct buffer *sections, const struct plan *plan)
{
    const struct host *host = &plan->host;
    const struct cpuset traced = traced_cpus(plan);
    setting_list cpuinfo = host_read_cpuinfo();
    const struct setting *model = setting_find(&cpuinfo, "model name");
    AUTO_FREE char *identity = cpu_identity(&cpuinfo, cpuset_next(&traced, 0));
    long present = sysconf(_SC_NPROCESSORS_CONF);

    if (model)
        feature_put_string(&sections[FEATURE_CPUDESC], model->value);
    if (identity)
        feature_put_string(&sections[FEATURE_CPUID], identity);

    /* perf sizes its tables by this number, so the number must exceed the highest CPU. */
    cpuset_each (cpu, &host->online)
        present = MAX(present, cpu + 1);
    buffer_put_u32(&sections[FEATURE_NRCPUS], (uint32_t)present);
    buffer_put_u32(&sections[FEATURE_NRCPUS], (uint32_t)cpuset_count(&host->online));
    setting_list_free(&cpuinfo);
}

static void put_command_line(struct buffer *section, char *const argv[])
{
    uint32_t count = 0;

    while (argv[count])
        count++;
    buffer_put_u32(section, count);
    for (uint32_t i = 0; i < count; i++)
        feature_put_string(section, argv[i]);
}

void features_put_midrs(struct buffer *records, const struct plan *plan, uint64_t event_id)
{
    const struct cpuset traced = traced_cpus(plan);

    cpuset_each (cpu, &traced) {
        AUTO_FREE char *text = read_midr(cpu);
        uint64_t midr;

        if (text && number_parse_hex(text, &midr))
            annotation_put_midr(records, event_id, cpu, midr);
    }
}

void features_put_sections(struct feature_sections *sections, const struct plan *plan,
                           char *const argv[])
{
    struct buffer *bodies = sections->bodies;
    struct utsname names;
    struct sysinfo system;

    if (uname(&names) == 0) {
        feature_put_string(&bodies[FEATURE_HOSTNAME], names.nodename);
        feature_put_string(&bodies[FEATURE_OSRELEASE], names.release);
        feature_put_string(&bodies[FEATURE_ARCH], names.machine);
    }
    if (sysinfo(&system) == 0)
        buffer_put_u64(&bodies[FEATURE_TOTAL_MEM],
                       (uint64_t)system.totalram * system.mem_unit / KIB);
    feature_put_string(&bodies[FEATURE_VERSION], "auxcap " AUXCAP_VERSION);
    put_cpu(bodies, plan);
    topology_put_sections(sections, SYSTEM_DEVICES, &plan->host.online);
    put_command_line(&bodies[FEATURE_CMDLINE], argv);
}
