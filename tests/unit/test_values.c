/* Numbers, sizes, CPU lists and formats. */
#include "config/units.h"
#include "pmu/base/cpuset.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/machine/format.h"

#include "tests/unit/unit.h"

TEST(masks_are_formatted_as_in_perf)
{
    static const struct {
        uint64_t mask;
        const char *text;
    } cases[] = {{1, "0"},
                 {3, "0,1"},
                 {7, "0-2"},
                 {0x2d, "0,2,3,5"},
                 {0x249, "0,3,6,9"},
                 {0x5e7, "0-2,5-8,10"},
                 {UINT64_MAX, "0-63"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = number_bit_positions_text(&cases[i].mask, 1);

        assert_string_equal(text, cases[i].text);
    }
}

TEST(numbers_must_parse_completely)
{
    static const char *const bad[] = {"",
                                      "-1",
                                      "+1",
                                      " 1",
                                      "1 ",
                                      "0x",
                                      "1e3",
                                      "1.5",
                                      "0x1g",
                                      "18446744073709551616",
                                      "0x10000000000000000"};
    uint64_t value;

    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(number_parse(bad[i], &value));
    assert_true(number_parse("18446744073709551615", &value) && value == UINT64_MAX);
    assert_true(number_parse("010", &value) && value == 10);
    assert_true(number_parse("0XfF", &value) && value == 255);
    assert_true(number_parse_hex("249", &value) && value == 0x249);
}

TEST(sizes_take_units)
{
    static const char *const four_mib[] = {"4M",    "4m",      "4 MiB",   "4MB",
                                           "4096K", "4194304", "0x400000"};
    static const char *const bad[] = {"M", "-4M", "4X", "4 M B", "4Mx", "99999999999999G"};
    uint64_t bytes;

    for (size_t i = 0; i < COUNT_OF(four_mib); i++)
        assert_true(units_parse_size(four_mib[i], &bytes) && bytes == 4194304);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(units_parse_size(bad[i], &bytes));
    assert_string_equal(number_size_text(1023).text, "1023 B");
    assert_string_equal(number_size_text(16384).text, "16 KiB");
    assert_string_equal(number_size_text(1572864).text, "1.5 MiB");
}

TEST(cpu_lists_round_trip)
{
    static const char *const bad[] = {"1-", "-1", "3-1", "0,,1", "0,", "8192", "a", "0 1"};
    struct cpuset set, again;
    uint64_t seed = 1;

    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(cpuset_parse(bad[i], &set));
    assert_true(cpuset_parse("0,2,62-65,8191", &set));
    assert_int_equal(cpuset_count(&set), 7);
    assert_int_equal(cpuset_next(&set, 3), 62);
    assert_int_equal(cpuset_next(&set, 66), 8191);

    for (int round = 0; round < 200; round++) {
        set.words[random_below(&seed, COUNT_OF(set.words))] = random_next(&seed);

        AUTO_FREE char *text = cpuset_text(&set);
        assert_true(cpuset_parse(text, &again));
        assert_memory_equal(&set, &again, sizeof set);
    }
}

TEST(formats_scatter_values_over_their_ranges)
{
    static const struct {
        const char *spec;
        unsigned word;
        uint64_t value, bits, max;
    } cases[] = {
        {"config:24-27", 0, 3, 0x3000000, 15},
        {"config:0-7,32-35", 0, 0x120, 0x100000020, 0xfff},
        {"config:32-35,0-7", 0, 0x120, 0x100000020, 0xfff},
        {"config:8-15,32-55", 0, 0x1cf, 0x10000cf00, 0xffffffff},
        {"config1:1,6-10,44", 1, 0x43, 0x100000000042, 127},
        {"config4:0-63", 4, UINT64_MAX, UINT64_MAX, UINT64_MAX},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *spec = xstrdup(cases[i].spec);
        struct format format = {.spec = spec};
        uint64_t words[CONFIG_WORDS] = {0};

        assert_true(format_parse(&format));
        assert_int_equal(format_max(&format), cases[i].max);
        format_set(&format, words, cases[i].max);
        format_set(&format, words, cases[i].value);
        assert_int_equal(words[cases[i].word], cases[i].bits);
        assert_int_equal(format_get(&format, words), cases[i].value);
    }
}

TEST(bad_formats_are_refused)
{
    static const char *const bad[] = {"",           "config",    "config:",   "config:64",
                                      "config:7-0", "config5:0", "config:0,", "config:0-7x"};

    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        AUTO_FREE char *spec = xstrdup(bad[i]);

        assert_false(format_parse(&(struct format){.spec = spec}));
    }
}

int main(void)
{
    const struct CMUnitTest values[] = {
        cmocka_unit_test(masks_are_formatted_as_in_perf),
        cmocka_unit_test(numbers_must_parse_completely),
        cmocka_unit_test(sizes_take_units),
        cmocka_unit_test(cpu_lists_round_trip),
        cmocka_unit_test(formats_scatter_values_over_their_ranges),
        cmocka_unit_test(bad_formats_are_refused),
    };

    return cmocka_run_group_tests(values, NULL, NULL);
}
