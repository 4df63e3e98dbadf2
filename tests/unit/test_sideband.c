/* The maps against a naive model, and the threads, switches and text pokes on small histories. */
#include "pmu/base/text.h"
#include "src/trace/sideband.h"

#include "tests/unit/unit.h"

#include <inttypes.h>
#include <sys/param.h>

static void add(struct sideband *sideband, uint32_t type, uint16_t misc, const void *body,
                size_t size, struct sample_id id)
{
    sideband_add_record(sideband,
                        &(struct record){type, misc, .body = {.bytes = body, .left = size}}, &id);
}

static struct sample_id at(uint64_t time)
{
    return (struct sample_id){.time = time, .cpu = -1};
}

static void add_map(struct sideband *sideband, uint64_t time, int32_t pid, uint64_t start,
                    uint64_t size, char file)
{
    const struct {
        int32_t pid, tid;
        uint64_t start, size, offset;
        char path[8];
    } body = {pid, pid, start, size, 0, {'/', file}};

    add(sideband, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, &body, sizeof body, at(time));
}

static void add_comm(struct sideband *sideband, uint64_t time, int32_t pid, int32_t tid,
                     const char *name, bool is_exec)
{
    struct {
        int32_t pid, tid;
        char name[8];
    } body = {pid, tid, ""};

    memcpy(body.name, name, strlen(name) + 1);
    add(sideband, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0, &body, sizeof body,
        at(time));
}

static void add_fork(struct sideband *sideband, uint64_t time, int32_t pid, int32_t tid,
                     int32_t parent)
{
    const struct {
        int32_t pid, parent_pid, tid, parent_tid;
        uint64_t time;
    } body = {pid, parent, tid, parent, time};

    add(sideband, PERF_RECORD_FORK, 0, &body, sizeof body, at(time));
}

enum { PROCESSES = 4, ADDRESSES = 24, STEPS = 60 };

/* One step happens at each time from 1 on. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order suits the initializers */
struct step {
    enum { STEP_MAP, STEP_EXEC, STEP_FORK } kind;
    uint64_t time, start, size;
    int32_t pid, parent;
    char file;
};

/*
 * The model has every address of every process at every time. The code there is a file and a base.
 */
struct model {
    struct step steps[STEPS];
    uint32_t code[STEPS + 1][PROCESSES][ADDRESSES]; /* 0 where nothing is mapped */
};

static uint32_t code_of(char file, uint64_t start)
{
    return (uint32_t)file << 8 | (uint32_t)start;
}

static struct step random_step(uint64_t *seed, uint64_t time)
{
    const uint64_t choice = random_below(seed, 10);
    struct step step = {choice < 7 ? STEP_MAP : choice < 8 ? STEP_EXEC : STEP_FORK, .time = time};

    step.pid = (int32_t)random_below(seed, PROCESSES);
    step.parent = (step.pid + 1 + (int32_t)random_below(seed, PROCESSES - 1)) % PROCESSES;
    step.start = random_below(seed, ADDRESSES);
    step.size = 1 + random_below(seed, MIN(ADDRESSES - step.start, 8));
    step.file = (char)('a' + random_below(seed, 3));
    return time <= PROCESSES ? (struct step){STEP_EXEC, time, .pid = (int32_t)time - 1} : step;
}

static void fill_model(struct model *model, uint64_t *seed)
{
    memset(model, 0, sizeof *model);
    for (uint64_t time = 1; time <= STEPS; time++) {
        const struct step step = model->steps[time - 1] = random_step(seed, time);
        uint32_t *code = model->code[time][step.pid];

        memcpy(model->code[time], model->code[time - 1], sizeof model->code[time]);
        for (uint64_t address = 0; address < ADDRESSES; address++) {
            if (step.kind != STEP_MAP)
                code[address] =
                    step.kind == STEP_FORK ? model->code[time][step.parent][address] : 0;
            else if (address - step.start < step.size)
                code[address] = code_of(step.file, step.start);
        }
    }
}

/* The records of different CPUs reach a file in any order. */
static void add_shuffled(struct sideband *sideband, const struct model *model, uint64_t *seed)
{
    struct step steps[STEPS];

    memcpy(steps, model->steps, sizeof steps);
    for (size_t left = STEPS; left; left--) {
        struct step *place = &steps[random_below(seed, left)];
        const struct step step = *place;

        *place = steps[left - 1];
        if (step.kind == STEP_MAP)
            add_map(sideband, step.time, step.pid, step.start, step.size, step.file);
        else if (step.kind == STEP_EXEC)
            add_comm(sideband, step.time, step.pid, step.pid, "x", true);
        else
            add_fork(sideband, step.time, step.pid, step.pid, step.parent);
    }
    sideband_finish(sideband, &(struct metadata){0});
}

/* The first mapping at an address counts from the start of its process image. */
static uint32_t expected_code(const struct model *model, int32_t pid, uint64_t time,
                              uint64_t address)
{
    while (!model->code[time][pid][address] && time < STEPS &&
           (model->steps[time].pid != pid || model->steps[time].kind == STEP_MAP))
        time++;
    return model->code[time][pid][address];
}

static uint32_t found_code(struct maps_result result)
{
    return result.mapping ? code_of(result.mapping->binary->path[1], result.mapping->start) : 0;
}

static void check_moment(const struct maps *maps, const struct model *model, int32_t pid,
                         uint64_t time)
{
    const uint64_t last_unchanged = MIN(maps_next_change(maps, pid, time) - 1, STEPS);

    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct maps_result result =
            maps_find(maps, pid, (struct time_range){time, time}, address);
        const uint32_t code = expected_code(model, pid, time, address);

        assert_int_equal(found_code(result), code);
        assert_int_equal(result.status, code ? MAPS_FOUND : MAPS_UNMAPPED);
        assert_in_range(address, result.start, result.end - 1);
        for (uint64_t other = result.start; other < MIN(result.end, ADDRESSES); other++)
            assert_int_equal(expected_code(model, pid, time, other), code);
        assert_int_equal(expected_code(model, pid, last_unchanged, address), code);
    }
}

static void check_range(const struct maps *maps, const struct model *model, uint64_t *seed)
{
    const uint64_t from = PROCESSES + random_below(seed, STEPS - PROCESSES);
    const uint64_t length = random_below(seed, 12), to = MIN(from + length, STEPS);
    const uint64_t address = random_below(seed, ADDRESSES);
    const int32_t pid = (int32_t)random_below(seed, PROCESSES);
    const struct maps_result result = maps_find(maps, pid, (struct time_range){from, to}, address);
    bool differs = false;
    uint32_t code = 0;

    for (uint64_t time = from; time <= to; time++) {
        const uint32_t then = expected_code(model, pid, time, address);

        differs |= code && then && then != code;
        code = code ?: then;
    }
    assert_int_equal(result.status, differs ? MAPS_AMBIGUOUS : code ? MAPS_FOUND : MAPS_UNMAPPED);
    assert_int_equal(found_code(result), differs ? 0 : code);
}

TEST(the_maps_agree_with_a_naive_model)
{
    static struct model model;

    for (uint64_t round = 0; round < 100; round++) {
        struct sideband sideband = {0};
        uint64_t seed = round;

        fill_model(&model, &seed);
        add_shuffled(&sideband, &model, &seed);
        for (uint64_t time = PROCESSES; time <= STEPS; time++) {
            check_moment(&sideband.maps, &model, (int32_t)random_below(&seed, PROCESSES), time);
            for (int i = 0; i < 8; i++)
                check_range(&sideband.maps, &model, &seed);
        }
        sideband_free(&sideband);
    }
}

TEST(maps_without_a_time_or_a_process_give_no_guess)
{
    struct sideband sideband = {0};
    const struct maps *maps = &sideband.maps;

    add_map(&sideband, 0, 1, 10, 10, 'a');
    add_map(&sideband, 0, 1, 15, 10, 'b');
    add_map(&sideband, 5, 2, 22, 10, 'c');
    add_map(&sideband, 0, KERNEL_PID, 100, 10, 'k');
    sideband_finish(&sideband, &(struct metadata){0});
    assert_int_equal(found_code(maps_find(maps, 1, ANY_TIME, 12)), code_of('a', 10));
    assert_int_equal(maps_find(maps, 1, (struct time_range){9, 9}, 17).status, MAPS_AMBIGUOUS);
    assert_int_equal(maps_find(maps, ANY_PID, ANY_TIME, 23).status, MAPS_AMBIGUOUS);
    assert_int_equal(found_code(maps_find(maps, ANY_PID, ANY_TIME, 30)), code_of('c', 22));
    assert_int_equal(maps_find(maps, 1, ANY_TIME, 30).status, MAPS_UNMAPPED);
    assert_int_equal(found_code(maps_find(maps, 2, ANY_TIME, 105)), code_of('k', 100));
    sideband_free(&sideband);
}

TEST(a_thread_has_its_name_and_process_by_time)
{
    struct sideband sideband = {0};
    const struct threads *threads = &sideband.threads;

    add_fork(&sideband, 50, 11, 11, 10); /* the tid is used again, by a process */
    add_comm(&sideband, 30, 10, 11, "worker", false);
    add_fork(&sideband, 20, 10, 11, 10);
    add_comm(&sideband, 10, 10, 10, "server", true);
    sideband_finish(&sideband, &(struct metadata){0});
    assert_string_equal(threads_find(threads, 11, 5)->name, "server");
    assert_string_equal(threads_find(threads, 11, 30)->name, "worker");
    assert_string_equal(threads_find(threads, 11, 50)->name, "server");
    assert_true(threads_find(threads, 11, 49)->is_new_thread);
    assert_false(threads_find(threads, 11, 50)->is_new_thread);
    assert_int_equal(threads_pid_of(threads, 11, 49), 10);
    assert_int_equal(threads_pid_of(threads, 11, 50), 11);
    assert_int_equal(threads_pid_of(threads, 12, 50), 12);
    assert_null(threads_find(threads, 12, 50));
    sideband_free(&sideband);
}

/* `events` has a letter and a tid for each tenth time: in, out or lost. Intervals are START:TID. */
static void check_intervals(const char *events, const char *expected)
{
    struct sideband sideband = {0};
    AUTO_FREE char *text = NULL;

    for (size_t i = strlen(events) / 2; i-- > 0;) {
        const int32_t tid = events[2 * i + 1] - '0';

        add(&sideband, events[2 * i] == 'l' ? PERF_RECORD_LOST : PERF_RECORD_SWITCH,
            events[2 * i] == 'o' ? PERF_RECORD_MISC_SWITCH_OUT : 0, "", 0,
            (struct sample_id){tid, tid, 10 * (i + 1), .cpu = 3});
    }
    sideband_finish(&sideband, &(struct metadata){0});

    const run_interval_list *intervals = switches_of_cpu(&sideband.switches, 3);
    array_each (interval, intervals) {
        text_join(&text, " ", "%" PRIu64 ":%" PRId32, interval->start, interval->tid);
        assert_ptr_equal(&intervals->items[switches_find(intervals, interval->start)], interval);
    }
    assert_string_equal(text, expected);
    assert_int_equal(switches_of_cpu(&sideband.switches, 4)->items->tid, -1);
    sideband_free(&sideband);
}

TEST(a_turn_starts_at_the_previous_switch_out)
{
    check_intervals("i1o1i2o2i2o2i1", "0:1 20:2 60:1");
}

TEST(no_thread_is_known_where_a_switch_is_missing)
{
    check_intervals("i1i2o2", "0:1 11:-1 20:2");
    check_intervals("i1o1l0i2", "0:1 20:-1 30:2");
}

static void add_poke(struct sideband *sideband, uint64_t time, uint64_t address,
                     const char *old_and_new)
{
    struct {
        uint64_t address;
        uint16_t old_size, new_size;
        char bytes[4];
    } body = {address, 2, 2, ""};

    memcpy(body.bytes, old_and_new, sizeof body.bytes);
    add(sideband, PERF_RECORD_TEXT_POKE, 0, &body, sizeof body, at(time));
}

TEST(overlapping_pokes_give_the_code_of_any_time)
{
    static const char *const expected[] = {"abcde", "aXYde", "aX12e"};
    struct sideband sideband = {0};
    uint32_t version = 0;

    add_poke(&sideband, 20, 102, "Yd12");
    add_poke(&sideband, 10, 101, "bcXY");
    sideband_finish(&sideband, &(struct metadata){0});
    for (uint64_t i = 0; i < COUNT_OF(expected); i++) {
        char code[] = "a???e";
        const uint32_t newer =
            text_pokes_apply(&sideband.text_pokes, 10 * i, 100, (uint8_t *)code, 5);

        assert_string_equal(code, expected[i]);
        assert_true(newer > version);
        assert_int_equal(text_pokes_next_change(&sideband.text_pokes, 10 * i),
                         i < 2 ? 10 * i + 10 : UINT64_MAX);
        version = newer;
    }
    assert_int_equal(text_pokes_apply(&sideband.text_pokes, 30, 104, (uint8_t[4]){0}, 4), 0);
    sideband_free(&sideband);
}

int main(void)
{
    const struct CMUnitTest sideband[] = {
        cmocka_unit_test(the_maps_agree_with_a_naive_model),
        cmocka_unit_test(maps_without_a_time_or_a_process_give_no_guess),
        cmocka_unit_test(a_thread_has_its_name_and_process_by_time),
        cmocka_unit_test(a_turn_starts_at_the_previous_switch_out),
        cmocka_unit_test(no_thread_is_known_where_a_switch_is_missing),
        cmocka_unit_test(overlapping_pokes_give_the_code_of_any_time),
    };

    return cmocka_run_group_tests(sideband, NULL, NULL);
}
