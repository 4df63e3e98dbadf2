/* The text of an explanation. */
#include "pmu/base/text.h"
#include "src/report/explain/explain.h"
#include "src/report/flow/figures.h"
#include "src/report/flow/trigger_function.h"
#include "src/report/summary/thread_names.h"
#include "src/trace/excerpt.h"

#include <inttypes.h>
#include <sys/param.h>

enum { FRAME_LINES = 8, BRANCHES_SHOWN = 3, CALLEES_SHOWN = 4, OTHERS_SHOWN = 2, PATH_LIMIT = 4 };

static void show_frame(const struct crash *crash, size_t index, size_t repeats, struct outbuf *out)
{
    AUTO_FREE char *text = place_text(&crash->stack.items[index], true);

    if (repeats > 1)
        text_append(&text, ", %zu times", repeats);
    outbuf_line(out, "  #%-2zu %s", index, text);
}

/* How many frames from `index` on are in one file, or at one address too. */
static size_t run_length(const struct crash *crash, size_t index, bool by_address)
{
    const struct place *first = &crash->stack.items[index];
    size_t count = 1;

    while (index + count < crash->stack.count && first[count].binary == first->binary &&
           (!by_address || (first->address && first[count].address == first->address)))
        count++;
    return count;
}

/*
 * The frames of a library that raises a signal, as in abort(), share a line. Returns the next
 * frame.
 */
static size_t show_library_frames(const struct crash *crash, size_t end, struct outbuf *out)
{
    enum { FOLDED_AT_LEAST = 2 };
    const struct binary *binary = crash->stack.items->binary;
    const size_t count = run_length(crash, 0, false);
    AUTO_FREE char *names = NULL;

    if (count < FOLDED_AT_LEAST + 2 || count >= end || !binary || !strstr(binary->path, ".so"))
        return 0;
    for (size_t i = 1; i < count - 1; i++)
        text_join(&names, ", ", "%s", crash->stack.items[i].symbol ?: "?");
    show_frame(crash, 0, 1, out);
    outbuf_text(out, "      ");
    outbuf_hanging(out, 6, names);
    return count - 1;
}

/* As in a debugger, the stack ends at main(). */
static size_t count_up_to_main(const struct crash *crash)
{
    size_t count = crash->stack.count;

    while (count && !streq(crash->stack.items[count - 1].symbol ?: "", "main"))
        count--;
    return count;
}

static void show_stack(const struct crash *crash, bool verbose, struct outbuf *out)
{
    const size_t up_to_main = verbose ? 0 : count_up_to_main(crash);
    const size_t end = up_to_main ?: crash->stack.count;

    outbuf_text(out, "Call stack, rebuilt from the trace:\n");

    size_t index = verbose ? 0 : show_library_frames(crash, end, out);
    for (size_t lines = 0; index < end && (verbose || lines < FRAME_LINES); lines++) {
        const size_t repeats = run_length(crash, index, true);

        show_frame(crash, index, repeats, out);
        index += repeats;
    }
    if (index < end)
        outbuf_line(out, "      and %zu more frame%s, which -v shows", end - index,
                    text_plural(end - index));
    else if (crash->omitted_frames && !up_to_main)
        outbuf_line(out, "      and at least %zu more frame%s", crash->omitted_frames,
                    text_plural(crash->omitted_frames));
    else if (crash->lacks_callers && !up_to_main)
        outbuf_text(out, "      The decoded trace shows no further caller.\n");
}

static void show_branches(const struct crash *crash, size_t count, struct outbuf *out)
{
    if (crash->branches.count)
        outbuf_text(out, "Last branches, the newest last:\n");
    for (size_t i = crash->branches.count - MIN(crash->branches.count, count);
         i < crash->branches.count; i++) {
        const struct crash_branch *branch = &crash->branches.items[i];
        AUTO_FREE char *from = place_text(&branch->from, false);
        AUTO_FREE char *to = place_text(&branch->to, false);

        outbuf_line(out, "  %-6s %s -> %s", branch->kind, from, to);
    }
}

void explanation_crash_text(const struct explanation *explanation, bool verbose, struct outbuf *out)
{
    static const char *const endings[] = {
        [ENDS_IN_GAP] = "The thread's flow ends in a gap",
        [ENDS_OUTSIDE_TRACE] = "The last branch led to code that is not traced",
        [ENDS_MAYBE_PAUSED] = "The trace may have been paused here",
        [ENDS_WHILE_RUNNING] = "The trace does not hold the signal",
    };
    const struct crash *crash = &explanation->crash;

    if (!crash->stack.count)
        return;
    if (crash->is_guess) {
        AUTO_FREE char *thread =
            thread_label(explanation->flow.source.recording, crash->tid, crash->time);

        outbuf_line(out, "The file does not say which thread got the signal. The likeliest is %s.",
                    thread);
    }
    if (crash->left_the_code) {
        const struct crash_branch *last = &crash->branches.items[crash->branches.count - 1];

        outbuf_line(out, "%s %s 0x%" PRIx64 ", where no code is mapped.",
                    last->from.symbol ?: "The thread",
                    streq(last->kind, "return") ? "returned to"
                    : streq(last->kind, "call") ? "called"
                                                : "jumped to",
                    last->to.address);
    }
    if (crash->ending != ENDS_AT_SIGNAL)
        outbuf_line(out, "%s, so the thread may have run past this point.", endings[crash->ending]);
    show_stack(crash, verbose, out);
    show_branches(crash, verbose ? CRASH_BRANCH_LIMIT : BRANCHES_SHOWN, out);
}

static struct figure cost_text(struct call_cost cost, bool by_time)
{
    return by_time ? figure_duration(cost.time) : figure_count(cost.instructions);
}

static void show_callees(const struct slow_call *slow, bool by_time, size_t rows,
                         struct outbuf *out)
{
    outbuf_line(out, "  %10s %10s  %s, with callees", "This call", "Typical",
                by_time ? "Time" : "Instructions");
    outbuf_line(out, "  %10s %10s  %s", cost_text(slow->call.cost, by_time).text,
                slow->typical.number ? cost_text(slow->typical.cost, by_time).text : "?",
                slow->trigger->function);
    for (size_t i = 0; i < MIN(slow->call.functions.count, rows); i++) {
        const struct function_work *work = &slow->call.functions.items[i];
        const struct function_work *usual = hashmap_find(&slow->typical.functions, &work->key);

        outbuf_line(out, "  %10s %10s    %s", cost_text(work->total, by_time).text,
                    usual                  ? cost_text(usual->total, by_time).text
                    : slow->typical.number ? "not called"
                                           : "?",
                    flow_function_name(work->key));
    }
}

/* The functions that did most of the thread's work form a call path. */
static char *busy_path(const struct other_thread *other, const struct stored_trigger *trigger)
{
    AUTO_FREE char *watched = trigger_function_name(trigger);
    const struct function_work *works = other->functions.items;
    size_t first = 0, end = 0;
    char *text = NULL;

    for (; end < other->functions.count &&
           (!end || 2 * works[end].total.instructions >= other->instructions);
         end++) {
        if (flow_function_matches(works[end].key, watched))
            first = end;
    }
    if (!first && !flow_function_matches(works->key, watched))
        first = end - MIN(end, PATH_LIMIT + 1);
    for (size_t i = first; i < MIN(end, first + PATH_LIMIT + 1); i++)
        text_join(&text, " > ", "%s", flow_function_name(works[i].key));
    return text;
}

static void show_wait(const struct recording *recording, const struct slow_call *slow,
                      struct outbuf *out)
{
    enum { NOTABLE_SHARE = 4 };
    const struct watched_call *call = &slow->call;
    const bool is_selective =
        recording->info.filtered || recording_metadata(recording)->annotations.end.has_pauses;

    if (!call->waited_in || call->waited < slow->trigger->duration / NOTABLE_SHARE)
        return;
    outbuf_line(out, "  The thread waited or was %s for %s, the longest in %s.",
                is_selective ? "in code that is not traced" : "in the kernel",
                figure_duration(call->waited).text, flow_function_name(call->waited_in));
    for (size_t i = 0; i < MIN(slow->others.count, OTHERS_SHOWN); i++) {
        const struct other_thread *other = &slow->others.items[i];

        if (other->instructions < slow->others.items->instructions / NOTABLE_SHARE)
            break;

        AUTO_FREE char *thread = thread_label(recording, other->tid, slow->trigger->time);
        AUTO_FREE char *path = busy_path(other, slow->trigger);

        outbuf_line(out, "  Meanwhile %s ran %s instructions in %s.", thread,
                    figure_count(other->instructions).text, path);
    }
    if (!slow->others.count)
        outbuf_text(out, "  No other thread ran meanwhile in the decoded trace.\n");
}

static void show_coverage(const struct slow_call *slow, struct outbuf *out)
{
    if (slow->call.is_resumed)
        outbuf_line(
            out,
            "  The call's coroutine or goroutine was suspended. These figures are for %s of the "
            "call.",
            figure_duration(slow->call.earlier_time + slow->call.end - slow->call.start).text);
    if (!slow->is_covered && slow->may_start_in_earlier_file)
        outbuf_text(out, "  The snapshot does not cover the whole call. Look for its start in the "
                         "previous file, or else raise the snapshot's size (-m ,SIZE).\n");
    else if (slow->is_covered && !slow->call.is_whole && slow->call.number &&
             !slow->call.is_resumed)
        outbuf_text(out, "  The snapshot covers the whole call. These figures are for the last "
                         "part of the call, which was decoded.\n");
    else if (slow->is_covered)
        outbuf_text(out, "  The snapshot covers the whole call.\n");
    else if (slow->needed_size)
        outbuf_line(
            out,
            "  The snapshot does not cover the whole call. A snapshot of %s would (-m ,%" PRIu64
            "M). If you give -S a size, raise that size too.",
            number_size_text(MAX(slow->needed_size, MIB)).text, howmany(slow->needed_size, MIB));
    else
        outbuf_text(
            out,
            "  The snapshot is not known to cover the whole call. Raise its size (-m ,SIZE).\n");
}

void explanation_slow_call_text(const struct explanation *explanation, const struct slow_call *slow,
                                bool verbose, struct outbuf *out)
{
    if (slow->call.number) {
        const bool by_time = explanation->flow.has_real_time;

        /* A count of instructions does not show where a call that mostly waited spent its time. */
        const bool tells_little = !by_time && slow->call.waited > slow->trigger->duration / 4 * 3;
        show_callees(slow, by_time,
                     verbose        ? 4 * CALLEES_SHOWN
                     : tells_little ? 0
                                    : CALLEES_SHOWN,
                     out);
        show_wait(explanation->flow.source.recording, slow, out);
    }
    show_coverage(slow, out);
}

static bool has_unverified_code(const struct explanation *explanation)
{
    array_each (binary, function_table_binaries(explanation->flow.source.functions)) {
        if (binaries_check(explanation->flow.source.binaries, *binary) == BINARY_UNVERIFIED)
            return true;
    }
    return false;
}

void explanation_functions_text(const struct explanation *explanation, size_t rows,
                                struct outbuf *out)
{
    const struct profile *profile = &explanation->profile;
    const bool by_time = explanation->flow.has_real_time;

    if (!profile->sum.instructions)
        return;
    outbuf_format(out, "Functions by own %s", by_time ? "time" : "instructions");
    if (explanation->is_partial)
        outbuf_format(out, ", in the last %s", number_size_text(explanation->decoded_bytes).text);
    if (explanation->is_partial && explanation->snapshot != ALL_SNAPSHOTS)
        outbuf_text(out, " up to the slow call");
    else if (explanation->is_partial)
        outbuf_text(out, " of the trace");
    if (explanation->gaps)
        outbuf_format(out, ", without %" PRIu64 " gap%s in the flow", explanation->gaps,
                      text_plural(explanation->gaps));
    outbuf_text(out, has_unverified_code(explanation) ? ", from code that no build ID verifies:\n"
                                                      : ":\n");
    for (size_t i = 0; i < MIN(profile->functions.count, rows); i++) {
        const struct profile_counts *counts = &profile->functions.items[i];

        outbuf_line(out, "  %5.1f%% %9s  %s (%s)",
                    100.0 * (double)profile_weight(counts->own, by_time) /
                        (double)(profile_weight(profile->sum, by_time) ?: 1),
                    cost_text(counts->own, by_time).text, flow_function_name(counts->function),
                    flow_function_file_name(counts->function));
    }
}
