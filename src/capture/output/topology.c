/* Reads the nodes from sysfs, and writes the NUMA_TOPOLOGY and MEM_TOPOLOGY sections. */
#include "src/capture/output/topology.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/perfdata/records.h"

#include <sys/param.h>
#include <sys/sysinfo.h>

enum { MEM_TOPOLOGY_VERSION = 1 };

/* A line is like "Node 0 MemTotal:   8053012 kB". */
static uint64_t meminfo_kib(const char *meminfo, const char *label)
{
    const char *field = meminfo ? strstr(meminfo, label) : NULL;

    return field ? strtoull(field + strlen(label), NULL, 10) : 0;
}

static void put_node(struct buffer *section, int node, uint64_t total_kib, uint64_t free_kib,
                     const char *cpus)
{
    buffer_put_u32(section, (uint32_t)node);
    buffer_put_u64(section, total_kib);
    buffer_put_u64(section, free_kib);
    feature_put_string(section, cpus);
}

static void put_numa(struct buffer *section, const char *system, const struct cpuset *nodes)
{
    buffer_put_u32(section, (uint32_t)cpuset_count(nodes));
    cpuset_each (node, nodes) {
        AUTO_FREE char *meminfo_path = xasprintf("%s/node/node%d/meminfo", system, node);
        AUTO_FREE char *cpus_path = xasprintf("%s/node/node%d/cpulist", system, node);
        AUTO_FREE char *meminfo = file_read_value(meminfo_path);
        AUTO_FREE char *cpus = file_read_value(cpus_path);

        put_node(section, node, meminfo_kib(meminfo, "MemTotal:"), meminfo_kib(meminfo, "MemFree:"),
                 cpus ?: "");
    }
}

static void put_only_node(struct buffer *section, const struct cpuset *online)
{
    AUTO_FREE char *cpus = cpuset_text(online);
    struct sysinfo memory = {0};

    sysinfo(&memory);
    buffer_put_u32(section, 1);
    put_node(section, 0, (uint64_t)memory.totalram * memory.mem_unit / KIB,
             (uint64_t)memory.freeram * memory.mem_unit / KIB, cpus);
}

/* A node's entry is its number, the number of bits twice, and the bitmap of its memory blocks. */
static void put_blocks(struct buffer *section, int node, uint64_t bit_count, const uint64_t *bitmap)
{
    buffer_put_u64(section, (uint64_t)node);
    buffer_put_u64(section, bit_count);
    buffer_put_u64(section, bit_count);
    buffer_put(section, bitmap, (size_t)round_up(bit_count, 64) / 8);
}

/* The node's directory has a link memoryN for each of its blocks. */
static void put_node_blocks(struct buffer *section, const char *system, int node)
{
    AUTO_FREE char *path = xasprintf("%s/node/node%d", system, node);
    string_list names = file_list_directory(path);
    word_list bitmap = {0};
    uint64_t block, bit_count = 1;

    *array_push(&bitmap) = 0;
    array_each (name, &names) {
        if (!number_parse(startswith(*name, "memory") ?: "", &block))
            continue;
        *array_at(&bitmap, (size_t)(block / 64)) |= bit(block % 64);
        bit_count = MAX(bit_count, block + 1);
    }
    put_blocks(section, node, bit_count, bitmap.items);
    free(bitmap.items);
    string_list_free(&names);
}

static void put_memory_header(struct buffer *section, uint64_t block_size, size_t node_count)
{
    buffer_put_u64(section, MEM_TOPOLOGY_VERSION);
    buffer_put_u64(section, block_size);
    buffer_put_u64(section, node_count);
}

/* Only a kernel with memory hotplug lists its blocks. With a single node, no list is needed. */
static void put_memory(struct buffer *section, const char *system, const struct cpuset *nodes)
{
    AUTO_FREE char *path = xasprintf("%s/memory/block_size_bytes", system);
    AUTO_FREE char *text = file_read_value(path);
    const size_t count = cpuset_count(nodes);
    uint64_t block_size;

    if (count && text && number_parse_hex(text, &block_size)) {
        put_memory_header(section, block_size, count);
        cpuset_each (node, nodes)
            put_node_blocks(section, system, node);
    } else if (count <= 1) {
        put_memory_header(section, bit(63), 1);
        put_blocks(section, count ? cpuset_next(nodes, 0) : 0, 1, &(const uint64_t){1});
    }
}

void topology_put_sections(struct feature_sections *sections, const char *system,
                           const struct cpuset *online)
{
    AUTO_FREE char *path = xasprintf("%s/node/online", system);
    AUTO_FREE char *text = file_read_value(path);
    struct cpuset nodes = {0}; /* a list of nodes is written like a list of CPUs */

    if (text && cpuset_parse(text, &nodes) && cpuset_count(&nodes))
        put_numa(&sections->bodies[FEATURE_NUMA_TOPOLOGY], system, &nodes);
    else
        put_only_node(&sections->bodies[FEATURE_NUMA_TOPOLOGY], online);
    put_memory(&sections->bodies[FEATURE_MEM_TOPOLOGY], system, &nodes);
}
