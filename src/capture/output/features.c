#include "src/capture/output/features.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/version.h"

#include <sys/param.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

/* As perf spells it: "GenuineIntel,6,142,10" on x86, the MIDR on Arm. NULL elsewhere. */
static char *cpu_identity(const setting_list *cpuinfo)
{
    static const char *const x86_fields[] = {"vendor_id", "cpu family", "model", "stepping"};
    char *identity = NULL;

    for (size_t i = 0; i < COUNT_OF(x86_fields); i++) {
        const struct setting *field = setting_find(cpuinfo, x86_fields[i]);

        if (!field) {
            free(identity);
            return read_value("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
        }
        text_join(&identity, ",", "%s", field->value);
    }
    return identity;
}

static void put_cpu(struct buffer *sections, const struct host *host)
{
    setting_list cpuinfo = read_cpuinfo();
    const struct setting *model = setting_find(&cpuinfo, "model name");
    AUTO_FREE char *identity = cpu_identity(&cpuinfo);
    long present = sysconf(_SC_NPROCESSORS_CONF);

    if (model)
        put_string(&sections[FEATURE_CPUDESC], model->value);
    if (identity)
        put_string(&sections[FEATURE_CPUID], identity);

    /* perf sizes its tables by this number, so it has to pass the highest CPU. */
    cpuset_each (cpu, &host->online)
        present = MAX(present, cpu + 1);
    put_u32(&sections[FEATURE_NRCPUS], (uint32_t)present);
    put_u32(&sections[FEATURE_NRCPUS], (uint32_t)cpuset_count(&host->online));
    setting_list_free(&cpuinfo);
}

static void put_command_line(struct buffer *section, char *const argv[])
{
    uint32_t count = 0;

    while (argv[count])
        count++;
    put_u32(section, count);
    for (uint32_t i = 0; i < count; i++)
        put_string(section, argv[i]);
}

void put_host_sections(struct feature_sections *sections, const struct host *host,
                       char *const argv[])
{
    struct buffer *bodies = sections->bodies;
    struct utsname names;
    struct sysinfo system;

    if (uname(&names) == 0) {
        put_string(&bodies[FEATURE_HOSTNAME], names.nodename);
        put_string(&bodies[FEATURE_OSRELEASE], names.release);
        put_string(&bodies[FEATURE_ARCH], names.machine);
    }
    if (sysinfo(&system) == 0)
        put_u64(&bodies[FEATURE_TOTAL_MEM], (uint64_t)system.totalram * system.mem_unit / KIB);
    put_string(&bodies[FEATURE_VERSION], "auxcap " AUXCAP_VERSION);
    put_cpu(bodies, host);
    put_command_line(&bodies[FEATURE_CMDLINE], argv);
}
