/* Which orders of records mean that a shared sink has dropped its trace. */
#include "src/capture/perf/gaps/sink_race.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum step_kind { END, START, IN, OUT, EXIT, AUX, SAME_AUX, JUDGE };
enum { CPUS = 3 };

struct step {
    enum step_kind kind;
    unsigned cpu;
    uint64_t microseconds;
};

static uint64_t count_races(const struct step *step)
{
    static const struct perf_event_header headers[] = {
        [START] = {.type = PERF_RECORD_ITRACE_START},
        [IN] = {.type = PERF_RECORD_SWITCH},
        [OUT] = {.type = PERF_RECORD_SWITCH, .misc = PERF_RECORD_MISC_SWITCH_OUT},
        [EXIT] = {.type = PERF_RECORD_EXIT},
        [AUX] = {.type = PERF_RECORD_AUX},
        [SAME_AUX] = {.type = PERF_RECORD_AUX},
    };
    struct sink_race race = {0};
    struct tracer_run latest[CPUS] = {0};

    for (uint64_t checksum = 0; step->kind != END; step++) {
        if (step->kind == AUX || step->kind == SAME_AUX)
            latest[step->cpu].checksum = checksum += step->kind == AUX;
        if (step->kind == JUDGE)
            sink_race_judge(&race, latest, CPUS, 1000 * step->microseconds);
        else
            sink_race_note(&race, &latest[step->cpu], &headers[step->kind],
                           1000 * step->microseconds);
    }
    sink_race_judge(&race, latest, CPUS, UINT64_MAX);
    free(race.runs.items);
    return race.count;
}

/* Both tracers run at first. */
#define RACES(...) \
    count_races((struct step[]){{START, 1, 10}, {START, 0, 20}, __VA_ARGS__, {END, 0, 0}})

TEST(two_stops_without_an_aux_record_are_a_race)
{
    assert_int_equal(RACES({OUT, 1, 1338}, {OUT, 0, 1390}, {START, 1, 1844}, {IN, 1, 2040}), 1);
    assert_int_equal(RACES({EXIT, 1, 500}, {EXIT, 0, 503}), 1);
}

TEST(an_aux_record_from_either_cpu_is_a_delivery)
{
    assert_int_equal(RACES({OUT, 1, 500}, {OUT, 0, 503}, {AUX, 0, 510}), 0);
    assert_int_equal(RACES({OUT, 1, 500}, {OUT, 0, 503}, {AUX, 1, 510}), 0);
    assert_int_equal(RACES({EXIT, 1, 500}, {AUX, 0, 501}, {EXIT, 0, 503}), 0);
}

TEST(another_tracer_keeps_the_sink)
{
    assert_int_equal(RACES({START, 2, 30}, {OUT, 1, 500}, {OUT, 0, 503}), 0);
    assert_int_equal(RACES({START, 2, 30}, {OUT, 1, 500}, {OUT, 0, 503}, {START, 2, 900}), 0);
    assert_int_equal(RACES({OUT, 1, 500}, {OUT, 0, 600}, {START, 1, 602}), 0);
    assert_int_equal(RACES({OUT, 1, 500}, {OUT, 0, 503}, {IN, 0, 504}), 0);
}

TEST(switches_of_a_disabled_trace_are_no_stops)
{
    assert_int_equal(RACES({OUT, 1, 500}, {OUT, 0, 2000}, {IN, 0, 5000}, {IN, 1, 5000},
                           {OUT, 1, 6000}, {OUT, 0, 6003}),
                     0);
}

TEST(stops_that_are_far_apart_found_the_sink_empty)
{
    assert_int_equal(RACES({OUT, 1, 500}, {OUT, 0, 5000}), 0);
}

/* The second tracer starts while the first is being stopped. */
#define AFTER_A_LATE_START(...)                                                          \
    RACES({OUT, 0, 100}, {OUT, 1, 500}, {START, 0, 505}, {AUX, 1, 510}, {START, 1, 600}, \
          {OUT, 1, 700}, {JUDGE, 0, 700}, __VA_ARGS__)

TEST(an_etr_repeats_its_trace_after_a_late_start)
{
    assert_int_equal(AFTER_A_LATE_START({OUT, 0, 9000}, {SAME_AUX, 0, 9010}), 1);
    assert_int_equal(AFTER_A_LATE_START({OUT, 0, 9000}, {AUX, 0, 9010}), 0);
}

TEST(an_etf_delivers_nothing_after_a_late_start)
{
    assert_int_equal(
        RACES({OUT, 0, 100}, {OUT, 1, 500}, {START, 0, 505}, {AUX, 1, 510}, {OUT, 0, 9000}), 1);
    assert_int_equal(
        RACES({OUT, 0, 100}, {OUT, 1, 500}, {AUX, 1, 510}, {START, 0, 600}, {OUT, 0, 9000}), 0);
}

TEST(a_race_counts_once_wherever_a_drain_falls)
{
    for (uint64_t until = 495; until < 510; until++)
        assert_int_equal(RACES({OUT, 1, 500}, {OUT, 0, 503}, {START, 1, 700}, {JUDGE, 0, until},
                               {JUDGE, 0, 700}),
                         1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_stops_without_an_aux_record_are_a_race),
        cmocka_unit_test(an_aux_record_from_either_cpu_is_a_delivery),
        cmocka_unit_test(another_tracer_keeps_the_sink),
        cmocka_unit_test(switches_of_a_disabled_trace_are_no_stops),
        cmocka_unit_test(stops_that_are_far_apart_found_the_sink_empty),
        cmocka_unit_test(an_etr_repeats_its_trace_after_a_late_start),
        cmocka_unit_test(an_etf_delivers_nothing_after_a_late_start),
        cmocka_unit_test(a_race_counts_once_wherever_a_drain_falls),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
