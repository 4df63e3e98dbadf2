/* Snapshots of a ring that a model of each kind of driver overwrites. */
#include "src/capture/perf/snapshot.h"
#include "tests/unit/unit.h"

#include <string.h>
#include <sys/param.h>

enum { RING_SIZE = 8192, BLOCK_SIZE = RING_SIZE / 256, ROUNDS = 3000 };

/* It writes 32-bit numbers that count up from 1. */
struct driver {
    const struct family *family;
    uint8_t bytes[RING_SIZE];
    __u64 head;
    uint64_t written;
    struct snapshot_state memory;
};

static uint64_t used_length(const struct driver *driver)
{
    return RING_SIZE - RING_SIZE % MAX(driver->family->caps.record_size, 1);
}

static void produce(struct driver *driver, uint64_t size)
{
    for (const uint64_t end = driver->written + size; driver->written < end; driver->written += 4) {
        const uint32_t number = (uint32_t)(driver->written / 4 + 1);

        memcpy(driver->bytes + driver->written % used_length(driver), &number, sizeof number);
    }
    driver->head = driver->family->caps.snapshots->head_counts
                       ? driver->written
                       : driver->written % used_length(driver);
}

/* Checks that it is the newest bytes, without a hole, and returns how many. */
static uint64_t take(struct driver *driver, uint64_t limit)
{
    const struct ring ring = {.bytes = driver->bytes, .size = RING_SIZE, .head = &driver->head};
    const struct snapshot snapshot = snapshot_take(&driver->memory, &ring, driver->family, limit);
    const uint64_t size = span_size(snapshot.bytes);
    uint32_t numbers[RING_SIZE / 4];

    assert_in_range(size, 0, MIN(limit, driver->written));
    span_copy(snapshot.bytes, 0, numbers, size);
    for (uint64_t i = 0; i < size / 4; i++)
        assert_int_equal(numbers[i], (driver->written - size) / 4 + i + 1);
    return size;
}

static void check_family(const char *name)
{
    struct driver driver = {.family = family_of(name)};
    const uint64_t length = used_length(&driver);
    const uint64_t least = driver.family->caps.snapshots->starts_at_halves ? length / 2 : length;
    uint64_t seed = 1;

    for (int round = 0; round < ROUNDS; round++) {
        const uint64_t fresh = 48 * random_below(&seed, round % 2 ? 60 : 600);
        const uint64_t limit = round % 7 ? RING_SIZE : 960;

        produce(&driver, fresh);

        const uint64_t size = take(&driver, limit);
        if (fresh < length - 3 * BLOCK_SIZE)
            assert_int_equal(size, MIN(fresh, limit));
        else
            assert_true(size >= MIN(MIN(fresh, least), limit));
    }
    snapshot_state_free(&driver.memory);
}

TEST(each_family_gives_what_is_new_and_still_there)
{
    check_family("intel_pt");
    check_family("intel_bts");
    check_family("arm_spe");
    check_family("cs_etm");
}

TEST(a_first_snapshot_of_an_almost_full_ring_has_no_zeros)
{
    struct driver driver = {.family = family_of("intel_pt")};

    produce(&driver, RING_SIZE - 4);
    assert_int_equal(take(&driver, RING_SIZE), RING_SIZE - 4);
    snapshot_state_free(&driver.memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_family_gives_what_is_new_and_still_there),
        cmocka_unit_test(a_first_snapshot_of_an_almost_full_ring_has_no_zeros),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
