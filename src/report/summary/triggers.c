/* Words the trigger annotations. */
#include "src/report/summary/triggers.h"

#include "pmu/base/text.h"
#include "src/report/flow/figures.h"
#include "src/report/summary/thread_names.h"

#include <inttypes.h>

enum { ROWS_SHOWN = 8 };

static const struct {
    const char *name;
    const char *text; /* follows the function's name, if the trigger has a function */
} causes[] = {
    [CAUSE_UNKNOWN] = {"unknown", "a cause that this auxcap does not know"},
    [CAUSE_SIGNAL] = {"signal", "SIGUSR2"},
    [CAUSE_CONTROL] = {"control", "the control command"},
    [CAUSE_CALL] = {"call", "was called"},
    [CAUSE_RETURN] = {"return", "returned"},
    [CAUSE_SLOW_CALL] = {"slow_call", "took"},
    [CAUSE_CRASH] = {"crash", "the fatal signal"},
    [CAUSE_END] = {"end", "the end of the recording"},
};

static char *trigger_text(const struct recording *recording, const struct stored_trigger *trigger)
{
    AUTO_FREE char *thread = thread_label(recording, trigger->tid, trigger->time);
    char *text = xasprintf("%s%s%s", trigger->function, *trigger->function ? " " : "",
                           causes[trigger->cause].text);

    if (trigger->cause == CAUSE_SLOW_CALL)
        text_append(&text, " %s", figure_duration(trigger->duration).text);
    if (*trigger->function && trigger->tid >= 0)
        text_append(&text, " in %s", thread);
    return text;
}

char *triggers_cause_text(const struct summary *summary, uint32_t snapshot)
{
    const struct stored_trigger *longest = NULL;
    size_t count = 0;

    array_each (trigger, &recording_metadata(summary->recording)->annotations.triggers) {
        if (trigger->snapshot == snapshot && (!count++ || trigger->duration > longest->duration))
            longest = trigger;
    }

    char *text = longest ? trigger_text(summary->recording, longest) : NULL;
    if (count > 1)
        text_append(&text, ", and %zu more trigger%s", count - 1, text_plural(count - 1));
    return text;
}

static void show_snapshot(const struct summary *summary, const struct snapshot_row *snapshot,
                          struct outbuf *out)
{
    AUTO_FREE char *cause = triggers_cause_text(summary, snapshot->number);

    outbuf_format(out, "Snapshot %" PRIu32 ": %s", snapshot->number,
                  snapshot->bytes ? number_size_text(snapshot->bytes).text : "no new trace");
    if (snapshot->span.known && summary->stats.unit == TIME_IN_NANOSECONDS)
        outbuf_format(out, " over %s",
                      figure_duration(snapshot->span.last - snapshot->span.first).text);
    outbuf_line(out, "%s%s", cause ? ". Cause: " : "", cause ?: "");
}

static void show_unfired(const struct watched_function *watched, struct outbuf *out)
{
    if (!watched->calls) {
        outbuf_line(out, "The trigger never fired: %s %s.", watched->function,
                    watched->threshold ? "was not called, or never returned" : "was not called");
        return;
    }
    outbuf_format(out, "The trigger never fired: %s had %s%" PRIu64 " call%s", watched->function,
                  watched->missed_calls ? "at least " : "", watched->calls,
                  text_plural(watched->calls));
    if (watched->unreturned)
        outbuf_text(out, " that returned");
    if (watched->slowest)
        outbuf_format(out, ". The slowest took %s, and --slower-than is %s",
                      figure_duration(watched->slowest).text,
                      figure_duration(watched->threshold).text);
    outbuf_text(out, ".\n");
}

static void show_unreturned(const struct watched_function *watched, struct outbuf *out)
{
    outbuf_line(out,
                "At least %" PRIu64
                " call%s of %s did not return, and %s %s before the end. Such a call "
                "was still running, or an exception, longjmp() or exit() had ended it.",
                watched->unreturned, text_plural(watched->unreturned), watched->function,
                watched->unreturned == 1 ? "began" : "the first began",
                figure_duration(watched->longest_unreturned).text);
}

static void show_slow_call(const struct summary *summary, const struct slow_call *slow,
                           bool verbose, struct outbuf *out)
{
    AUTO_FREE char *text = trigger_text(summary->recording, slow->trigger);
    const size_t count = summary->explanation.slow_calls.count;

    if (count > 1 && !verbose)
        outbuf_format(out, "The slowest of %zu slow calls", count);
    else
        outbuf_text(out, "A slow call");
    outbuf_line(out, ", in snapshot %" PRIu32 ": %s.", slow->trigger->snapshot, text);
    explanation_slow_call_text(&summary->explanation, slow, verbose, out);
}

static bool is_before_end(const struct stored_trigger *trigger)
{
    return trigger->cause != CAUSE_END && trigger->cause != CAUSE_CRASH;
}

void triggers_text(const struct summary *summary, bool verbose, struct outbuf *out)
{
    const struct explanation *explanation = &summary->explanation;
    const struct annotations *annotations = &recording_metadata(summary->recording)->annotations;

    /* The other lines tell all about a single snapshot, unless a signal or a call caused it. */
    const bool is_told = !verbose && summary->stats.snapshots.count == 1 &&
                         (explanation->slow_calls.count || !annotations->triggers.count ||
                          !is_before_end(annotations->triggers.items));
    const size_t count = is_told ? 0 : summary->stats.snapshots.count;
    const size_t first = verbose || count <= ROWS_SHOWN ? 0 : count - ROWS_SHOWN + 1;

    array_each (watched, &annotations->watched) {
        if (!watched->fired)
            show_unfired(watched, out);
        if (watched->unreturned)
            show_unreturned(watched, out);
    }
    if (first)
        outbuf_line(out, "There are %zu earlier snapshots, which -v shows.", first);
    for (size_t i = first; i < count; i++)
        show_snapshot(summary, &summary->stats.snapshots.items[i], out);
    array_each (slow, &explanation->slow_calls) {
        if (slow == explanation->slow_calls.items || (verbose && slow->was_searched))
            show_slow_call(summary, slow, verbose, out);
    }
}

static void write_snapshots(const struct summary *summary, struct json *json)
{
    json_open_array(json, "snapshot_list");
    array_each (snapshot, &summary->stats.snapshots) {
        const struct time_span span = snapshot->span;

        json_open_object(json, NULL);
        json_number(json, "number", snapshot->number);
        json_number(json, "bytes", snapshot->bytes);
        json_number_if(json, "time_start", span.known, span.first);
        json_number_if(json, "time_covered", span.known, span.last - span.first);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_trigger(const struct summary *summary, const struct stored_trigger *trigger,
                          struct json *json)
{
    const struct slow_call *slow = explanation_find(&summary->explanation, trigger);

    json_open_object(json, NULL);
    json_string(json, "cause", causes[trigger->cause].name);
    json_number(json, "snapshot", trigger->snapshot);
    json_number_if(json, "tid", trigger->tid >= 0, (uint32_t)trigger->tid);
    json_string(json, "function", *trigger->function ? trigger->function : NULL);
    json_number_if(json, "time", trigger->time, trigger->time);
    json_number_if(json, "duration", slow, trigger->duration);
    if (slow) {
        explanation_slow_call_json(&summary->explanation, slow, json);
    } else {
        json_string(json, "covered", NULL);
        json_open_array(json, "top");
        json_close_array(json);
    }
    json_close_object(json);
}

void triggers_json(const struct summary *summary, struct json *json)
{
    const struct annotations *annotations = &recording_metadata(summary->recording)->annotations;

    write_snapshots(summary, json);
    json_open_array(json, "triggers");
    array_each (trigger, &annotations->triggers) {
        if (is_before_end(trigger))
            write_trigger(summary, trigger, json);
    }
    json_close_array(json);
    json_open_array(json, "watched");
    array_each (watched, &annotations->watched) {
        json_open_object(json, NULL);
        json_string(json, "function", watched->function);
        json_number_if(json, "threshold", watched->threshold, watched->threshold);
        json_number(json, "calls", watched->calls);
        json_number(json, "fired", watched->fired);
        json_number_if(json, "slowest", watched->slowest, watched->slowest);
        json_number(json, "unreturned", watched->unreturned);
        json_number_if(json, "longest_unreturned", watched->unreturned,
                       watched->longest_unreturned);
        json_bool(json, "missed_calls", watched->missed_calls);
        json_close_object(json);
    }
    json_close_array(json);
}
