#include "src/report/code.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/symbols/symbols.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WHOLE_FILE_LIMIT = 32 };

const char *symbols_obstacle(void)
{
#ifdef HAVE_LIBELF
    return NULL;
#else
    struct symbol_file none;

    return symbol_file_load(&none, "");
#endif
}

/* A path comes from the recording, and to open a device or a pipe can have effects. */
static bool is_plain_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size;
}

/* Without the zeros that fill it up. Linkers make IDs of 8, 16 or 20 bytes. */
static size_t id_size(const struct recorded_id *id)
{
    size_t size = sizeof id->bytes;

    while (size > sizeof(uint64_t) && !load_le(id->bytes + size - 4, 4))
        size -= 4;
    return size;
}

/* Linkers put the note near the start, where it is found without reading any symbols. */
static bool find_early_id(const char *path, struct recorded_id *id)
{
    const uint32_t wanted[] = {NT_GNU_BUILD_ID, htole32(0x554e47)}; /* the type, then "GNU" */
    uint8_t start[8 * KIB + sizeof *id] = {0};
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const ssize_t size = fd >= 0 ? read(fd, start, 8 * KIB) : 0;
    const uint8_t *note = size > 0 ? memmem(start, (size_t)size, wanted, sizeof wanted) : NULL;
    uint32_t length;

    if (fd >= 0)
        close(fd);
    if (!note || note < start + sizeof length)
        return false;
    memcpy(&length, note - sizeof length, sizeof length);
    memcpy(id->bytes, note + sizeof wanted, MIN(length, sizeof *id));
    return true;
}

static bool has_id(const struct symbol_file *file, const struct recorded_id *id)
{
    struct recorded_id own = {0};

    memcpy(own.bytes, file->build_id, file->build_id_size);
    return memcmp(&own, id, sizeof own) == 0;
}

static enum binary_state check_file(const char *path, const struct recorded_id *id,
                                    struct patience *patience)
{
    struct recorded_id own = {0};
    struct symbol_file file;

    if (!is_plain_file(path) || access(path, R_OK) != 0)
        return BINARY_MISSING;
    if (find_early_id(path, &own))
        return memcmp(&own, id, sizeof own) == 0 ? BINARY_MATCHES : BINARY_CHANGED;
    if (patience->whole_files++ >= WHOLE_FILE_LIMIT)
        return BINARY_UNCHECKED;

    const bool matches = !symbol_file_load(&file, path) && has_id(&file, id);
    symbol_file_free(&file);
    return matches ? BINARY_MATCHES : BINARY_CHANGED;
}

static char *path_in_cache(const struct recorded_id *id)
{
    char *path = xasprintf("%s/.debug/.build-id/", text_or(secure_getenv("HOME"), ""));

    for (size_t i = 0; i < id_size(id); i++)
        text_append(&path, "%02x%s", id->bytes[i], i ? "" : "/");
    text_append(&path, "/elf");
    return path;
}

enum binary_state find_binary(const struct binary *binary, char **path, struct patience *patience)
{
    if (binary->in_kernel || binary->path[0] != '/' || !binary_has_id(binary))
        return BINARY_UNCHECKED;

    const enum binary_state state = check_file(binary->path, &binary->id, patience);
    char *place = state == BINARY_MATCHES ? xstrdup(binary->path) : path_in_cache(&binary->id);
    if (state != BINARY_MATCHES && check_file(place, &binary->id, patience) != BINARY_MATCHES) {
        free(place);
        return state;
    }
    *path = place;
    return BINARY_MATCHES;
}

static void read_kallsyms(const char *path, symbol_list *functions)
{
    FILE *file = fopen(path, "re");
    char line[1024];

    while (file && fgets(line, sizeof line, file)) {
        const char *rest = line;
        uint64_t address;

        if (scan_digits(&rest, 16, &address) && address && strlen(rest) > strlen(" T ") &&
            strchr("TtWw", rest[1]))
            *array_push(functions) =
                (struct symbol){.name = xstrndup(rest + 3, strcspn(rest + 3, " \t\n")),
                                .offset = address,
                                .global = rest[1] == 'T'};
    }
    if (file)
        fclose(file);
    symbols_settle(functions, 0);
}

/* The running kernel will do if it is the same build, and still lies where it lay. */
static void load_running_kernel(const struct mapping *text, struct symbol_file *file)
{
    const char *anchor = text_after(text->binary->path, "[kernel.kallsyms]");
    const struct recorded_id *id = &text->binary->id;
    size_t size;
    AUTO_FREE char *notes = read_file("/sys/kernel/notes", MIB, &size);

    if (!notes || !binary_has_id(text->binary) || !memmem(notes, size, id->bytes, id_size(id)))
        return;
    read_kallsyms("/proc/kallsyms", &file->functions);
    array_each (symbol, &file->functions) {
        if (symbol->offset == text->offset && same_text(symbol->name, anchor))
            return;
    }
    symbol_file_free(file);
}

static void load_kernel(const struct recording *recording, struct symbol_file *file)
{
    if (recording->kallsyms) {
        read_kallsyms(recording->kallsyms, &file->functions);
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
                         struct symbol_file *file, struct patience *patience)
{
    AUTO_FREE char *path = NULL;

    if (binary->in_kernel)
        load_kernel(recording, file);
    else if (find_binary(binary, &path, patience) != BINARY_MATCHES)
        return false;
    else if (symbol_file_load(file, path) || !has_id(file, &binary->id))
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
    struct patience patience = {0};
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
            is_loaded = recording_goes_on(recording, 1, 1) &&
                        load_symbols(recording, binary, &file, &patience);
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
