/* The topology sections, from made-up sysfs trees, against perf's layout in literal words. */
#include "pmu/base/file.h"
#include "src/capture/output/topology.h"
#include "src/perfdata/records.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct tree_file {
    const char *path, *content;
};

static void write_file(const char *root, struct tree_file file)
{
    AUTO_FREE char *path = xasprintf("%s/%s", root, file.path);

    for (char *slash = strchr(path + strlen(root), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }

    const int fd = creat(path, S_IRUSR);
    assert_int_equal(file_write_all(fd, file.content, strlen(file.content)), 0);
    close(fd);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

/* The CPUs 0 to 3 are online. */
static struct feature_sections read_tree(const struct tree_file *files, size_t count)
{
    char root[] = "/tmp/auxcap-topology-XXXXXX";
    struct feature_sections sections = {0};

    assert_non_null(mkdtemp(root));
    for (size_t i = 0; i < count; i++)
        write_file(root, files[i]);
    topology_put_sections(&sections, root, &(struct cpuset){{0xf}});
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    return sections;
}

static struct cursor numa_section(const struct feature_sections *sections, uint32_t node_count)
{
    const struct buffer *body = &sections->bodies[FEATURE_NUMA_TOPOLOGY];
    struct cursor cursor = {.bytes = body->bytes, .left = body->size};

    assert_int_equal(cursor_take_u32(&cursor), node_count);
    return cursor;
}

/* Returns the node's total memory. */
static uint64_t assert_node(struct cursor *cursor, uint32_t node, const char *cpus)
{
    assert_int_equal(cursor_take_u32(cursor), node);

    const uint64_t total = cursor_take_u64(cursor);
    assert_in_range(cursor_take_u64(cursor), 1, total - 1);

    AUTO_FREE char *text = feature_take_string(cursor);
    assert_string_equal(text, cpus);
    return total;
}

static void assert_memory(const struct feature_sections *sections, const uint64_t *words,
                          size_t size)
{
    assert_int_equal(sections->bodies[FEATURE_MEM_TOPOLOGY].size, size);
    assert_memory_equal(sections->bodies[FEATURE_MEM_TOPOLOGY].bytes, words, size);
}

static const struct tree_file two_nodes[] = {
    {"node/online", "0,2\n"},
    {"node/node0/cpulist", "0-3\n"},
    {"node/node0/meminfo", "Node 0 MemTotal:     8000 kB\nNode 0 MemFree:  10 kB\n"},
    {"node/node0/memory0", ""},
    {"node/node0/memory2", ""},
    {"node/node0/memory_failure", ""},
    {"node/node2/cpulist", "\n"},
    {"node/node2/meminfo", "Node 2 MemTotal:     4000 kB\nNode 2 MemFree:  20 kB\n"},
    {"node/node2/memory65", ""},
    {"memory/block_size_bytes", "8000000\n"},
};

TEST(a_node_with_cpus_and_a_node_with_only_memory)
{
    static const uint64_t memory[] = {1, 128 << 20, 2, 0, 3, 3, 5, 2, 66, 66, 0, 2};
    struct feature_sections sections = read_tree(two_nodes, COUNT_OF(two_nodes));
    struct cursor numa = numa_section(&sections, 2);

    assert_int_equal(assert_node(&numa, 0, "0-3"), 8000);
    assert_int_equal(assert_node(&numa, 2, ""), 4000);
    assert_int_equal(numa.left, 0);
    assert_memory(&sections, memory, sizeof memory);
    feature_sections_free(&sections);
}

TEST(without_a_list_of_blocks_no_address_is_given_to_either_node)
{
    struct feature_sections sections = read_tree(two_nodes, COUNT_OF(two_nodes) - 1);

    assert_int_equal(sections.bodies[FEATURE_MEM_TOPOLOGY].size, 0);
    feature_sections_free(&sections);
}

TEST(a_kernel_without_numa_is_one_node)
{
    static const uint64_t memory[] = {1, UINT64_C(1) << 63, 1, 0, 1, 1, 1};
    struct feature_sections sections = read_tree(NULL, 0);
    struct cursor numa = numa_section(&sections, 1);

    assert_int_equal(assert_node(&numa, 0, "0-3"),
                     sysconf(_SC_PHYS_PAGES) * (sysconf(_SC_PAGESIZE) / 1024));
    assert_memory(&sections, memory, sizeof memory);
    feature_sections_free(&sections);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_with_cpus_and_a_node_with_only_memory),
        cmocka_unit_test(without_a_list_of_blocks_no_address_is_given_to_either_node),
        cmocka_unit_test(a_kernel_without_numa_is_one_node),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
