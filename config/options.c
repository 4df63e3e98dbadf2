/* The table of record options, and the functions that apply them. */
#include "config/options.h"

#include "config/option_values.h"
#include "pmu/base/suggest.h"
#include "pmu/base/text.h"

#define FIELD(name) offsetof(struct record_options, name)
#define ALL_FIELDS 0
#define ON_OR_OFF "on or off"
#define ALWAYS_ON "the value on, because auxcap always does this"
#define A_SIZE "a size, such as 512K or 4M"
#define A_FUNCTION "a function, as NAME or NAME@FILE"
#define A_COUNT "a number above 0"

/* clang-format off */
const struct record_option record_option_table[] = {
    {"scope", "--scope", 0, "SCOPE", "what to trace: user, kernel or both",
     "user, kernel or both", FIELD(scope), option_parse_scope},
    {"all_user", "--all-user", 0, NULL, "the same as --scope user",
     ON_OR_OFF, FIELD(scope), option_parse_all_user},
    {"all_kernel", "--all-kernel", 0, NULL, "the same as --scope kernel",
     ON_OR_OFF, FIELD(scope), option_parse_all_kernel},
    {"pid", "--pid", 0, "PID,...", "trace these running processes",
     "process IDs, such as 412,980", FIELD(pids), option_parse_list},
    {"tid", "--tid", 't', "TID,...", "trace only these running threads",
     "thread IDs, such as 412,415", FIELD(tids), option_parse_list},
    {"all_cpus", "--all-cpus", 'a', NULL, "trace all tasks",
     ON_OR_OFF, FIELD(all_cpus), option_parse_flag},
    {"cpu", "--cpu", 'C', "LIST", "trace only these CPUs; without --pid or -t, all tasks on them",
     "a list of CPUs, such as 0,2-3", FIELD(cpus), option_parse_cpus},
    {"per_thread", "--per-thread", 0, NULL, "use a buffer for each thread that exists at the start",
     ON_OR_OFF, FIELD(per_thread), option_parse_flag},
    {"aux_size", "--aux-size", 0, "SIZE", "size of each trace buffer",
     A_SIZE, FIELD(aux_size), option_parse_byte_size},
    {"data_size", "--data-size", 0, "SIZE", "size of each buffer for samples and sideband",
     A_SIZE, FIELD(data_size), option_parse_byte_size},
    {"mmap_pages", "--mmap-pages", 'm', "DATA[,AUX]", "the data and AUX buffer sizes, in pages or with a unit",
     "DATA[,AUX], each a count of pages or a size, such as 128,4M", ALL_FIELDS, option_parse_mmap_pages},
    {"switch_events", "--switch-events", 0, NULL, "record context switches, even if a decoder does not need them",
     ON_OR_OFF, FIELD(switch_events), option_parse_flag},
    {"timestamp", "--timestamp", 'T', NULL, "put the time in every record, also with --per-thread",
     ON_OR_OFF, FIELD(timestamp), option_parse_flag},
    {"count", "--count", 'c', "N", "take a sample every N events",
     A_COUNT, ALL_FIELDS, option_parse_period},
    {"freq", "--freq", 'F', "N", "take N samples a second (default: 4000)",
     A_COUNT ", or max", ALL_FIELDS, option_parse_frequency},
    {"call_chains", "--call-chains", 'g', NULL, "add frame-pointer call chains to samples",
     ON_OR_OFF, FIELD(call_graph), option_parse_call_chains},
    {"call_graph", "--call-graph", 0, "fp|lbr", "add call chains, from frame pointers or from LBR",
     CALL_GRAPH_VALUES, FIELD(call_graph), option_parse_call_graph},
    {"data", "--data", 'd', NULL, "add data addresses to samples, and record data mappings",
     ON_OR_OFF, FIELD(sample_address), option_parse_flag},
    {"phys_data", "--phys-data", 0, NULL, "add physical data addresses to samples",
     ON_OR_OFF, FIELD(sample_physical_address), option_parse_flag},
    {"weight", "--weight", 'W', NULL, "add weights, such as load latencies, to samples",
     ON_OR_OFF, FIELD(sample_weight), option_parse_flag},
    {"sample_cpu", "--sample-cpu", 0, NULL, "put the CPU in every record, also with --per-thread",
     ON_OR_OFF, FIELD(sample_cpu), option_parse_flag},
    {"clockid", "--clockid", 'k', "mono|raw|real|boot|tai", "take the time of records from this clock",
     "monotonic, monotonic_raw, realtime, boottime or tai", FIELD(clockid), option_parse_clock},
    {"delay", "--delay", 'D', "TIME", "start tracing after TIME; -1 waits for the enable command",
     "milliseconds, a time such as 2s, or -1", FIELD(delay), option_parse_delay},
    {"duration", "--duration", 0, "TIME", "stop after tracing for TIME",
     "seconds, or a time such as 250ms", FIELD(duration), option_parse_duration},
    {"max_size", "--max-size", 0, "SIZE", "stop after recording SIZE",
     A_SIZE, FIELD(max_size), option_parse_byte_size},
    {"control", "--control", 0, "ENDS", "take perf's commands from fifo:CTL[,ACK] or fd:N[,M]",
     "fifo:CTL[,ACK] or fd:N[,M]", FIELD(control), option_parse_text},
    {"ready_fd", "--ready-fd", 0, "N", "write a line to descriptor N once tracing has started",
     "the number of an open descriptor, such as 3", FIELD(ready_fd), option_parse_descriptor},
    {"mode", "--mode", 0, "full|snapshot", "keep all of the trace, or only snapshots",
     "full or snapshot", FIELD(snapshot), option_parse_mode},
    {"snapshot", "--snapshot", 'S', NULL, "keep only snapshots; -S1M limits their size, -Se adds one at exit",
     "on, off, a size, e (for a snapshot at exit), or e followed by a size", FIELD(snapshot), option_parse_snapshot},
    {"snapshot_on", "--snapshot-on", 0, "FUNCTION", "take a snapshot when FUNCTION is called",
     A_FUNCTION, FIELD(snapshot_on), option_parse_text},
    {"slower_than", "--slower-than", 0, "TIME", "take the snapshot only if the call took over TIME",
     "a time with a unit, such as 5ms", FIELD(slower_than), option_parse_latency},
    {"max_snapshots", "--max-snapshots", 0, "N", "stop after N snapshots",
     "a number above 0", FIELD(max_snapshots), option_parse_count},
    {"split", "--split", 0, NULL, "write a complete file for each snapshot",
     ON_OR_OFF, FIELD(split), option_parse_flag},
    {"switch_output", "--switch-output", 0, NULL, "start a new file at each SIGUSR2",
     "signal (to switch by size or time, send SIGUSR2 from a script)", ALL_FIELDS, option_parse_switch_output},
    {"overwrite", "--overwrite", 0, NULL, "keep only the newest samples and trace",
     ON_OR_OFF, FIELD(overwrite), option_parse_flag},
    {"aux_sample", "--aux-sample", 0, NULL, "put the newest trace in each sample; =8K sets how much",
     "on, off or a size", FIELD(aux_sample), option_parse_sized_flag},
    {"filter", "--filter", 0, "FILTER", "address filters, in perf's syntax",
     "filters, such as \"filter main @ ./app\"", FIELD(filters), option_parse_list},
    {"function", "--function", 0, "FUNCTION", "trace only inside NAME[@FILE]",
     A_FUNCTION, FIELD(functions), option_parse_list},
    {"binary", "--binary", 0, "FILE", "trace only inside this program or library",
     "a program or a library", FIELD(binaries), option_parse_list},
    {"resume_on", "--resume-on", 0, "FUNCTION", "start paused, and trace from each call of FUNCTION",
     A_FUNCTION, FIELD(resume_on), option_parse_text},
    {"pause_on", "--pause-on", 0, "FUNCTION", "pause the trace at each call of FUNCTION",
     A_FUNCTION, FIELD(pause_on), option_parse_text},
    {"kcore", "--kcore", 0, NULL, "write a directory, with a copy of the kernel's code",
     ON_OR_OFF, FIELD(kcore), option_parse_flag},
    {"no_buildid", "--no-buildid", 'B', NULL, "store no build IDs; implies -N",
     ON_OR_OFF, FIELD(no_build_id), option_parse_flag},
    {"no_buildid_cache", "--no-buildid-cache", 'N', NULL, "keep no copies of the code in ~/.debug",
     ON_OR_OFF, FIELD(no_build_id_cache), option_parse_flag},
    {"dump", "--dump", 0, "N|all", "packets to show afterwards (default: 10)",
     "a number, or all", FIELD(dump), option_parse_dump},
    {"quiet", "--quiet", 'q', NULL, "show nothing afterwards but warnings and loss",
     ON_OR_OFF, FIELD(quiet), option_parse_flag},
    {"strict", "--strict", 0, NULL, "exit with 3 if the command succeeds but the trace is not complete",
     ON_OR_OFF, FIELD(strict), option_parse_flag},
    {"verbose", "--verbose", 'v', NULL, "show the perf_event_attr of each event, and a longer summary",
     ON_OR_OFF, FIELD(verbose), option_parse_flag},
    {"sample_identifier", "--sample-identifier", 0, NULL, "put the event's ID in every record (always on)",
     ALWAYS_ON, ALL_FIELDS, option_parse_always_on},
    {"buildid_all", "--buildid-all", 0, NULL, "store the build IDs of all mapped files (always on)",
     ALWAYS_ON, ALL_FIELDS, option_parse_always_on},
    {"no_bpf_event", "--no-bpf-event", 0, NULL, "do not record BPF events (always on)",
     ALWAYS_ON, ALL_FIELDS, option_parse_always_on},
    {0},
};
/* clang-format on */

void record_option_apply(struct record_options *options, const struct record_option *option,
                         const char *value, struct source_location location,
                         struct problems *problems)
{
    const char *name = location.line ? option->key : "this option";

    if (!value && option->argument)
        problem_error(problems, location, option->key, "%s needs %s", name, option->expected);
    else if (!option->parse(value ?: "on", location, (char *)options + option->offset))
        problem_error(problems, location, option->key, "%s needs %s, not \"%s\"", name,
                      option->expected, value);
}

const struct record_option *record_option_find(const char *key)
{
    for (const struct record_option *option = record_option_table; option->key; option++) {
        if (text_same_name(option->key, key))
            return option;
    }
    return NULL;
}

void record_options_set(struct record_options *options, const struct setting *setting,
                        struct problems *problems)
{
    const struct record_option *option = record_option_find(setting->name);
    struct suggestion suggestion = {.typed = setting->name};

    if (option) {
        record_option_apply(options, option, setting->value, setting->location, problems);
        return;
    }
    for (option = record_option_table; option->key; option++)
        suggestion_offer(&suggestion, option->key);
    problem_error(
        problems, setting->location, setting->name, "[record] has no key \"%s\". %s", setting->name,
        suggestion_advice(&suggestion, "Its keys are the options in \"auxcap record --help\""));
}

const char *record_option_list(const struct record_options *options,
                               const struct record_option *option)
{
    const struct text_option *field = (const void *)((const char *)options + option->offset);

    return option->parse == option_parse_list ? field->text : NULL;
}

bool record_option_takes_suffix(const struct record_option *option)
{
    return option->parse == option_parse_snapshot;
}

void record_options_free(struct record_options *options)
{
    for (const struct record_option *option = record_option_table; option->key; option++) {
        if (option->parse == option_parse_text || option->parse == option_parse_list ||
            option->parse == option_parse_cpus)
            free(((struct text_option *)((char *)options + option->offset))->text);
    }
}
