/* The order of PMU names. */
#include "pmu/base/text.h"
#include "pmu/machine/pmu_name.h"

#include "tests/unit/unit.h"

/* In order, with a bar where the stem ends. */
static const char *const ordered[] = {
    "amd_df|",
    "amd_umc|_2",
    "amd_umc|_10",
    "ddr|_7ffffff",
    "ddr|_87e1b0000000",
    "ddr|_1000000000000000000000",
    "foo|",
    "foo|_0",
    "foo|_01",
    "foo|_1",
    "foo_dec|",
    "i915|",
    "i915_0000_03_00.0|",
    "uncore_cha|_2",
    "uncore_cha|_10",
    "uncore_imc|",
    "uncore_imc|_0",
    "uncore_imc|_7",
    "uncore_imc_free_running|_0",
    "uncore_imc_free_running|_1",
    "x|_9",
    "x|_a",
    "x|_10",
    "x|_1f",
    "x|_ff",
    "x_|",
};

static char *without_bar(const char *marked)
{
    const int stem = (int)strcspn(marked, "|");

    return xasprintf("%.*s%s", stem, marked, marked + stem + 1);
}

TEST(order_does_not_depend_on_the_directory)
{
    struct pmu_name names[COUNT_OF(ordered)];
    uint64_t seed = 2;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        names[i].text = without_bar(ordered[i]);
    for (int round = 0; round < 500; round++) {
        for (size_t i = COUNT_OF(names); i > 1; i--) {
            const size_t other = random_below(&seed, i);
            const struct pmu_name moved = names[other];

            names[other] = names[i - 1];
            names[i - 1] = moved;
        }
        pmu_names_sort(names, COUNT_OF(names));
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            AUTO_FREE char *marked = xasprintf("%.*s|%s", (int)names[i].stem_length, names[i].text,
                                               names[i].text + names[i].stem_length);

            assert_string_equal(marked, ordered[i]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        free(names[i].text);
}

int main(void)
{
    const struct CMUnitTest order[] = {cmocka_unit_test(order_does_not_depend_on_the_directory)};

    return cmocka_run_group_tests(order, NULL, NULL);
}
