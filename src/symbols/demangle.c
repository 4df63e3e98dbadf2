/* C++ and Rust names, through libiberty. */
#include "src/symbols/symbol.h"

#include "pmu/base/text.h"
#include "src/util/bytes.h"

#include <ctype.h>
#include <setjmp.h>

/* This keeps out libiberty.h, which would declare basename(), xstrdup() and others again. */
#define LIBIBERTY_H
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* as on Fedora */
#endif

/* Substitutions let a short name expand exponentially. Such a name stays mangled. */
enum { DEMANGLED_SIZE_LIMIT = 64 * 1024 };

enum detail { NAME_ONLY, IN_FULL };

struct output {
    struct buffer text;
    jmp_buf too_long;
};

static void append(const char *text, size_t size, void *context)
{
    struct output *output = context;

    if (output->text.size + size > DEMANGLED_SIZE_LIMIT)
        longjmp(output->too_long, 1);
    buffer_put(&output->text, text, size);
}

static bool run_demanglers(const char *name, enum detail detail, struct output *output)
{
    /* Rust's older scheme has no generic arguments, so only the hash tells instances apart. */
    const int rust_options = detail == IN_FULL && startswith(name, "_Z") ? DMGL_VERBOSE : 0;

    if (setjmp(output->too_long))
        return false;
    if (rust_demangle_callback(name, rust_options, append, output))
        return true;
    output->text.size = 0;
    return cplus_demangle_v3_callback(name, DMGL_ANSI | (detail == IN_FULL ? DMGL_PARAMS : 0),
                                      append, output);
}

static bool is_mangled(const char *name)
{
    return startswith(name, "_Z") || startswith(name, "_R");
}

static char *demangle(const char *name, enum detail detail)
{
    struct output output = {0};

    if (!is_mangled(name) || !run_demanglers(name, detail, &output)) {
        buffer_free(&output.text);
        return xstrdup(name);
    }
    buffer_put_zeros(&output.text, 1);
    return (char *)output.text.bytes;
}

char *symbol_demangle(const char *name)
{
    char *text = demangle(name, IN_FULL);

    /* The deleting destructor calls the ordinary destructor, and would have the same text. */
    if (strchr(text, '~') && is_gnu_v3_mangled_dtor(name) == gnu_v3_deleting_dtor)
        text_append(&text, " [deleting]");
    return text;
}

/* Demangling is slow, and most names can be ruled out because they lack the text's identifier. */
static bool could_match(const char *name, const char *text)
{
    const size_t end = strcspn(text, "(<[");
    size_t start = end;

    /* Operators and parts of the standard library are abbreviated in a mangled name. */
    if (strstr(text, "operator") || strstr(text, "std::") || memchr(text, ' ', end))
        return true;
    while (start && (isalnum((unsigned char)text[start - 1]) || text[start - 1] == '_'))
        start--;
    return memmem(name, strlen(name), text + start, end - start) != NULL;
}

/* The length of an ABI tag or of a list of template arguments at the start of `text`, or 0. */
static size_t optional_part_length(const char *text)
{
    const char *arguments = startswith(text, "::<") ? text + strlen("::") : text;
    size_t depth = 0;

    if (startswith(text, "[abi:"))
        return strcspn(text, "]") + (strchr(text, ']') != NULL);
    if (*arguments != '<')
        return 0;
    for (const char *next = arguments; *next; next++) {
        depth += *next == '<';
        if (*next == '>' && next[-1] != '-' && --depth == 0)
            return (size_t)(next + 1 - text);
    }
    return 0;
}

static bool matches_without_optional_parts(const char *demangled, const char *text)
{
    while (*demangled) {
        const size_t optional = optional_part_length(demangled);

        if (optional && !optional_part_length(text))
            demangled += optional;
        else if (*demangled++ != *text++)
            return false;
    }
    return !*text;
}

bool symbol_matches(const struct symbol *symbol, const char *text)
{
    if (!symbol->name)
        return false;
    if (streq(symbol->name, text))
        return true;
    if (!is_mangled(symbol->name) || !could_match(symbol->name, text))
        return false;

    AUTO_FREE char *full = symbol_demangle(symbol->name);
    if (matches_without_optional_parts(full, text))
        return true;

    /* Without its parameters a name also loses its suffix, and a part would pass for the whole. */
    if (symbol->kind == SYMBOL_COLD_PART || strstr(symbol->name, ".part."))
        return false;

    AUTO_FREE char *bare = demangle(symbol->name, NAME_ONLY);
    return matches_without_optional_parts(bare, text);
}

size_t symbol_name_length(const char *text)
{
    const char *mark = strrchr(text, '#');

    /* The "#" of C++'s {lambda()#1} and of Rust's {closure#0} belongs to the name. */
    return mark && !strchr(mark, '}') ? (size_t)(mark - text) : strlen(text);
}
