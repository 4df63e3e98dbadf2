#include "config/options.h"

#include "config/option_values.h"
#include "pmu/base/suggest.h"
#include "pmu/base/text.h"

#define FIELD(name) offsetof(struct record_options, name)
#define ALL_FIELDS 0
#define ON_OR_OFF "on or off"
#define A_SIZE "a size, such as 512K or 4M"
#define A_FUNCTION "a function, as NAME or NAME@FILE"
#define A_COUNT "a number above 0"

/* clang-format off */
const struct record_option record_option_table[] = {
    {"scope", "--scope", 0, "SCOPE", "what to trace: user, kernel or both",
     "user, kernel or both", FIELD(scope), parse_scope},
    {"all_user", "--all-user", 0, NULL, "the same as --scope user",
     ON_OR_OFF, FIELD(scope), parse_all_user},
    {"all_kernel", "--all-kernel", 0, NULL, "the same as --scope kernel",
     ON_OR_OFF, FIELD(scope), parse_all_kernel},
    {"pid", "--pid", 0, "PID,...", "trace these running processes",
     "process IDs, such as 412,980", FIELD(pids), parse_list},
    {"tid", "--tid", 't', "TID,...", "trace these running threads alone",
     "thread IDs, such as 412,415", FIELD(tids), parse_list},
    {"all_cpus", "--all-cpus", 'a', NULL, "trace all tasks",
     ON_OR_OFF, FIELD(all_cpus), parse_flag},
    {"cpu", "--cpu", 'C', "LIST", "trace all tasks, or those named, on these CPUs",
     "a list of CPUs, such as 0,2-3", FIELD(cpus), parse_cpus},
    {"per_thread", "--per-thread", 0, NULL, "a buffer for each thread that is there at the start",
     ON_OR_OFF, FIELD(per_thread), parse_flag},
    {"aux_size", "--aux-size", 0, "SIZE", "size of each trace buffer",
     A_SIZE, FIELD(aux_size), parse_byte_size},
    {"data_size", "--data-size", 0, "SIZE", "size of each buffer for samples and sideband",
     A_SIZE, FIELD(data_size), parse_byte_size},
    {"mmap_pages", "--mmap-pages", 'm', "DATA[,AUX]", "both sizes, in pages or with a unit",
     "DATA[,AUX], each a count of pages or a size, such as 128,4M", ALL_FIELDS, parse_mmap_pages},
    {"switch_events", "--switch-events", 0, NULL, "record context switches, needed or not",
     ON_OR_OFF, FIELD(switch_events), parse_flag},
    {"timestamp", "--timestamp", 'T', NULL, "put the time in every record, also per thread",
     ON_OR_OFF, FIELD(timestamp), parse_flag},
    {"count", "--count", 'c', "N", "take a sample every N events",
     A_COUNT, ALL_FIELDS, parse_period},
    {"freq", "--freq", 'F', "N", "take N samples a second (4000 unless told)",
     A_COUNT, ALL_FIELDS, parse_frequency},
    {"call_chains", "--call-chains", 'g', NULL, "add frame-pointer call chains to samples",
     ON_OR_OFF, FIELD(call_graph), parse_flag},
    {"delay", "--delay", 'D', "TIME", "start tracing that much later; -1 waits for enable",
     "milliseconds, a time such as 2s, or -1", FIELD(delay), parse_delay},
    {"duration", "--duration", 0, "TIME", "stop after tracing for so long",
     "seconds, or a time such as 250ms", FIELD(duration), parse_duration},
    {"max_size", "--max-size", 0, "SIZE", "stop once so much is recorded",
     A_SIZE, FIELD(max_size), parse_byte_size},
    {"control", "--control", 0, "ENDS", "take perf's commands from fifo:CTL[,ACK] or fd:N[,M]",
     "fifo:CTL[,ACK] or fd:N[,M]", FIELD(control), parse_text},
    {"ready_fd", "--ready-fd", 0, "N", "write a line to that descriptor once tracing is live",
     "the number of an open descriptor, such as 3", FIELD(ready_fd), parse_descriptor},
    {"mode", "--mode", 0, "full|snapshot", "keep all of the trace, or only snapshots",
     "full or snapshot", FIELD(snapshot), parse_mode},
    {"snapshot", "--snapshot", 'S', NULL, "keep only snapshots; -S1M limits them, -Se adds one at exit",
     "on, off, a size, e, or e and a size", FIELD(snapshot), parse_snapshot},
    {"snapshot_on", "--snapshot-on", 0, "FUNCTION", "take a snapshot when it is called",
     A_FUNCTION, FIELD(snapshot_on), parse_text},
    {"slower_than", "--slower-than", 0, "TIME", "take it only after a call that took so long",
     "a time with a unit, such as 5ms", FIELD(slower_than), parse_latency},
    {"split", "--split", 0, NULL, "write a complete file for each snapshot",
     ON_OR_OFF, FIELD(split), parse_flag},
    {"aux_sample", "--aux-sample", 0, NULL, "put the newest trace in each sample; =8K sets how much",
     "on, off or a size", FIELD(aux_sample), parse_sized_flag},
    {"filter", "--filter", 0, "FILTER", "address filters, in perf's syntax",
     "filters, such as \"filter main @ ./app\"", FIELD(filters), parse_list},
    {"function", "--function", 0, "FUNCTION", "trace only inside NAME[@FILE]",
     A_FUNCTION, FIELD(functions), parse_list},
    {"binary", "--binary", 0, "FILE", "trace only inside this program or library",
     "a program or a library", FIELD(binaries), parse_list},
    {"resume_on", "--resume-on", 0, "FUNCTION", "start paused, and trace from each call of it",
     A_FUNCTION, FIELD(resume_on), parse_text},
    {"pause_on", "--pause-on", 0, "FUNCTION", "pause the trace at each call of it",
     A_FUNCTION, FIELD(pause_on), parse_text},
    {"kcore", "--kcore", 0, NULL, "write a directory, with a copy of the kernel's code",
     ON_OR_OFF, FIELD(kcore), parse_flag},
    {"no_buildid_cache", "--no-buildid-cache", 'N', NULL, "keep no copies of the code in ~/.debug",
     ON_OR_OFF, FIELD(no_build_id_cache), parse_flag},
    {"dump", "--dump", 0, "N|all", "packets to show afterwards (10 unless told)",
     "a number, or all", FIELD(dump), parse_dump},
    {"quiet", "--quiet", 'q', NULL, "show nothing afterwards but warnings and loss",
     ON_OR_OFF, FIELD(quiet), parse_flag},
    {0},
};
/* clang-format on */

void record_option_apply(struct record_options *options, const struct record_option *option,
                         const char *value, struct place place, struct problems *problems)
{
    const char *name = place.line ? option->key : "this option";

    if (!value && option->argument)
        problem_error(problems, place, option->key, "%s needs %s", name, option->expected);
    else if (!option->parse(text_or(value, "on"), place, (char *)options + option->offset))
        problem_error(problems, place, option->key, "%s needs %s, not \"%s\"", name,
                      option->expected, value);
}

const struct record_option *record_option_find(const char *key)
{
    for (const struct record_option *option = record_option_table; option->key; option++) {
        if (same_name(option->key, key))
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
        record_option_apply(options, option, setting->value, setting->place, problems);
        return;
    }
    for (option = record_option_table; option->key; option++)
        suggestion_offer(&suggestion, option->key);
    problem_error(
        problems, setting->place, setting->name, "[record] has no key \"%s\". %s", setting->name,
        suggestion_advice(&suggestion, "Its keys are the options in \"auxcap record --help\""));
}

const char *record_option_list(const struct record_options *options,
                               const struct record_option *option)
{
    const struct text_option *field = (const void *)((const char *)options + option->offset);

    return option->parse == parse_list ? field->text : NULL;
}

bool record_option_takes_suffix(const struct record_option *option)
{
    return option->parse == parse_snapshot;
}

void record_options_free(struct record_options *options)
{
    for (const struct record_option *option = record_option_table; option->key; option++) {
        if (option->parse == parse_text || option->parse == parse_list ||
            option->parse == parse_cpus)
            free(((struct text_option *)((char *)options + option->offset))->text);
    }
}
