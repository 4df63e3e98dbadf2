/* The trigger of --snapshot-on, with probe hits that arrive in the fake rings of two CPUs. */
#include "src/capture/perf/probe_hits.h"
#include "tests/unit/fake_ring.h"
#include "tests/unit/unit.h"

#include <string.h>

enum { SLOW = 1000, ANY_CALL = 10, ENTRY, RETURN, UNKNOWN_ID };

static struct planned_event probes[] = {{.probe.action = PROBE_SNAPSHOT},
                                        {.probe.action = PROBE_CALL_BEGINS},
                                        {.probe.action = PROBE_CALL_ENDS}};
static struct descriptor descriptors[] = {
    {.id = ANY_CALL, .event = 0}, {.id = ENTRY, .event = 1}, {.id = RETURN, .event = 2}};
static const struct plan plan = {.events = {probes, 3}};
static struct fake_ring rings[2];
static struct perf_mmap mmaps[2];
static const struct evlist evlist = {
    .plan = &plan, .descriptors = {descriptors, 3}, .trigger_mmaps = {mmaps, 2}};
static struct trigger trigger;

static int set_up(__attribute__((unused)) void **state)
{
    memset(rings, 0, sizeof rings);
    for (int cpu = 0; cpu < 2; cpu++)
        mmaps[cpu].data = fake_ring_map(&rings[cpu]);
    trigger = (struct trigger){.min_duration_ns = SLOW};
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    trigger_free(&trigger);
    return 0;
}

static void hit(int cpu, uint64_t id, uint64_t tid, uint64_t time)
{
    FAKE_RECORD(&rings[cpu], PERF_RECORD_SAMPLE, id, tid << 32 | tid, time);
}

static bool fires(void)
{
    probe_hits_feed_trigger(&evlist, &trigger);
    trigger_evaluate(&trigger);

    const bool has_fired = trigger.fired.count;
    trigger.fired.count = 0;
    return has_fired;
}

TEST(a_hit_fires_once)
{
    hit(0, UNKNOWN_ID, 1, 4);
    assert_false(fires());
    hit(1, ANY_CALL, 1, 5);
    assert_true(fires());
    assert_false(fires());
    assert_int_equal(rings[1].tail, rings[1].head);
}

TEST(only_slow_calls_fire_wherever_the_ring_wraps)
{
    rings[0].head = mmaps[0].data.position = 16;
    for (uint64_t call = 0; call < 300; call++) {
        hit(0, ENTRY, 1, call * 2 * SLOW);
        hit(0, RETURN, 1, call * 2 * SLOW + SLOW - call % 2);
        assert_int_equal(fires(), call % 2 == 0);
    }
}

TEST(a_call_can_return_on_another_cpu)
{
    hit(1, ENTRY, 1, 0);
    hit(0, RETURN, 1, SLOW);
    assert_true(fires());
}

TEST(a_return_matches_the_innermost_call_of_its_thread)
{
    hit(0, ENTRY, 1, 0);
    hit(0, ENTRY, 1, SLOW);
    hit(0, RETURN, 2, SLOW + 1);
    hit(0, RETURN, 1, SLOW + 2);
    assert_false(fires());
    hit(0, RETURN, 1, SLOW + 3);
    assert_true(fires());
}

TEST(a_full_ring_discards_the_open_calls_but_not_the_calls_before)
{
    hit(0, ENTRY, 1, 0);
    hit(0, ENTRY, 2, 0);
    hit(0, RETURN, 2, SLOW);
    while (rings[0].head < FAKE_RING_SIZE - 32)
        hit(0, ENTRY, 3, SLOW);
    hit(1, RETURN, 1, 2 * SLOW);
    assert_true(fires());
    assert_true(trigger.has_lost_hits);
    hit(0, RETURN, 3, 3 * SLOW);
    assert_false(fires());
    assert_int_equal(trigger.fired_count, 1);
}

static void hit_in_frame(enum probe_action action, uint64_t frame, uint64_t caller, uint64_t time)
{
    trigger_add_hit(&trigger, (struct probe_hit){time, 1, action, 1, frame, caller});
}

TEST(a_call_without_an_exit_does_not_confuse_later_calls)
{
    enum { OUTER = 0x900, INNER = 0x800, CALLER = 1, OTHER_CALLER };

    /* An inner call throws, and the outer call catches the exception and is slow. */
    hit_in_frame(PROBE_CALL_BEGINS, OUTER, CALLER, 0);
    hit_in_frame(PROBE_CALL_BEGINS, INNER, CALLER, 10);
    hit_in_frame(PROBE_CALL_ENDS, OUTER, CALLER, SLOW + 5);
    assert_true(fires());
    assert_int_equal(trigger.slowest_ns, SLOW + 5);

    /* A function that the timed function tail-calls returns in the abandoned frame. */
    hit_in_frame(PROBE_CALL_ENDS, INNER, OTHER_CALLER, 2 * SLOW);
    /* Two quick calls use that frame. */
    for (uint64_t time = 3 * SLOW; time < 5 * SLOW; time += SLOW) {
        hit_in_frame(PROBE_CALL_BEGINS, INNER, CALLER, time);
        hit_in_frame(PROBE_CALL_ENDS, INNER, CALLER, time + 1);
    }
    assert_false(fires());
    assert_int_equal(trigger.call_count, 3);
    assert_int_equal(trigger.calls.count, 0);
}

TEST(hits_of_the_same_time_keep_their_order)
{
    enum { FRAME = 0x900, CALLER = 1 };

    /* The clock stands still from the end of a slow call through two quick calls. */
    for (uint64_t call = 0; call < 3; call++) {
        hit_in_frame(PROBE_CALL_BEGINS, FRAME, CALLER, call ? SLOW : 0);
        hit_in_frame(PROBE_CALL_ENDS, FRAME, CALLER, SLOW);
    }
    assert_true(fires());
    assert_int_equal(trigger.call_count, 3);
}

TEST(calls_that_never_return_are_dropped_oldest_first)
{
    for (uint64_t tid = 1; tid <= 8193; tid++) {
        hit(0, ENTRY, tid, tid);
        assert_false(fires());
    }
    hit(0, RETURN, 1, 20000);
    assert_false(fires());
    hit(0, RETURN, 2, 20001);
    assert_true(fires());
}

TEST(a_hit_of_the_second_pass_waits_for_the_next_round)
{
    trigger_end_round(&trigger);
    trigger_add_hit(&trigger, (struct probe_hit){SLOW, 1, PROBE_CALL_ENDS, .owner = 1});
    trigger_evaluate(&trigger);
    assert_int_equal(trigger.pending.count, 1);
    hit(0, ENTRY, 1, 0);
    assert_true(fires());
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_hit_fires_once),
        CASE(only_slow_calls_fire_wherever_the_ring_wraps),
        CASE(a_call_can_return_on_another_cpu),
        CASE(a_return_matches_the_innermost_call_of_its_thread),
        CASE(a_hit_of_the_second_pass_waits_for_the_next_round),
        CASE(a_full_ring_discards_the_open_calls_but_not_the_calls_before),
        CASE(a_call_without_an_exit_does_not_confuse_later_calls),
        CASE(hits_of_the_same_time_keep_their_order),
        CASE(calls_that_never_return_are_dropped_oldest_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
