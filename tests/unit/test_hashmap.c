/* The hash table and the top counts, against plain arrays. */
#include "src/util/hashmap.h"
#include "src/util/top_counts.h"
#include "tests/unit/unit.h"

struct counter {
    struct counter_key {
        uint32_t words[3]; /* not a multiple of the 8 bytes that are hashed at a time */
    } key;
    uint32_t count;
};

static struct counter_key key_of(uint64_t number)
{
    return (struct counter_key){{number & 15, number >> 4 & 15, (uint32_t)(number >> 8)}};
}

TEST(counts_agree_with_an_array)
{
    enum { KEYS = 5000 };
    static uint32_t expected[KEYS];
    HASHMAP_OF(struct counter) map = {0};
    word_list order = {0};
    uint64_t seed = 1;

    for (size_t i = 0; i < 2 * KEYS; i++) {
        const uint64_t number = random_below(&seed, KEYS);
        const struct counter_key key = key_of(number);

        assert_int_equal(hashmap_find(&map, &key) != NULL, expected[number] != 0);
        if (!expected[number]++)
            *array_push(&order) = number;
        assert_int_equal(++hashmap_get(&map, &key)->count, expected[number]);
    }
    assert_int_equal(map.count, order.count);
    for (size_t i = 0; i < order.count; i++) {
        const struct counter_key key = key_of(order.items[i]);

        assert_ptr_equal(hashmap_find(&map, &key), &map.items[i]);
    }
    hashmap_free(&map);
    free(order.items);
}

TEST(removed_keys_are_gone_after_reindexing)
{
    HASHMAP_OF(struct counter) map = {0};

    for (uint64_t number = 0; number < 100; number++) {
        const struct counter_key key = key_of(number);

        assert_int_equal(hashmap_add(&map, &key)->count, 0);
    }
    map.items[0] = map.items[99];
    map.count = 50;
    hashmap_reindex(&map);
    for (uint64_t number = 0; number < 100; number++) {
        const struct counter_key key = key_of(number);

        assert_int_equal(hashmap_find(&map, &key) != NULL, number == 99 || (number && number < 50));
    }
    hashmap_free(&map);
    assert_null(hashmap_find(&map, &(struct counter_key){{1}}));
}

TEST(a_frequent_key_survives_many_rare_keys)
{
    enum { ROUNDS = 3 * TOP_COUNTS_LIMIT };
    struct top_counts counts = {0};
    uint64_t seed = 2;

    for (size_t i = 0; i < ROUNDS; i++) {
        const struct key_count additions[] = {{7, 2, 0}, {random_next(&seed), 1, 0}};

        top_counts_add(&counts, additions, 2, 0);
        top_counts_add(&counts, &(struct key_count){7, 1, 0}, 1, 9);
    }

    const top_entry_list top = top_counts_largest(&counts, 2);
    const struct top_entry expected[] = {{7, 0, 2 * ROUNDS, 0}, {7, 9, ROUNDS, 0}};
    assert_int_equal(top.count, 2);
    assert_memory_equal(top.items, expected, sizeof expected);
    assert_true(counts.estimated);
    assert_int_equal(counts.total_count, 4 * ROUNDS);
    assert_in_range(counts.table.count, 2, TOP_COUNTS_LIMIT);
    free(top.items);
    top_counts_free(&counts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_agree_with_an_array),
        cmocka_unit_test(removed_keys_are_gone_after_reindexing),
        cmocka_unit_test(a_frequent_key_survives_many_rare_keys),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
