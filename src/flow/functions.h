/* The functions that a trace has entered. All decoding threads share one table. */
#pragma once

#include "src/symbols/dso.h"
#include "src/trace/maps.h"

/* What a function means to a call stack. */
enum function_role {
    ROLE_FUNCTION,
    ROLE_STUB,         /* a PLT entry or a retpoline thunk, which only passes a call on */
    ROLE_RETURN_THUNK, /* a stub that returns in place of the function that jumps to it */
    ROLE_PLT_HEADER,   /* a stub that leads to the dynamic linker's resolver */
    ROLE_COLD_PART,    /* of a function that is not known, as in a stripped file */
    ROLE_UPROBES,      /* the page in which the kernel runs probed instructions */
    ROLE_SWITCH_TO,    /* the kernel's __switch_to(), which returns in another thread */
    ROLE_SETJMP,
    ROLE_SWAPCONTEXT, /* a function that goes on in another coroutine */
    ROLE_GO_RESUME,   /* Go's gogo(), which goes on in a goroutine */
    ROLE_GO_EXECUTE,  /* Go's scheduler, once it has chosen a goroutine */
};

/* The code of a binary that has no known bounds counts as one function, without a symbol. */
struct flow_function {
    const struct binary *binary; /* NULL for addresses at which nothing is mapped */
    const struct dso *dso;       /* NULL if the binary's code is not available */
    const struct symbol *symbol;
    uint64_t entry; /* the offset of its first instruction */
    uint32_t index; /* unique and small, but different from run to run */
    enum function_role role;
    char *name; /* see flow_function_name() */
};

typedef ARRAY_OF(const struct binary *) binary_list;

struct function_table;

struct function_table *function_table_create(void);
void function_table_free(struct function_table *table);

/* `symbol` covers the code, or is NULL. A cold part gives the function that it belongs to. */
const struct flow_function *function_table_get(struct function_table *table,
                                               const struct binary *binary, const struct dso *dso,
                                               const struct symbol *symbol);

/* The binaries that the functions belong to. No thread may be decoding. */
const binary_list *function_table_binaries(const struct function_table *table);

/* Neither is thread-safe. The first gives a demangled name, or a name made from the address. */
const char *flow_function_name(const struct flow_function *function);
bool flow_function_matches(const struct flow_function *function, const char *text);

/* The same, but also true for the copies and parts that a compiler has made of the function. */
bool flow_function_comes_from(const struct flow_function *function, const char *text);

/* The path that the recording has, or NULL. */
const char *flow_function_file(const struct flow_function *function);
/* The last part of that path, or "". */
const char *flow_function_file_name(const struct flow_function *function);

/* Where the function starts in its source, for the caller to free; or NULL. */
char *flow_function_source(const struct flow_function *function, unsigned *line);

/* An order that is the same in every run. */
int flow_function_compare(const struct flow_function *left, const struct flow_function *right);
