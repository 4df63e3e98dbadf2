/* Puts a dso's functions in order, and finds the function at an offset. */
#include "src/symbols/dso_parts.h"

#include "pmu/base/text.h"
#include "src/util/hashmap.h"

#include <sys/param.h>

enum { RADIX_BITS = 11, RADIX = 1 << RADIX_BITS, NESTING_LIMIT = 16 };

struct sort_key {
    uint64_t offset;
    size_t index;
};

/* One pass of a radix sort. Returns false, and moves nothing, if all keys have the same digit. */
static bool distribute(const struct sort_key *keys, struct sort_key *sorted, size_t count,
                       unsigned shift)
{
    size_t starts[RADIX + 1] = {0};

    for (size_t i = 0; i < count; i++)
        starts[(keys[i].offset >> shift) % RADIX + 1]++;
    if (starts[(keys[0].offset >> shift) % RADIX + 1] == count)
        return false;
    for (size_t digit = 0; digit < RADIX; digit++)
        starts[digit + 1] += starts[digit];
    for (size_t i = 0; i < count; i++)
        sorted[starts[(keys[i].offset >> shift) % RADIX]++] = keys[i];
    return true;
}

/* With qsort(), this would be most of the time that a large file takes to open. */
static void sort_by_offset(symbol_list *list)
{
    const size_t count = list->count;

    if (count < 2)
        return;

    AUTO_FREE struct sort_key *room = xreallocarray(NULL, 2 * count, sizeof *room);
    struct sort_key *keys = room, *spare = room + count;
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct sort_key){list->items[i].offset, i};
    for (unsigned shift = 0; shift < 64; shift += RADIX_BITS) {
        struct sort_key *sorted = spare;

        if (distribute(keys, sorted, count, shift)) {
            spare = keys;
            keys = sorted;
        }
    }

    /* Each cycle of the permutation is followed once. */
    for (size_t first = 0; first < count; first++) {
        const struct symbol displaced = list->items[first];

        for (size_t place = first; keys[place].index != place;) {
            const size_t source = keys[place].index;

            list->items[place] = source == first ? displaced : list->items[source];
            keys[place].index = place;
            place = source;
        }
    }
}

/* The public name sorts last: free, not cfree (an old version) or __libc_free. */
static int compare_aliases(const void *left_symbol, const void *right_symbol)
{
    const struct symbol *left = left_symbol;
    const struct symbol *right = right_symbol;
    int order = compare_u64(left->kind >= SYMBOL_PLT_STUB, right->kind >= SYMBOL_PLT_STUB);

    order = order ?: compare_u64(right->label, left->label);
    order = order ?: compare_u64(left->global, right->global);
    order = order ?: compare_u64(right->hidden_version, left->hidden_version);
    order = order ?: compare_u64(strspn(right->name, "_"), strspn(left->name, "_"));
    order = order ?: compare_u64(strlen(right->name), strlen(left->name));
    return order ?: strcmp(right->name, left->name);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct symbol *)left)->name, ((const struct symbol *)right)->name);
}

/* Keeps each name once, since an exported function is in two tables. Returns how many are left. */
static size_t order_aliases(struct symbol *aliases, size_t count)
{
    size_t kept = 1;

    if (count == 1)
        return kept;
    qsort(aliases, count, sizeof *aliases, compare_names);
    for (size_t i = 1; i < count; i++) {
        struct symbol *last = &aliases[kept - 1];

        if (compare_names(last, &aliases[i]) != 0)
            aliases[kept++] = aliases[i];
        else
            last->hidden_version &= aliases[i].hidden_version;
    }
    qsort(aliases, kept, sizeof *aliases, compare_aliases);
    return kept;
}

static int starts_at_or_before(const void *symbol, const void *offset)
{
    return ((const struct symbol *)symbol)->offset <= *(const uint64_t *)offset ? -1 : 1;
}

/* How many symbols start at or before the offset. */
static size_t count_up_to(const symbol_list *list, uint64_t offset)
{
    return array_lower_bound(list, &offset, starts_at_or_before);
}

static const struct symbol *first_covering(const struct symbol *symbol, uint64_t offset)
{
    for (unsigned depth = 0; symbol && depth < NESTING_LIMIT; depth++) {
        if (offset - symbol->offset < symbol->size)
            return symbol;
        symbol = symbol->enclosing;
    }
    return NULL;
}

static const struct symbol *find_in(const symbol_list *list, uint64_t offset)
{
    const size_t count = count_up_to(list, offset);

    return count ? first_covering(&list->items[count - 1], offset) : NULL;
}

const struct symbol *dso_function_at(const struct dso *dso, uint64_t offset)
{
    return find_in(&dso->symbols, offset) ?: find_in(&dso->frames, offset);
}

/* The size of a function whose symbol has none. `next` is where the next symbol starts. */
static uint64_t infer_size(const struct dso *dso, const struct symbol *symbol, uint64_t next)
{
    const size_t index = count_up_to(&dso->frames, symbol->offset);
    const struct symbol *frame = find_in(&dso->frames, symbol->offset);
    uint64_t end = symbol->size ? MIN(next, symbol->offset + symbol->size) : next;

    if (frame)
        end = MIN(end, frame->offset + frame->size);
    else if (index < dso->frames.count)
        end = MIN(end, dso->frames.items[index].offset);
    return end > symbol->offset ? end - symbol->offset : 0;
}

static void size_aliases(const struct dso *dso, struct symbol *aliases, size_t count, uint64_t next)
{
    uint64_t known = 0;

    for (size_t i = 0; i < count; i++)
        known = MAX(known, aliases[i].unsized ? 0 : aliases[i].size);
    for (size_t i = 0; i < count; i++) {
        if (aliases[i].unsized)
            aliases[i].size = known ?: infer_size(dso, &aliases[i], next);
    }
}

/* Works through the sorted symbols, one offset at a time. A label inside a function is dropped. */
static void finish_aliases(struct dso *dso)
{
    struct symbol *symbols = dso->symbols.items;
    const size_t total = dso->symbols.count;
    size_t kept = 0;

    for (size_t first = 0, end = 0; first < total; first = end) {
        const uint64_t offset = symbols[first].offset;
        const struct symbol *enclosing = kept ? first_covering(&symbols[kept - 1], offset) : NULL;

        while (end < total && symbols[end].offset == offset)
            end++;

        const size_t count = order_aliases(&symbols[first], end - first);
        if (enclosing && symbols[first + count - 1].label)
            continue;
        size_aliases(dso, &symbols[first], count,
                     end < total ? symbols[end].offset : dso->code_end);
        for (size_t i = 0; i < count; i++) {
            symbols[kept] = symbols[first + i];
            symbols[kept++].enclosing = enclosing;
        }
    }
    dso->symbols.count = kept;
}

const char *symbol_cold_suffix(const char *name)
{
    const char *suffix = strstr(name, ".cold");
    const char *rest = suffix ? suffix + strlen(".cold") : NULL;

    return rest && (!*rest || *rest == '.') ? suffix : NULL;
}

/* The functions with one name, in one object file or, for `source_file` 0, anywhere. */
struct namesakes {
    struct name_key {
        uint64_t hash;
        uint32_t length;
        uint32_t source_file;
    } key;
    const struct symbol *function;
    size_t count;
};

static struct name_key key_of(const char *name, size_t length, uint32_t source_file)
{
    const struct hash_index whole_hash = {.slot_bits = 64};

    return (struct name_key){hashmap_home_slot(&whole_hash, name, length), (uint32_t)length,
                             source_file};
}

static struct name_key parent_key(const struct symbol *cold, uint32_t source_file)
{
    return key_of(cold->name, (size_t)(symbol_cold_suffix(cold->name) - cold->name), source_file);
}

typedef HASHMAP_OF(struct namesakes) namesake_table;

static void count_namesake(const namesake_table *wanted, const struct name_key *key,
                           const struct symbol *function)
{
    struct namesakes *namesakes = hashmap_find(wanted, key);

    /* A global function hides other files' static functions, which have their own cold parts. */
    if (!namesakes || (namesakes->function && namesakes->function->global && function->source_file))
        return;
    if (namesakes->function && namesakes->function->source_file && function->global)
        namesakes->count = 0;
    namesakes->function = function;
    namesakes->count++;
}

/* f.cold belongs to the static f of its own object file, or else to the only other f. */
static void link_cold_parts(struct dso *dso)
{
    namesake_table wanted = {0};

    array_each (symbol, &dso->symbols) {
        if (symbol->kind != SYMBOL_COLD_PART)
            continue;

        struct name_key key = parent_key(symbol, symbol->source_file);
        (void)hashmap_get(&wanted, &key);
        key.source_file = 0;
        (void)hashmap_get(&wanted, &key);
    }
    for (size_t i = 0; wanted.count && i < dso->symbols.count; i++) {
        const struct symbol *symbol = &dso->symbols.items[i];
        struct name_key key = key_of(symbol->name, strlen(symbol->name), 0);

        count_namesake(&wanted, &key, symbol);
        key.source_file = symbol->source_file;
        if (key.source_file)
            count_namesake(&wanted, &key, symbol);
    }
    array_each (symbol, &dso->symbols) {
        if (symbol->kind != SYMBOL_COLD_PART)
            continue;

        struct name_key key = parent_key(symbol, symbol->source_file);
        const struct namesakes *own = hashmap_find(&wanted, &key);
        key.source_file = 0;

        const struct namesakes *found = own && own->count ? own : hashmap_find(&wanted, &key);
        if (found && found->count == 1)
            symbol->parent = dso_function_at(dso, found->function->offset);
    }
    hashmap_free(&wanted);
}

void dso_finish_symbols(struct dso *dso)
{
    sort_by_offset(&dso->frames);
    sort_by_offset(&dso->symbols);
    finish_aliases(dso);
    link_cold_parts(dso);
}
