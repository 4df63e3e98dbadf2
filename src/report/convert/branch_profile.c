/* Selects a binary's part of the counts, sorts it by address, and writes it. */
#include "src/report/convert/branch_profile.h"

#include "src/util/digits.h"

/* In place of an address in another binary, or of an unknown address. */
#define OUTSIDE UINT64_MAX

enum { LINE_ROOM = 96 };

/* A range or a branch, with the addresses that the linker gave its code. */
struct address_pair {
    uint64_t from, to;
    uint64_t count;
    bool is_after_return;
};

typedef ARRAY_OF(struct address_pair) pair_list;

/* What a format has beside the ranges and the branches within the binary. */
enum profile_part {
    WITH_ENTRIES = 1 << 0, /* branches from outside, which tell how often a callback was called */
    WITH_EXITS = 1 << 1,
    WITH_RETURN_MARKS = 1 << 2,
};

struct binary_profile {
    pair_list ranges, branches;
};

static int compare_pairs(const void *left_pair, const void *right_pair)
{
    const struct address_pair *left = left_pair, *right = right_pair;

    return compare_u64(left->from, right->from)
               ?: compare_u64(left->to, right->to) ?: left->is_after_return - right->is_after_return;
}

static void sort_and_merge(pair_list *pairs)
{
    size_t kept = 0;

    array_sort(pairs, compare_pairs);
    array_each (pair, pairs) {
        if (kept && compare_pairs(pair, &pairs->items[kept - 1]) == 0)
            pairs->items[kept - 1].count += pair->count;
        else
            pairs->items[kept++] = *pair;
    }
    pairs->count = kept;
}

static uint64_t address_in(const struct dso *dso, const struct code_site *site, uint32_t distance)
{
    return site && site->function->dso == dso ? dso_elf_address(dso, site->offset + distance)
                                              : OUTSIDE;
}

/* No optimizer can use a range in the PLT, and BOLT counts each as a sign of a stale profile. */
static bool is_in_plt(const struct code_site *site)
{
    const struct symbol *symbol = site->function->symbol;

    return symbol && (symbol->kind == SYMBOL_PLT_STUB || symbol->kind == SYMBOL_PLT_HEADER);
}

static struct binary_profile collect(const struct branch_counts *counts, const struct dso *dso,
                                     unsigned parts)
{
    struct binary_profile profile = {0};

    array_each (range, &counts->ranges) {
        const struct executed_range *key = &range->key;
        const uint64_t start = address_in(dso, key->start, 0);
        const uint64_t end = address_in(dso, key->start, key->length);
        const uint64_t target = address_in(dso, key->target, 0);

        if (start != OUTSIDE && !is_in_plt(key->start))
            *array_push(&profile.ranges) = (struct address_pair){
                start, end, range->count,
                (parts & WITH_RETURN_MARKS) && (key->flags & RANGE_AFTER_RETURN)};
        if (end == OUTSIDE ? target != OUTSIDE && (parts & WITH_ENTRIES)
                           : target != OUTSIDE || (parts & WITH_EXITS))
            *array_push(&profile.branches) =
                (struct address_pair){end, target, range->count, false};
    }
    sort_and_merge(&profile.ranges);
    sort_and_merge(&profile.branches);
    return profile;
}

static void release(struct binary_profile *profile)
{
    free(profile->ranges.items);
    free(profile->branches.items);
}

/* The number of pairs, and then a line "FROM<separator>TO:COUNT" for each pair. */
static void write_section(const pair_list *pairs, const char *separator, uint64_t base,
                          struct outbuf *out)
{
    enum { LLVM_OUTSIDE = 1 }; /* the address that llvm-profgen has for other binaries */

    outbuf_line(out, "%zu", pairs->count);
    array_each (pair, pairs) {
        char *end = outbuf_reserve(out, LINE_ROOM);

        end = write_hex(end, (pair->from == OUTSIDE ? LLVM_OUTSIDE : pair->from) - base, 1);
        end = write_hex(write_text(end, separator), pair->to - base, 1);
        end = write_decimal(write_text(end, ":"), pair->count);
        outbuf_commit(out, write_text(end, "\n"));
    }
}

void branch_profile_write_llvm(const struct branch_counts *counts, const struct dso *dso,
                               struct outbuf *out)
{
    enum { LLVM_PAGE_SIZE = 4096 }; /* whatever the machine's */
    const uint64_t base = dso->code_segment_address / LLVM_PAGE_SIZE * LLVM_PAGE_SIZE;
    struct binary_profile profile = collect(counts, dso, WITH_ENTRIES);

    write_section(&profile.ranges, "-", base, out);
    write_section(&profile.branches, "->", base, out);
    release(&profile);
}

void branch_profile_write_autofdo(const struct branch_counts *counts, const struct dso *dso,
                                  struct outbuf *out)
{
    struct binary_profile profile = collect(counts, dso, 0);

    write_section(&profile.ranges, "-", dso->first_segment_address, out);
    outbuf_text(out, "0\n"); /* the section of sampled addresses */
    write_section(&profile.branches, "->", dso->first_segment_address, out);
    release(&profile);
}

static char *write_bolt_address(char *out, uint64_t address)
{
    return address == OUTSIDE ? write_text(out, " X:0")
                              : write_hex(write_text(out, " "), address, 1);
}

static void write_bolt_line(const char *kind, const struct address_pair *pair, const char *ending,
                            struct outbuf *out)
{
    char *end = write_text(outbuf_reserve(out, LINE_ROOM), kind);

    end = write_bolt_address(write_bolt_address(end, pair->from), pair->to);
    end = write_decimal(write_text(end, " "), pair->count);
    outbuf_commit(out, write_text(end, ending));
}

void branch_profile_write_bolt(const struct branch_counts *counts, const struct dso *dso,
                               struct outbuf *out)
{
    struct binary_profile profile =
        collect(counts, dso, WITH_ENTRIES | WITH_EXITS | WITH_RETURN_MARKS);

    /* A branch's last number counts its mispredictions, which a trace does not hold. */
    array_each (branch, &profile.branches)
        write_bolt_line("B", branch, " 0\n", out);
    array_each (range, &profile.ranges)
        write_bolt_line(range->is_after_return ? "f" : "F", range, "\n", out);
    release(&profile);
}
