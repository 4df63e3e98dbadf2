/* HiSilicon PCIe Tune and Trace: the headers of the packets on a PCIe core's links. */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/event/validate.h"

enum {
    FILTER_IS_PORT = 1 << 19,
    FILTER_RESERVED = 7 << 16,
    INBOUND = 0,
    OUTBOUND = 1,
    FORMAT_8DW = 1,
};

struct pci_address {
    uint64_t bus, slot, function;
};

/* Parses a PCI address such as "0000:01:00.1". The domain is optional. */
static bool parse_address(const char *text, struct pci_address *address)
{
    const char *colon = strchr(text, ':');

    if (colon && strchr(colon + 1, ':'))
        text = colon + 1;
    return number_scan_digits(&text, 16, &address->bus) && *text++ == ':' &&
           number_scan_digits(&text, 16, &address->slot) && *text++ == '.' &&
           number_scan_digits(&text, 16, &address->function) && !*text && address->bus <= 0xff &&
           address->slot <= 0x1f && address->function <= 7;
}

static uint64_t filter_of(struct pci_address address, bool is_port)
{
    return is_port ? FILTER_IS_PORT | bit(2 * (address.slot & 7))
                   : address.bus << 8 | address.slot << 3 | address.function;
}

static bool guess_requester(const char *name, uint64_t *value)
{
    struct pci_address address;

    if (!parse_address(name, &address))
        return false;
    *value = filter_of(address, false);
    return true;
}

/*
 * Returns whether the directory exists. Only root can read a filter's file, so for other users the
 * value is computed from the file's name.
 */
static bool add_filters(const struct pmu *pmu, const char *directory, bool are_ports,
                        struct term_domain *domain)
{
    string_list names = sysfs_list(pmu->sysfs, "%s/%s", pmu->name, directory);
    const bool exists = names.count;

    array_each (name, &names) {
        AUTO_FREE char *path = xasprintf("%s/%s", directory, *name);
        struct pci_address address;
        uint64_t value;

        if (parse_address(*name, &address))
            term_domain_name(
                domain, *name,
                pmu_read_hex(pmu, path, &value) ? value : filter_of(address, are_ports), are_ports);
    }
    string_list_free(&names);
    return exists;
}

static void narrow_filter(const struct event_config *config, struct term_domain *domain)
{
    const bool has_ports = add_filters(config->pmu, "root_port_filters", true, domain);
    const bool has_requesters = add_filters(config->pmu, "requester_filters", false, domain);

    domain->names_only = has_ports && has_requesters;
    if (!domain->names_only) {
        domain->forbidden_bits = FILTER_RESERVED;
        term_domain_unchecked(domain, has_ports ? "requester_filters" : "root_port_filters");
    }
}

static void narrow_type(const struct event_config *config, struct term_domain *domain)
{
    (void)config;
    domain->min = 1;
    domain->max = 7;
    term_domain_name(domain, "posted", 1, true);
    term_domain_name(domain, "non-posted", 2, true);
    term_domain_name(domain, "completion", 4, true);
}

static void narrow_direction(const struct event_config *config, struct term_domain *domain)
{
    (void)config;
    domain->max = 3;
    term_domain_name(domain, "inbound", INBOUND, false);
    term_domain_name(domain, "outbound", OUTBOUND, false);
}

static void narrow_format(const struct event_config *config, struct term_domain *domain)
{
    (void)config;
    domain->max = FORMAT_8DW;
    term_domain_name(domain, "4dw", 0, false);
    term_domain_name(domain, "8dw", FORMAT_8DW, false);
}

static char *explain_direction(uint64_t value)
{
    static const char *const meanings[] = {
        "inbound (4dw only)", "outbound",
        "inbound except type A completions (with 4dw, outbound too)",
        "inbound type A completions (with 4dw, outbound too)"};

    return xstrdup(meanings[value & 3]);
}

static const struct term_rule terms[] = {
    {.name = "filter",
     .meaning = "the root ports, or the one requester, whose packets are traced. Required",
     .takes_list = true,
     .narrow = narrow_filter,
     .guess = guess_requester},
    {.name = "type",
     .meaning = "the types of packet to trace; outbound allows only one type. Required",
     .takes_list = true,
     .narrow = narrow_type},
    {.name = "direction",
     .meaning = "the direction, seen from the root port. Type B completions answer DMA and "
                "peer-to-peer reads; all other completions are type A",
     .narrow = narrow_direction,
     .explain = explain_direction},
    {.name = "format",
     .meaning = "4dw for 16-byte entries, or 8dw for 32-byte entries with the TLP prefix and a "
                "full timestamp",
     .narrow = narrow_format},
    {0},
};

static bool matches_terms(const struct pmu *pmu, const setting_list *settings)
{
    struct problems ignored = {0};
    struct event_config config;

    event_config_init(&config, pmu, NO_LOCATION);
    terms_apply(&config, settings, &ignored);

    const bool matches = event_config_is_given(&config, "filter") &&
                         !event_config_was_refused(&config, "filter") &&
                         term_is_valid(&config, "filter");
    event_config_free(&config);
    problems_free(&ignored);
    return matches;
}

/* The driver accepts these combinations, but the hardware's manual forbids them. */
static void check_direction(const struct event_config *config, struct problems *problems)
{
    const uint64_t direction = event_config_get(config, "direction");
    const uint64_t type = event_config_get(config, "type");
    const bool is_8dw = event_config_get(config, "format") == FORMAT_8DW;
    const bool has_outbound = direction == OUTBOUND || (direction != INBOUND && !is_8dw);

    if (is_8dw && direction == INBOUND)
        term_error(config, problems, "direction",
                   "direction 0 is reserved with the 8dw format. For inbound packets use 2 or 3");
    if (has_outbound && direction <= 3 && type <= 7 && (type & (type - 1)))
        term_error(config, problems, "type",
                   "outbound packets can be traced for one type only. Choose posted, non-posted or "
                   "completion");
}

static void check(struct event_config *config, const struct trace_context *context,
                  struct problems *problems)
{
    (void)context;
    validate_require_term(config, "filter", problems);
    validate_require_term(config, "type", problems);
    if (event_config_get(config, "filter") == FILTER_IS_PORT && term_is_valid(config, "filter"))
        term_error(config, problems, "filter",
                   "this filter selects no root port. Set the bit of a root port, or give the "
                   "port's PCI address");
    check_direction(config, problems);
    validate_warn_of_stray_bits(config, 0, problems);
}

static void write_info(const struct trace_run *run, word_list *words)
{
    *array_push(words) = run->config->pmu->type;
}

const struct family hisi_ptt_family = {
    .name = "hisi_ptt",
    .title = "HiSilicon PCIe Tune and Trace",
    .pmu_pattern = "hisi_ptt[0-9]*",
    .auxtrace_type = 6,
    .terms = terms,
    .files = (const char *const[]){"root_port_filters/*", "requester_filters/*", NULL},
    .caps.target = TRACES_ITS_DEVICE,
    /* The driver copies 4 MiB at a time, and after a stop aux_head is no longer aligned to that. */
    .caps.ends_when_full = true,
    .caps.min_aux_size = 16 * MIB,
    .open_hint = "the driver does not know this filter. The filter for a root port is 0x80000 plus "
                 "the port's bit, and the device must be on this PMU's PCIe core",
    .ops.matches_terms = matches_terms,
    .ops.check = check,
    .ops.write_info = write_info,
};
