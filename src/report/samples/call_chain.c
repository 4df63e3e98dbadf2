/* Reads a sample's address, its PERF_SAMPLE_CALLCHAIN, and its LBR call stack. */
#include "src/report/samples/call_chain.h"

static const struct flow_function *
function_at(struct sample_scope *scope, const struct sample *sample, bool is_host, uint64_t address)
{
    return is_host ? sample_scope_locate(scope, &sample->sample_id, address).function
                   : sample_scope_foreign_site(scope, address).function;
}

/*
 * Each context starts with the interrupted address, and goes on with return addresses. These can
 * lie past the end of the calling function. With an LBR stack, only the start of user space counts.
 */
static void add_frames(struct call_chain *chain, struct sample_scope *scope,
                       const struct sample *sample, bool has_lbr_stack)
{
    uint64_t context = (uint64_t)PERF_CONTEXT_USER;
    bool starts_context = true, is_first = true;

    for (struct cursor words = sample->call_chain; words.left;) {
        const uint64_t word = cursor_take_u64(&words);
        const bool is_user = context == (uint64_t)PERF_CONTEXT_USER;

        if (word >= (uint64_t)PERF_CONTEXT_MAX) {
            context = word;
            starts_context = true;
            continue;
        }
        if (!word || (has_lbr_stack && is_user && !starts_context))
            continue;

        const struct flow_function *function =
            function_at(scope, sample, is_user || context == (uint64_t)PERF_CONTEXT_KERNEL,
                        word - !starts_context);
        if (!is_first || function != chain->items[0])
            *array_push(chain) = function;
        starts_context = is_first = false;
    }
}

void call_chain_read(struct call_chain *chain, struct sample_scope *scope,
                     const struct sample *sample)
{
    enum { REST_OF_BRANCH = 2 * sizeof(uint64_t) }; /* its target and its flags */
    const bool has_lbr_stack =
        sample->branches.left && (sample->event->branch_type & PERF_SAMPLE_BRANCH_CALL_STACK);

    chain->count = 0;
    *array_push(chain) = function_at(scope, sample, !sample->is_guest, sample->ip);
    add_frames(chain, scope, sample, has_lbr_stack);
    for (struct cursor calls = sample->branches; has_lbr_stack && calls.left;) {
        *array_push(chain) = function_at(scope, sample, true, cursor_take_u64(&calls));
        cursor_take(&calls, REST_OF_BRANCH);
    }
}
