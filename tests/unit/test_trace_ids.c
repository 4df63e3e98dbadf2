/* The trace IDs in CoreSight's AUXTRACE_INFO, which perf 6.1 needs to be unique. */
#include "pmu/families/cs_etm.h"
#include "tests/unit/unit.h"

enum { CPUS = 200, HEADER = 3, BLOCK = 5, LEGACY_CPUS = 48, VALID_IDS = 0x6f };

static uint64_t items[HEADER + CPUS * BLOCK];
static word_list words = {items, COUNT_OF(items)};

static uint64_t *id_of(size_t cpu)
{
    return &items[HEADER + cpu * BLOCK + 4];
}

static int set_up(__attribute__((unused)) void **state)
{
    items[0] = 1; /* the version whose blocks have a count */
    for (size_t cpu = 0; cpu < CPUS; cpu++) {
        items[HEADER + cpu * BLOCK + 1] = cpu;
        items[HEADER + cpu * BLOCK + 2] = BLOCK - 3;
        *id_of(cpu) = 0x10 + 2 * (cpu % LEGACY_CPUS);
    }
    return 0;
}

static void expect_unique_ids(void)
{
    size_t valid = 0;

    for (size_t cpu = 0; cpu < CPUS; cpu++) {
        valid += *id_of(cpu) % 128 != 0;
        assert_in_range(*id_of(cpu) % 128, 0, VALID_IDS);
        for (size_t other = 0; other < cpu; other++)
            assert_int_not_equal(*id_of(cpu), *id_of(other));
    }
    assert_int_equal(valid, VALID_IDS);
}

TEST(the_first_cpus_keep_the_legacy_ids)
{
    assert_null(cs_etm_update_info(&words, &(hw_id_list){0}));
    expect_unique_ids();
    for (size_t cpu = 0; cpu < LEGACY_CPUS; cpu++)
        assert_int_equal(*id_of(cpu), 0x10 + 2 * cpu);
}

TEST(announced_ids_win_and_only_frames_need_them_unique)
{
    struct hw_id announced[] = {{150, 0x10, false}, {151, 0x01, false}, {152, 0x01, false}};
    const hw_id_list ids = {announced, COUNT_OF(announced)};

    cs_etm_update_info(&words, &(hw_id_list){0});
    assert_null(cs_etm_update_info(&words, &ids));
    expect_unique_ids();
    assert_int_equal(*id_of(150), 0x10);
    assert_int_equal(*id_of(151), 0x01);
    announced[2].is_needed = true;
    assert_non_null(cs_etm_update_info(&words, &ids));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_first_cpus_keep_the_legacy_ids, set_up),
        cmocka_unit_test_setup(announced_ids_win_and_only_frames_need_them_unique, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
