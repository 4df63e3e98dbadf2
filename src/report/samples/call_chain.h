/* The functions on a sample's stack. */
#pragma once

#include "src/report/samples/scope.h"

/* The innermost function comes first. */
struct call_chain {
    const struct flow_function **items;
    size_t count;
};

/* Replaces the chain's functions. There is at least one: that of the sample's address. */
void call_chain_read(struct call_chain *chain, struct sample_scope *scope,
                     const struct sample *sample);
