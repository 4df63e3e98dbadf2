/* The validator's verdict on random settings, against a second statement of the driver's rules. */
#include "config/event_string.h"
#include "pmu/base/text.h"
#include "pmu/event/validate.h"
#include "pmu/machine/machine.h"
#include "tests/unit/pt_rules.h"

#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const struct {
    const char *name;
    unsigned shift, width;
} terms[] = {
    {"pt", 0, 1},      {"cyc", 1, 1},         {"pwr_evt", 4, 1},     {"fup_on_ptw", 5, 1},
    {"mtc", 9, 1},     {"tsc", 10, 1},        {"noretcomp", 11, 1},  {"ptw", 12, 1},
    {"branch", 13, 1}, {"mtc_period", 14, 4}, {"cyc_thresh", 19, 4}, {"psb_period", 24, 4},
    {"event", 31, 1},  {"notnt", 55, 1},
};

/* Runs the validator on "intel_pt/TERMS/". Returns whether it accepts them. */
static bool validate(const struct pmu *pmu, const char *text, uint64_t *config)
{
    struct problems problems = {0};
    struct event_config event;
    setting_list settings = {0};

    setting_add_terms(&settings, text, IN_FILE("-e"));
    event_config_init(&event, pmu, NO_LOCATION);
    validate_trace(&event, &settings, &(struct trace_context){.per_cpu = true}, &problems);
    *config = event.words[0];

    const bool accepted = !problems.errors;
    event_config_free(&event);
    setting_list_free(&settings);
    problems_free(&problems);
    return accepted;
}

/* Sets a few terms at random in `config`, and returns them as text: by name, or as a whole word. */
static char *random_terms(uint64_t *seed, uint64_t *config)
{
    char *text = xstrdup("");

    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        const uint64_t mask = (1U << terms[i].width) - 1;
        const uint64_t value = random_next(seed) & mask;

        if (random_below(seed, 5))
            continue;
        *config = (*config & ~(mask << terms[i].shift)) | value << terms[i].shift;
        text_join(&text, ",", "%s=%" PRIu64, terms[i].name, value);
    }
    if (random_below(seed, 4))
        return text;
    free(text);
    *config ^= random_below(seed, 2) << random_below(seed, 64);
    return xasprintf("config=%" PRIu64, *config);
}

/* Returns how many of the settings were accepted. `defaults` may be 0, for whatever they are. */
static int compare(const char *path, const struct pt_cpu *cpu, uint64_t defaults, int rounds)
{
    struct problems problems = {0};
    struct machine *machine = machine_open(path, &problems);
    uint64_t seed = 3, config;
    int accepted = 0;

    assert_non_null(machine);

    const pmu_list found = machine_find(machine, "intel_pt");
    assert_true(validate(found.items[0], "", &config));
    assert_false(pt_driver_refuses(cpu, config));
    assert_int_equal(config, defaults ? defaults : config);
    defaults = config;

    while (rounds--) {
        uint64_t expected = defaults;
        AUTO_FREE char *text = random_terms(&seed, &expected);
        const bool verdict = validate(found.items[0], text, &config);

        if (verdict == pt_driver_refuses(cpu, expected))
            print_error("%s: intel_pt/%s/\n", path, text);
        assert_int_equal(verdict, !pt_driver_refuses(cpu, expected));
        assert_int_equal(config, expected);
        accepted += verdict;
    }
    free(found.items);
    machine_close(machine);
    return accepted;
}

TEST(verdict_is_the_drivers_on_every_machine)
{
    enum { ROUNDS = 3000 };
    static const struct {
        const char *path;
        struct pt_cpu cpu;
        uint64_t defaults;
    } machines[] = {
        {"tests/machines/broadwell.txt", {.is_broadwell = 1}, 0x2401},
        {"tests/machines/skylake-laptop.txt",
         {1, 1, 0, 0, 0, 0, 0x249, 0x3fff, 0x3f, 0},
         0x300e601},
        {"tests/machines/geminilake-atom.txt",
         {1, 1, 1, 1, 0, 0, 0x249, 0xffff, 0x3f, 0},
         0x300e601},
        {"tests/machines/alderlake-hybrid.txt",
         {1, 1, 1, 0, 0, 0, 0x249, 0x3f, 0x3f, 0},
         0x300e601},
        {"tests/machines/sapphirerapids-2s.txt",
         {1, 1, 1, 0, 0, 0, 0x249, 0x3f, 0x3f, 0},
         0x300e601},
    };

    for (size_t i = 0; i < COUNT_OF(machines); i++)
        assert_in_range(compare(machines[i].path, &machines[i].cpu, machines[i].defaults, ROUNDS),
                        ROUNDS / 10, ROUNDS * 9 / 10);
}

static void write_machine(FILE *file, const struct pt_cpu *cpu)
{
    fprintf(file,
            "intel_pt/type:8\nintel_pt/caps/psb_cyc:%llx\nintel_pt/caps/mtc:%llx\n"
            "intel_pt/caps/ptwrite:%llx\nintel_pt/caps/power_event_trace:%llx\n"
            "intel_pt/caps/event_trace:%llx\nintel_pt/caps/tnt_disable:%llx\n"
            "intel_pt/caps/mtc_periods:%llx\nintel_pt/caps/cycle_thresholds:%llx\n"
            "intel_pt/caps/psb_periods:%llx\nintel_pt/caps/topa_multiple_entries:%d\n",
            cpu->psb_cyc, cpu->mtc, cpu->ptwrite, cpu->power_event_trace, cpu->event_trace,
            cpu->tnt_disable, cpu->mtc_periods, cpu->cycle_thresholds, cpu->psb_periods,
            !cpu->is_broadwell);
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        fprintf(file, "intel_pt/format/%s:config:%u-%u\n", terms[i].name, terms[i].shift,
                terms[i].shift + terms[i].width - 1);
    fflush(file);
}

static uint64_t random_mask(uint64_t *seed)
{
    return random_below(seed, 5) ? random_below(seed, 0x10000) : 0;
}

/* Real CPUs have few kinds of caps. These have holes in their masks, and masks without 0. */
TEST(verdict_is_the_drivers_with_random_caps)
{
    uint64_t seed = 4;
    int accepted = 0;

    for (int round = 0; round < 100; round++) {
        const uint64_t flags = random_next(&seed);
        struct pt_cpu cpu = {flags & 1,
                             flags >> 1 & 1,
                             flags >> 2 & 1,
                             flags >> 3 & 1,
                             flags >> 4 & 1,
                             flags >> 5 & 1,
                             .is_broadwell = flags >> 6 & 1};
        FILE *file = tmpfile();
        AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fileno(file));

        cpu.mtc_periods = random_mask(&seed);
        cpu.cycle_thresholds = random_mask(&seed);
        cpu.psb_periods = random_mask(&seed);
        write_machine(file, &cpu);
        accepted += compare(path, &cpu, 0, 150);
        fclose(file);
    }
    assert_in_range(accepted, 1500, 13500);
}

int main(void)
{
    const struct CMUnitTest pt_validator[] = {
        cmocka_unit_test(verdict_is_the_drivers_on_every_machine),
        cmocka_unit_test(verdict_is_the_drivers_with_random_caps),
    };

    return cmocka_run_group_tests(pt_validator, NULL, NULL);
}
