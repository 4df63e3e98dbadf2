/* The table of functions, their roles and their names. */
#include "src/flow/functions.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/util/hashmap.h"

#include <inttypes.h>
#include <pthread.h>

struct function_key {
    const struct binary *binary;
    const struct dso *dso;
    const struct symbol *symbol;
};

struct function_entry {
    struct function_key key;
    struct flow_function *function;
};

struct function_table {
    pthread_mutex_t lock;
    HASHMAP_OF(struct function_entry) entries; /* several can lead to one function */
    ARRAY_OF(struct flow_function *) functions;
    binary_list binaries;
};

struct function_table *function_table_create(void)
{
    struct function_table *table = xcalloc(1, sizeof *table);

    pthread_mutex_init(&table->lock, NULL);
    return table;
}

void function_table_free(struct function_table *table)
{
    array_each (function, &table->functions) {
        free((*function)->name);
        free(*function);
    }
    free(table->functions.items);
    free(table->binaries.items);
    hashmap_free(&table->entries);
    pthread_mutex_destroy(&table->lock);
    free(table);
}

/* The names that GCC, LLVM and Linux give to retpolines. */
static bool is_retpoline(const char *name)
{
    return startswith(name, "__x86_indirect_") || startswith(name, "__llvm_retpoline_");
}

static enum function_role role_by_name(const char *name)
{
    static const struct {
        const char *name;
        enum function_role role;
    } roles[] = {
        {"swapcontext", ROLE_SWAPCONTEXT},
        {"jump_fcontext", ROLE_SWAPCONTEXT},
        {"gogo", ROLE_GO_RESUME},
        {"runtime.gogo", ROLE_GO_RESUME},
        {"runtime.execute", ROLE_GO_EXECUTE},
    };

    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (streq(name, roles[i].name))
            return roles[i].role;
    }
    if (endswith(name, "_return_thunk"))
        return ROLE_RETURN_THUNK;
    return endswith(name, "setjmp") ? ROLE_SETJMP : ROLE_FUNCTION;
}

static enum function_role role_of(const struct function_key *key)
{
    const struct symbol *symbol = key->symbol;

    if (key->binary && key->binary->kind == BINARY_UPROBES_PAGE)
        return ROLE_UPROBES;
    if (symbol && symbol->kind == SYMBOL_COLD_PART)
        return ROLE_COLD_PART;
    if (!symbol || !symbol->name)
        return ROLE_FUNCTION;
    if (symbol->kind == SYMBOL_PLT_HEADER)
        return ROLE_PLT_HEADER;
    if (symbol->kind == SYMBOL_PLT_STUB || is_retpoline(symbol->name))
        return ROLE_STUB;
    return key->dso->is_kernel && streq(symbol->name, "__switch_to") ? ROLE_SWITCH_TO
                                                                     : role_by_name(symbol->name);
}

/* A recording can have several entries for one build at one path. */
static const struct binary *first_of_its_kind(struct function_table *table,
                                              const struct binary *binary)
{
    enum { SEARCH_LIMIT = 1024 };

    for (size_t i = 0; i < table->binaries.count && i < SEARCH_LIMIT; i++) {
        if (binary_is_same(table->binaries.items[i], binary))
            return table->binaries.items[i];
    }
    return *array_push(&table->binaries) = binary;
}

static struct flow_function *find_or_add(struct function_table *table,
                                         const struct function_key *key)
{
    struct function_entry *entry = hashmap_get(&table->entries, key);

    if (!entry->function) {
        entry->function = xcalloc(1, sizeof *entry->function);
        *entry->function = (struct flow_function){.binary = key->binary,
                                                  .dso = key->dso,
                                                  .symbol = key->symbol,
                                                  .entry = key->symbol ? key->symbol->offset : 0,
                                                  .index = (uint32_t)table->functions.count,
                                                  .role = role_of(key)};
        *array_push(&table->functions) = entry->function;
    }
    return entry->function;
}

const struct flow_function *function_table_get(struct function_table *table,
                                               const struct binary *binary, const struct dso *dso,
                                               const struct symbol *symbol)
{
    const struct function_key key = {binary, dso,
                                     symbol && symbol->parent ? symbol->parent : symbol};

    pthread_mutex_lock(&table->lock);

    const struct function_entry *entry = hashmap_find(&table->entries, &key);
    struct flow_function *function = entry ? entry->function : NULL;
    if (!function) {
        function = find_or_add(
            table, &(struct function_key){binary ? first_of_its_kind(table, binary) : NULL, dso,
                                          key.symbol});
        hashmap_get(&table->entries, &key)->function = function;
    }
    pthread_mutex_unlock(&table->lock);
    return function;
}

const binary_list *function_table_binaries(const struct function_table *table)
{
    return &table->binaries;
}

const char *flow_function_file(const struct flow_function *function)
{
    return function->binary ? function->binary->path : NULL;
}

const char *flow_function_file_name(const struct flow_function *function)
{
    const char *path = flow_function_file(function) ?: "";

    return file_base_name(path);
}

char *flow_function_source(const struct flow_function *function, unsigned *line)
{
    return function->symbol ? dso_source_line(function->dso, function->entry, line) : NULL;
}

static char *make_name(const struct flow_function *function)
{
    const char *file = flow_function_file_name(function);

    if (function->symbol && function->symbol->name)
        return symbol_demangle(function->symbol->name);
    if (function->symbol)
        return xasprintf("%s+0x%" PRIx64, file, dso_elf_address(function->dso, function->entry));
    return file[0] == '[' ? xstrdup(file) : xasprintf("[%s]", *file ? file : "unknown");
}

const char *flow_function_name(const struct flow_function *function)
{
    /* Most functions are never shown, and demangling is slow. */
    if (!function->name)
        ((struct flow_function *)function)->name = make_name(function);
    return function->name;
}

bool flow_function_matches(const struct flow_function *function, const char *text)
{
    if (!function->symbol || !function->symbol->name)
        return streq(flow_function_name(function), text);

    /* Aliases stand before the preferred name. */
    const struct symbol *first = function->dso->symbols.items;
    for (size_t i = (size_t)(function->symbol - first) + 1;
         i-- > 0 && first[i].offset == function->entry;) {
        if (symbol_matches(&first[i], text))
            return true;
    }
    return false;
}

bool flow_function_comes_from(const struct flow_function *function, const char *text)
{
    static const char *const suffixes[] = {".part.", ".constprop.", ".isra.", ".lto_priv.",
                                           ".llvm."};
    const char *name = function->symbol ? function->symbol->name : NULL;

    for (size_t i = 0; name && i < COUNT_OF(suffixes); i++) {
        const char *suffix = strstr(name, suffixes[i]);

        if (!suffix)
            continue;

        AUTO_FREE char *original = xstrndup(name, (size_t)(suffix - name));
        if (symbol_matches(&(struct symbol){.name = original}, text))
            return true;
    }
    return flow_function_matches(function, text);
}

int flow_function_compare(const struct flow_function *left, const struct flow_function *right)
{
    if (!left->binary || !right->binary)
        return !left->binary - !right->binary;
    return strcmp(left->binary->path, right->binary->path)
               ?: memcmp(&left->binary->id, &right->binary->id, sizeof left->binary->id)
               ?: compare_u64(left->entry, right->entry)
               ?: !left->dso - !right->dso;
}
