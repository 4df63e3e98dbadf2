/*
 * Builds ustar and pax headers, and feeds them and the content to zstd. libarchive would do the
 * same, but its static library needs libxml2, ICU and nettle, which are several times auxcap's
 * size.
 */
#include "src/report/archive/tar.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

enum { BLOCK_SIZE = 512, OUTPUT_SIZE = 128 * 1024 };

/* The largest number that fits in eleven octal digits. */
#define USTAR_NUMBER_LIMIT (8 * GIB - 1)

enum member_type {
    MEMBER_FILE = '0',
    MEMBER_SYMBOLIC_LINK = '2',
    MEMBER_DIRECTORY = '5',
    MEMBER_PAX_HEADER = 'x',
};

struct ustar_header {
    char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8];
    char type;
    char target[100], magic[6], version[2];
    char unused[247]; /* the owner's names, a device's numbers, and a prefix of the name */
};

_Static_assert(sizeof(struct ustar_header) == BLOCK_SIZE, "a header is one block");

struct tar {
    struct outbuf *out;
    void *compressor;
    uint64_t time;
    uint64_t position;   /* in the uncompressed archive */
    uint64_t compressed; /* the number of bytes written */
    char output[OUTPUT_SIZE];
};

#ifdef HAVE_ZSTD

struct tar *tar_begin(struct outbuf *out)
{
    struct tar *tar = xcalloc(1, sizeof *tar);

    tar->out = out;
    tar->time = (uint64_t)time(NULL);
    tar->compressor = ZSTD_createCCtx();
    if (!tar->compressor)
        alloc_fail();
    ZSTD_CCtx_setParameter(tar->compressor, ZSTD_c_checksumFlag, 1);
    return tar;
}

static void compress(struct tar *tar, const void *bytes, size_t size, bool is_last)
{
    ZSTD_inBuffer input = {bytes, size, 0};
    size_t unflushed;

    do {
        ZSTD_outBuffer output = {tar->output, sizeof tar->output, 0};

        unflushed = ZSTD_compressStream2(tar->compressor, &output, &input,
                                         is_last ? ZSTD_e_end : ZSTD_e_continue);
        /* With valid parameters, only an allocation can fail. */
        if (ZSTD_isError(unflushed))
            alloc_fail();
        outbuf_write_through(tar->out, tar->output, output.pos);
        tar->compressed += output.pos;
    } while (is_last ? unflushed != 0 : input.pos < input.size);
    if (is_last)
        ZSTD_freeCCtx(tar->compressor);
}

#else

struct tar *tar_begin(struct outbuf *out)
{
    (void)out;
    return NULL;
}

static void compress(struct tar *tar, const void *bytes, size_t size, bool is_last)
{
    (void)tar, (void)bytes, (void)size, (void)is_last;
}

#endif

void tar_write(struct tar *tar, const void *bytes, size_t size)
{
    compress(tar, bytes, size, false);
    tar->position += size;
}

static void pad_to_block(struct tar *tar)
{
    static const char zeros[BLOCK_SIZE];

    tar_write(tar, zeros, (size_t)(round_up(tar->position, BLOCK_SIZE) - tar->position));
}

/* The field ends with a NUL. */
static void put_octal(char *field, size_t size, uint64_t value)
{
    for (size_t i = size - 1; i-- > 0; value /= 8)
        field[i] = (char)('0' + value % 8);
    field[size - 1] = '\0';
}

/* The owner is root, since perf refuses a file that belongs to another ordinary user. */
static void put_header(struct tar *tar, enum member_type type, const char *path, const char *target,
                       uint64_t size)
{
    struct ustar_header header = {.type = (char)type, .magic = "ustar", .version = {'0', '0'}};
    uint64_t checksum = 0;

    memcpy(header.name, path, strnlen(path, sizeof header.name));
    memcpy(header.target, target, strnlen(target, sizeof header.target));
    put_octal(header.mode, sizeof header.mode,
              type == MEMBER_DIRECTORY ? S_IRWXU : S_IRUSR | S_IWUSR);
    put_octal(header.uid, sizeof header.uid, 0);
    put_octal(header.gid, sizeof header.gid, 0);
    put_octal(header.size, sizeof header.size, size <= USTAR_NUMBER_LIMIT ? size : 0);
    put_octal(header.mtime, sizeof header.mtime, MIN(tar->time, USTAR_NUMBER_LIMIT));
    memset(header.checksum, ' ', sizeof header.checksum);
    for (size_t i = 0; i < sizeof header; i++)
        checksum += ((const uint8_t *)&header)[i];
    put_octal(header.checksum, sizeof header.checksum - 1, checksum);
    pad_to_block(tar);
    tar_write(tar, &header, sizeof header);
}

/* A record is "LENGTH KEY=VALUE\n", where the length counts its own digits too. */
static void add_pax_record(char **records, const char *key, const char *value)
{
    const size_t rest = strlen(key) + strlen(value) + strlen(" =\n");
    size_t length = rest;

    while (rest + (size_t)snprintf(NULL, 0, "%zu", length) != length)
        length++;
    text_append(records, "%zu %s=%s\n", length, key, value);
}

/* A pax header goes first if a value does not fit in the ustar header. */
static void add_member(struct tar *tar, enum member_type type, const char *path, const char *target,
                       uint64_t size)
{
    const size_t text_limit = sizeof((struct ustar_header){0}.name);
    AUTO_FREE char *size_text = xasprintf("%" PRIu64, size);
    AUTO_FREE char *records = NULL;

    if (strlen(path) > text_limit)
        add_pax_record(&records, "path", path);
    if (strlen(target) > text_limit)
        add_pax_record(&records, "linkpath", target);
    if (size > USTAR_NUMBER_LIMIT)
        add_pax_record(&records, "size", size_text);
    if (records) {
        put_header(tar, MEMBER_PAX_HEADER, "PaxHeader", "", strlen(records));
        tar_write(tar, records, strlen(records));
    }
    put_header(tar, type, path, target, size);
}

void tar_add_directory(struct tar *tar, const char *path)
{
    add_member(tar, MEMBER_DIRECTORY, path, "", 0);
}

void tar_add_link(struct tar *tar, const char *path, const char *target)
{
    add_member(tar, MEMBER_SYMBOLIC_LINK, path, target, 0);
}

void tar_add_file(struct tar *tar, const char *path, uint64_t size)
{
    add_member(tar, MEMBER_FILE, path, "", size);
}

uint64_t tar_end(struct tar *tar)
{
    static const char end_marker[2 * BLOCK_SIZE];

    pad_to_block(tar);
    compress(tar, end_marker, sizeof end_marker, true);

    const uint64_t compressed = tar->compressed;
    free(tar);
    return compressed;
}
