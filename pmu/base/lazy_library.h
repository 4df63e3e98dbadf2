/*
 * Loads a library with dlopen() on first use. Loading at start-up would dominate a short command.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Given a macro FUNCTIONS(X) that applies X to each function's name, this defines a struct
 * `library` of pointers to them, and `bool load_library(const char *file)`, which fills it in.
 */
#define DEFINE_LIBRARY(FUNCTIONS)              \
    static struct {                            \
        FUNCTIONS(LIBRARY_DECLARE)             \
    } library;                                 \
    static bool load_library(const char *file) \
    {                                          \
        void *handle = LIBRARY_OPEN(file);     \
        bool found = handle != NULL;           \
                                               \
        FUNCTIONS(LIBRARY_RESOLVE)             \
        return found;                          \
    }

#define LIBRARY_DECLARE(name) __typeof__(name) *name;

#ifdef STATIC_BUILD
#define LIBRARY_OPEN(file) ((void *)(file))
#define LIBRARY_RESOLVE(name) library.name = name;
#else
#include <dlfcn.h>
#define LIBRARY_OPEN(file) dlopen(file, RTLD_NOW)
#define LIBRARY_RESOLVE(name) found = found && (library.name = dlsym(handle, #name));
#endif
