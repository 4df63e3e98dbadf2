#include "src/trace/symbolize.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/symbols/kallsyms.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

const char *symbols_obstacle(void)
{
#ifdef HAVE_LIBELF
    return NULL;
#else
    struct symbol_file none;

    return symbol_file_load(&none, "");
#endif
}

/* A recording does not tell an ID's size. Linkers make them of 8, 16 or 20 bytes. */
static struct build_id id_of(const struct binary *binary)
{
    struct build_id id = {.size = BUILD_ID_LIMIT};

    memcpy(id.bytes, binary->id.bytes, sizeof id.bytes);
    while (id.size > sizeof(uint64_t) && !load_le(id.bytes + id.size - 4, 4))
        id.size -= 4;
    return id;
}

static bool is_build_of(const struct binary *binary, struct build_id id)
{
    return id.size && memcmp(id.bytes, binary->id.bytes, sizeof id.bytes) == 0;
}

/* The path comes from the recording. To read a device, a pipe or /proc/kmsg has effects. */
static int open_if_harmless(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static enum binary_state check_file(const char *path, const struct binary *binary)
{
    const int fd = open_if_harmless(path);

    if (fd < 0)
        return BINARY_MISSING;

    const bool matches = is_build_of(binary, build_id_of_file(fd));
    close(fd);
    return matches ? BINARY_MATCHES : BINARY_CHANGED;
}

/* NULL if it is not there. The caller frees it. */
static char *find_in_cache(const struct binary *binary)
{
    const struct build_id id = id_of(binary);
    AUTO_FREE char *path = build_cache_path(&id, "elf");

    return path && check_file(path, binary) == BINARY_MATCHES ? xstrdup(path) : NULL;
}

enum binary_state find_binary(const struct binary *binary, char **path)
{
    if (binary->in_kernel || binary->path[0] != '/' || !binary_has_id(binary))
        return BINARY_UNCHECKED;

    const enum binary_state state = check_file(binary->path, binary);
    *path = state == BINARY_MATCHES ? xstrdup(binary->path) : find_in_cache(binary);
    return *path ? BINARY_MATCHES : state;
}

/* The running kernel will do if it is the same build, and still lies where it lay. */
static void load_running_kernel(const struct mapping *text, struct symbol_file *file)
{
    const char *anchor = text_after(text->binary->path, "[kernel.kallsyms]");

    if (!is_build_of(text->binary, build_id_of_running_kernel()))
        return;
    kallsyms_load(fopen(KALLSYMS_PATH, "re"), file);
    array_each (symbol, &file->functions) {
        if (symbol->offset == text->offset && same_text(symbol->name, anchor))
            return;
    }
    symbol_file_free(file);
}

static void load_kernel(const struct recording *recording, struct symbol_file *file)
{
    if (recording->kallsyms) {
        kallsyms_load(fopen(recording->kallsyms, "re"), file);
        return;
    }
    array_each (mapping, &recording->maps.mappings) {
        if (mapping->pid == KERNEL_PID && text_after(mapping->binary->path, "[kernel.kallsyms]")) {
            load_running_kernel(mapping, file);
            return;
        }
    }
}

/* False if the file is not there under this name. */
static bool load_symbols(const struct recording *recording, const struct binary *binary,
                         struct symbol_file *file)
{
    AUTO_FREE char *path = NULL;

    if (binary->in_kernel)
        load_kernel(recording, file);
    else if (find_binary(binary, &path) != BINARY_MATCHES)
        return false;
    else if (symbol_file_load(file, path) || !is_build_of(binary, file->id))
        symbol_file_free(file);
    return true;
}

/* One table serves the kernel and all its modules, and one all the names of a file. */
static int compare_tables(const struct binary *left, const struct binary *right)
{
    if (left->in_kernel || right->in_kernel)
        return left->in_kernel - right->in_kernel;
    return memcmp(&left->id, &right->id, sizeof left->id);
}

static int by_table(const void *left_location, const void *right_location)
{
    const struct binary *left = (*(struct location *const *)left_location)->binary;
    const struct binary *right = (*(struct location *const *)right_location)->binary;

    if (!left || !right)
        return !right - !left;

    const int order = compare_tables(left, right);
    return order ? order : strcmp(left->path, right->path);
}

static void place(const struct maps *maps, struct location *location)
{
    const struct mapping *mapping = maps_find(maps, location->pid, location->address);

    if (!mapping)
        return;
    location->binary = mapping->binary;
    location->offset =
        location->address - (mapping->binary->in_kernel ? 0 : mapping->start - mapping->offset);
}

void name_locations(const struct recording *recording, location_list *locations)
{
    struct symbol_file file = {0};
    const struct binary *tried = NULL;
    bool is_loaded = false;

    array_each (location, locations)
        place(&recording->maps, *location);
    array_sort(locations, by_table);
    array_each (item, locations) {
        struct location *location = *item;
        const struct binary *binary = location->binary;

        if (binary && binary != tried && !(is_loaded && compare_tables(binary, tried) == 0)) {
            symbol_file_free(&file);
            is_loaded =
                recording_goes_on(recording, 1, 1) && load_symbols(recording, binary, &file);
            tried = binary;
        }

        const struct symbol *symbol = symbol_at(&file.functions, location->offset);
        if (symbol) {
            location->symbol = xstrndup(symbol->name, SYMBOL_NAME_LIMIT);
            location->symbol_offset = location->offset - symbol->offset;
        }
    }
    symbol_file_free(&file);
}
