/* Prints each perf_event_attr of a plan, with the names that the kernel's header uses. */
#include "src/cli/check/print_attrs.h"

#include "pmu/base/text.h"

#include <inttypes.h>

/* The names of bits, from bit 0 up, separated by spaces. A field of two bits has its name twice. */
static const char sample_type_names[] =
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER "
    "WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX";
static const char read_format_names[] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
static const char branch_type_names[] =
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP "
    "CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX";
static const char flag_names[] =
    "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap "
    "comm freq inherit_stat enable_on_exec task watermark precise_ip precise_ip mmap_data "
    "sample_id_all exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user "
    "mmap2 comm_exec use_clockid context_switch write_backward namespaces ksymbol bpf_event "
    "aux_output cgroup text_poke build_id inherit_thread remove_on_exec sigtrap";

enum { FLAGS_WORD = 5 };

static void print_field(struct outbuf *out, const char *name, const char *value)
{
    outbuf_line(out, "  %-26s %s", name, value);
}

static void print_number(struct outbuf *out, const char *name, uint64_t value, bool in_hex)
{
    AUTO_FREE char *text = xasprintf(in_hex ? "%#" PRIx64 : "%" PRIu64, value);

    if (value)
        print_field(out, name, text);
}

static void print_mask(struct outbuf *out, const char *field, uint64_t mask, const char *bit_names)
{
    AUTO_FREE char *names = xstrdup(bit_names);
    AUTO_FREE char *text = NULL;

    for (char *rest = names; mask; mask >>= 1) {
        const char *name = strsep(&rest, " ");

        if (mask & 1)
            text_join(&text, "|", "%s", name ?: "?");
    }
    if (text)
        print_field(out, field, text);
}

/* The bit fields are read from their word, because older kernel headers lack some of them. */
static void print_flags(struct outbuf *out, const union event_attr *attr)
{
    AUTO_FREE char *names = xstrdup(flag_names);
    uint64_t flags = attr->words[FLAGS_WORD];

    for (char *rest = names, *name; (name = strsep(&rest, " ")); flags >>= 1) {
        if (!streq(name, "precise_ip"))
            print_number(out, name, flags & 1, false);
    }
    print_number(out, "precise_ip", attr->fields.precise_ip, false);
}

static void print_attr(const struct planned_event *event, struct outbuf *out)
{
    const struct perf_event_attr *attr = &event->attr.fields;

    print_number(out, "type", attr->type, false);
    print_number(out, "size", attr->size, false);
    for (unsigned word = 0; word < CONFIG_WORDS; word++)
        print_number(out, format_word_name(word), event->attr.words[attr_config_index(word)], true);
    print_number(out, attr->freq ? "sample_freq" : "sample_period", attr->sample_period, false);
    print_mask(out, "sample_type", attr->sample_type, sample_type_names);
    print_mask(out, "read_format", attr->read_format, read_format_names);
    print_flags(out, &event->attr);
    print_number(out, attr->watermark ? "wakeup_watermark" : "wakeup_events", attr->wakeup_events,
                 false);
    print_number(out, "bp_type", attr->bp_type, false);
    print_mask(out, "branch_sample_type", attr->branch_sample_type, branch_type_names);
    print_number(out, "sample_regs_user", attr->sample_regs_user, true);
    print_number(out, "clockid", (uint64_t)attr->clockid, false);
    print_number(out, "aux_watermark", attr->aux_watermark, false);
    print_number(out, "sample_max_stack", attr->sample_max_stack, false);
    print_number(out, "aux_sample_size", attr->aux_sample_size, false);
    print_number(out, "aux_action", event->config.aux_action, false);
}

void print_attrs(const struct plan *plan, struct outbuf *out)
{
    array_each (event, &plan->events) {
        outbuf_line(out, "perf_event_attr of %s:", event->name);
        print_attr(event, out);
    }
}
