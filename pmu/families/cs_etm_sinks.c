/*
 * CoreSight's sinks, which collect the trace. A TRBE belongs to one CPU. Every other sink is shared
 * by several CPUs, and tells their traces apart by trace ID.
 */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/families/cs_etm.h"

#include <inttypes.h>

enum { IDS_PER_SINK = 0x6f };

void cs_etm_name_values(const struct pmu *pmu, const char *directory, const char *prefix,
                        struct term_domain *domain)
{
    string_list names = sysfs_list(pmu->sysfs, "%s/%s", pmu->name, directory);

    array_each (name, &names) {
        AUTO_FREE char *text = sysfs_read(pmu->sysfs, "%s/%s/%s", pmu->name, directory, *name);
        uint64_t hash;

        if (text && number_parse_hex(startswith(text, prefix) ?: "", &hash))
            term_domain_name(domain, *name, hash, false);
    }
    string_list_free(&names);
    domain->names_only = domain->names.count || host_is_fully_described(pmu->sysfs);
    if (!domain->names_only)
        term_domain_unchecked(domain, directory);
}

static bool is_port(const char *sink)
{
    return startswith(sink, "tpiu");
}

static bool is_trbe(const char *sink, uint64_t *cpu)
{
    return number_parse(startswith(sink, "trbe") ?: "", cpu) && *cpu < CPU_LIMIT;
}

void cs_etm_narrow_sink(const struct event_config *config, struct term_domain *domain)
{
    cs_etm_name_values(config->pmu, "sinks", "", domain);
    array_each (sink, &domain->names) {
        if (is_port(sink->name))
            sink->excluded = "it is a port that leads off the chip, not to memory";
    }
}

/* The sinks that write to memory. */
struct sinks {
    bool known;
    struct cpuset with_trbe;
    size_t shared;
};

static struct sinks read_sinks(const struct pmu *pmu)
{
    string_list names = sysfs_list(pmu->sysfs, "%s/sinks", pmu->name);
    struct sinks sinks = {.known = names.count || host_is_fully_described(pmu->sysfs)};

    array_each (name, &names) {
        uint64_t cpu;

        if (is_trbe(*name, &cpu))
            cpuset_add(&sinks.with_trbe, (int)cpu);
        else
            sinks.shared += !is_port(*name);
    }
    string_list_free(&names);
    return sinks;
}

/* The coresight module registers the PMU, whether or not any tracer or sink has a driver. */
char *cs_etm_why_unusable(const struct pmu *pmu)
{
    const struct sinks sinks = read_sinks(pmu);

    if (pmu->cpus_source == PMU_HAS_CPUS && !cpuset_count(&pmu->cpus))
        return xstrdup("no CPU has a tracer. If the firmware describes tracers, run: "
                       "modprobe coresight_etm4x");
    if (sinks.known && !sinks.shared && !cpuset_count(&sinks.with_trbe))
        return xstrdup("there is no sink that leads to memory. Run: "
                       "modprobe -a coresight_tmc coresight_trbe");
    return NULL;
}

static void check_trace_ids(const struct event_config *config, const struct cpuset *cpus,
                            size_t sink_count, const struct trace_context *context,
                            struct problems *problems)
{
    const size_t limit = sink_count * IDS_PER_SINK;
    struct cpuset fitting = {0};
    size_t count = 0;

    cpuset_each (cpu, cpus) {
        if (++count <= limit)
            cpuset_add(&fitting, cpu);
    }
    if (count <= limit)
        return;

    AUTO_FREE char *list = cpuset_text(&fitting);
    if (context->per_cpu)
        term_error(config, problems, "sinkid",
                   "%zu CPUs need a trace ID, but a sink has only %d IDs. Trace fewer CPUs, for "
                   "example with -C %s",
                   count, IDS_PER_SINK, list);
    else
        term_warning(config, problems, "sinkid",
                     "%zu CPUs need a trace ID, but a sink has only %d IDs, so the thread is not "
                     "traced on every CPU. Run it under taskset -c %s",
                     count, IDS_PER_SINK, list);
}

/* `cpus` are the CPUs that write to the shared sinks. */
static void check_sharing(const struct event_config *config, const struct cpuset *cpus,
                          size_t sink_count, const struct trace_context *context,
                          struct problems *problems)
{
    /*
     * A sink writes to the buffer of the first thread that starts, and delivers the data to the
     * last thread that stops.
     */
    if (!context->per_cpu && context->threads > 1)
        term_error(config, problems, "sinkid",
                   "%zu threads would share a sink, and the driver mixes up their per-thread "
                   "buffers. Leave --per-thread out, or trace one thread with -t",
                   context->threads);
    check_trace_ids(config, cpus, sink_count, context, problems);
}

static void check_default_sinks(const struct event_config *config,
                                const struct trace_context *context, struct problems *problems)
{
    const struct sinks sinks = read_sinks(config->pmu);
    struct cpuset sharing = config->cpus;

    cpuset_remove(&sharing, &sinks.with_trbe);
    if (!sinks.known)
        term_warning(config, problems, "sinkid",
                     "the sink could not be checked, because %s/sinks is absent or unreadable",
                     config->pmu->name);
    else if (sinks.shared && (cpuset_count(&sharing) || !cpuset_count(&sinks.with_trbe)))
        check_sharing(config, &sharing, sinks.shared, context, problems);
}

static void check_named_trbe(const struct event_config *config, const char *sink, uint64_t cpu,
                             const struct trace_context *context, struct problems *problems)
{
    if (cpuset_count(&config->cpus) == (size_t)cpuset_has(&config->cpus, (int)cpu))
        return;
    if (context->per_cpu)
        term_error(config, problems, "sinkid",
                   "only CPU %" PRIu64 " reaches %s. Leave the sink out, so that each CPU uses its "
                   "own TRBE",
                   cpu, sink);
    else
        term_warning(config, problems, "sinkid",
                     "only CPU %" PRIu64 " reaches %s, so the thread is traced only on that CPU",
                     cpu, sink);
}

static void check_named_sink(const struct event_config *config, const char *sink,
                             const struct trace_context *context, struct problems *problems)
{
    AUTO_FREE char *enabled =
        sysfs_read(config->pmu->sysfs, "%s/cpu%d/subsystem/devices/%s/enable_sink",
                   config->pmu->name, cpuset_next(&config->cpus, 0), sink);
    uint64_t cpu;

    if (is_trbe(sink, &cpu))
        check_named_trbe(config, sink, cpu, context, problems);
    else
        check_sharing(config, &config->cpus, 1, context, problems);
    if (enabled && streq(enabled, "1"))
        term_warning(config, problems, "sinkid",
                     "%s is enabled for tracing through sysfs. While a sysfs trace runs, this "
                     "trace stays empty. Write 0 to the sink's enable_sink file",
                     sink);
}

void cs_etm_check_sink(const struct event_config *config, const struct trace_context *context,
                       struct problems *problems)
{
    AUTO_FREE char *sink = term_value_name(config, "sinkid");

    if (sink)
        check_named_sink(config, sink, context, problems);
    else if (!event_config_get(config, "sinkid"))
        check_default_sinks(config, context, problems);
}

/* Only a TRBE has an interrupt. */
bool cs_etm_sinks_hold_trace(const struct event_config *config)
{
    AUTO_FREE char *sink = term_value_name(config, "sinkid");
    const struct sinks sinks = read_sinks(config->pmu);
    struct cpuset sharing = config->cpus;
    uint64_t cpu;

    cpuset_remove(&sharing, &sinks.with_trbe);
    return sink ? !is_trbe(sink, &cpu) : cpuset_count(&sharing) != 0;
}
