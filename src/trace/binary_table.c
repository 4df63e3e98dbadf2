/* Keeps each mapped file once, and finds its build ID. */
#include "src/trace/binary_table.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <search.h>

#define TABLE_SIZE_LIMIT (16 * MIB)
#define COMPAT_VDSO "[vdso32]" /* perf's name; the kernel calls every vdso "[vdso]" */

static int compare_binaries(const void *left_binary, const void *right_binary)
{
    const struct binary *left = left_binary;
    const struct binary *right = right_binary;
    int order = strcmp(left->path, right->path);

    order = order ?: compare_u64(left->kind, right->kind);
    order = order ?: build_id_compare(&left->id, &right->id);
    order = order ?: compare_u64(left->fingerprint, right->fingerprint);
    return order ?: compare_u64(left->inode, right->inode);
}

bool binary_is_same(const struct binary *left, const struct binary *right)
{
    return left == right || (build_id_matches(&left->id, &right->id) && left->kind == right->kind);
}

static enum binary_kind kind_of(const char *path)
{
    static const char *const anonymous[] = {"//anon", "/memfd:", "/dev/zero", "/anon_hugepage",
                                            "/SYSV",  "[heap]",  "[stack",    "[anon"};

    for (size_t i = 0; i < COUNT_OF(anonymous); i++) {
        if (startswith(path, anonymous[i]))
            return BINARY_ANONYMOUS;
    }
    if (streq(path, "[uprobes]"))
        return BINARY_UPROBES_PAGE;
    return streq(path, "[vdso]") ? BINARY_VDSO : BINARY_FILE;
}

const struct binary *binary_table_add(struct binary_table *table, const struct mmap_record *mmap)
{
    AUTO_FREE char *path = cursor_text(mmap->path);
    char compat_vdso[] = COMPAT_VDSO, kernel[] = KERNEL_BINARY;
    const char *anchor = mmap->pid == -1 ? startswith(path, KERNEL_BINARY) : NULL;
    struct binary wanted = {.path = anchor ? kernel : path,
                            .id = mmap->build_id,
                            .kind = mmap->pid == -1 ? BINARY_KERNEL : kind_of(path),
                            .index = (uint32_t)table->list.count};

    if (wanted.kind == BINARY_FILE) {
        wanted.inode = mmap->inode;
        wanted.fingerprint = mmap->fingerprint;
    }
    if (wanted.kind == BINARY_VDSO && mmap->start <= UINT32_MAX)
        wanted.path = compat_vdso;

    struct binary **known = tfind(&wanted, &table->tree, compare_binaries);
    if (known || table->bytes > TABLE_SIZE_LIMIT)
        return known ? *known : NULL;

    struct binary *binary = xcalloc(1, sizeof *binary);
    *binary = wanted;
    binary->path = xstrdup(wanted.path);
    binary->anchor = anchor ? xstrdup(anchor) : NULL;
    *array_push(&table->list) = binary;
    table->bytes += sizeof *binary + strlen(path);
    tsearch(binary, &table->tree, compare_binaries);
    return binary;
}

/* What one entry of the header, or one binary, says about a path. */
struct claim {
    const char *path;
    struct build_id id;
    struct binary *binary; /* NULL for the header */
};

static int compare_claims(const void *left, const void *right)
{
    return strcmp(((const struct claim *)left)->path, ((const struct claim *)right)->path);
}

static const char *name_in_header(const struct binary *binary, const char *arch)
{
    if (binary->kind == BINARY_VDSO && !strstr(arch ?: "", "64"))
        return "[vdso]";
    return binary->path;
}

/* The header's ID was read by path, so it is trusted only if a single file had that path. */
static void identify_path(const struct claim *claims, size_t count)
{
    struct build_id listed = {0}, seen = {0};
    uint64_t inode = 0;
    uint32_t fingerprint = 0;
    bool has_several = false;

    for (const struct claim *claim = claims; claim < claims + count; claim++) {
        const uint64_t own_inode = claim->binary ? claim->binary->inode : 0;
        const uint32_t own_fingerprint = claim->binary ? claim->binary->fingerprint : 0;

        has_several |= claim->id.size && seen.size && !build_id_matches(&claim->id, &seen);
        has_several |= own_inode && inode && own_inode != inode;
        has_several |= own_fingerprint && fingerprint && own_fingerprint != fingerprint;
        inode = own_inode ?: inode;
        fingerprint = own_fingerprint ?: fingerprint;
        if (claim->id.size)
            seen = claim->id;
        if (claim->id.size && !claim->binary)
            listed = claim->id;
    }
    for (const struct claim *claim = claims; claim < claims + count; claim++) {
        if (!claim->binary || claim->id.size)
            continue;
        claim->binary->is_ambiguous = has_several;
        if (!has_several && !claim->binary->fingerprint)
            claim->binary->id = listed;
    }
}

static void keep_binary(void *binary)
{
    (void)binary;
}

void binary_table_identify(struct binary_table *table, const struct metadata *metadata)
{
    ARRAY_OF(struct claim) claims = {0};

    tdestroy(table->tree, keep_binary);
    table->tree = NULL;
    if (!table->list.count)
        return;
    array_each (file, &metadata->build_ids)
        *array_push(&claims) = (struct claim){file->path, file->id, NULL};
    array_each (binary, &table->list)
        *array_push(&claims) =
            (struct claim){name_in_header(*binary, metadata->arch), (*binary)->id, *binary};
    array_sort(&claims, compare_claims);
    for (size_t first = 0, end = 0; first < claims.count; first = end) {
        while (end < claims.count && streq(claims.items[end].path, claims.items[first].path))
            end++;
        identify_path(&claims.items[first], end - first);
    }
    free(claims.items);
}

void binary_table_free(struct binary_table *table)
{
    tdestroy(table->tree, keep_binary);
    array_each (binary, &table->list) {
        free((*binary)->path);
        free((*binary)->anchor);
        free(*binary);
    }
    free(table->list.items);
}
