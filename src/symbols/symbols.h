/* The functions of an ELF file, by where they lie in it. Nothing else in auxcap knows libelf. */
#pragma once

#include "pmu/base/array.h"
#include "src/symbols/build_id.h"

struct symbol {
    char *name; /* without its version */
    uint64_t address;
    uint64_t offset; /* in the file */
    uint64_t size;   /* up to the next function, if the file does not say */
    bool global;
    bool indirect; /* it only chooses the code that runs under its name */
    bool outdated; /* a version that new programs are not linked to */
};

typedef ARRAY_OF(struct symbol) symbol_list;

/* A zeroed one is empty. */
struct symbol_file {
    symbol_list functions;         /* by offset; of the names for one place, the plainest is last */
    bool stripped;                 /* only what it exports is known */
    uint64_t code_start, code_end; /* the offsets that span its executable segments */
    struct build_id id;

    /* How it finds its libraries. Both strings may be NULL. */
    string_list needed;
    char *run_path;
    char *interpreter;
};

/*
 * A stripped file's symbols come from /usr/lib/debug/.build-id, if they are there. Returns why the
 * file cannot be read, or NULL. Call symbol_file_free() in any case.
 */
const char *symbol_file_load(struct symbol_file *file, const char *path);
void symbol_file_free(struct symbol_file *file);

/* The function that covers this offset, or NULL. */
const struct symbol *symbol_at(const symbol_list *functions, uint64_t offset);

/* Puts functions from another source in the order that symbol_at() needs, and gives them sizes. */
void symbols_settle(symbol_list *functions, uint64_t end);
