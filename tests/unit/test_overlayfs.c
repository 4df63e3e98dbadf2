/* Which kernels match an address filter against a file on overlayfs. */
#include "src/plan/overlayfs.h"

#include "tests/unit/unit.h"

static void the_first_and_last_broken_versions(void **state)
{
    static const char *const working[] = {
        "4.18.0-553.el8.x86_64", "6.12.55", "6.12.122+deb12-amd64", "6.17.5", "6.18.0-rc7", "7.0"};
    static const char *const broken[] = {"4.19.0",  "5.15.180", "6.1.0-59-amd64",
                                         "6.6.120", "6.12.54",  "6.12",
                                         "6.13.55", "6.16.12",  "6.17.4-arch1-1"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(working); i++)
        assert_true(overlayfs_filters_work(working[i]));
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_false(overlayfs_filters_work(broken[i]));
}

int main(void)
{
    const struct CMUnitTest versions[] = {cmocka_unit_test(the_first_and_last_broken_versions)};

    return cmocka_run_group_tests(versions, NULL, NULL);
}
