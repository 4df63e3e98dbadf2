#include "src/report/summary/verdict.h"

#include "pmu/base/text.h"

#include <inttypes.h>

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"good", "lossy", "empty", "unfinished"};

    return names[verdict];
}

void add_remark(remark_list *remarks, const char *kind, uint64_t count, char *text,
                const char *remedy)
{
    struct remark *remark = array_push(remarks);

    *remark = (struct remark){.kind = kind, .count = count};
    remark->text = text;
    remark->remedy = remedy ? xstrdup(remedy) : NULL;
}

char *quoted_path(const char *path)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@";
    const bool is_plain = !path[strspn(path, plain)];
    char *quoted = xasprintf("%s%s", is_plain ? "" : "'", path[0] == '-' && path[1] ? "./" : "");

    for (const char *next = path; *next; next++)
        text_append(&quoted, "%s", *next == '\'' ? "'\\''" : (const char[]){*next, '\0'});
    text_append(&quoted, "%s", is_plain ? "" : "'");
    return quoted;
}

static struct packet_roles roles_of(const struct recording *recording, const struct tally *tally)
{
    return tally->decoded ? recording->decoder->roles : (struct packet_roles){0};
}

static uint64_t count_role(const struct recording *recording, const struct tally *tally,
                           const char *role)
{
    const struct kind_set kinds = kinds_in_role(recording, role);

    return row_packets_in(&tally->total, &kinds);
}

static uint64_t count_rows_without_sync(const struct recording *recording,
                                        const struct tally *tally)
{
    const char *role = roles_of(recording, tally).sync;
    const struct kind_set syncs = kinds_in_role(recording, role);
    uint64_t count = 0;

    array_each (row, &tally->rows)
        count += role && row_packet_count(row) && !row_packets_in(row, &syncs);
    return count;
}

struct loss {
    const char *kind;
    uint64_t count;
    const char *what;
    const char *unit;
    const char *remedy;
};

static void add_losses(remark_list *remarks, const struct loss *losses, size_t count)
{
    for (const struct loss *loss = losses; loss < losses + count; loss++) {
        if (loss->count)
            add_remark(remarks, loss->kind, loss->count,
                       xasprintf("%s %" PRIu64 " %s%s", loss->what, loss->count, loss->unit,
                                 plural(loss->count)),
                       loss->remedy);
    }
}

static void add_reported_losses(remark_list *remarks, const struct recording *recording,
                                const struct tally_row *total)
{
    const bool is_software = recording_is_software(recording);
    const struct loss losses[] = {
        {"buffer_full", total->aux_bytes ? total->truncated : 0, "a trace buffer was full", "time",
         "Raise aux_size (-m ,SIZE), or trace less"},
        {"driver_failed", total->aux_bytes ? 0 : total->truncated, "the driver failed to start",
         "time", "Another tracer may hold its sink or device; see dmesg"},
        {"thread_not_followed", is_software ? total->partial : 0, "a thread could not be followed",
         "time", "It ran code that can change, or something that software cannot trace"},
        {"partial", is_software ? 0 : total->partial, "the kernel reports gaps in", "transfer",
         "A virtual machine may have been running, or a record was damaged"},
        {"collisions", total->collisions, "samples collided in", "transfer",
         "Raise the period (-c)"},
        {"sideband", recording->lost_records, "the kernel dropped", "sample or sideband record",
         "Raise data_size (-m SIZE)"},
        /* perf ends a file with these, to sum up what the LOST records said. */
        {"samples", recording->lost_records ? 0 : recording->lost_samples, "the PMU dropped",
         "sample", "Raise the period (-c), or data_size (-m SIZE)"},
        {"missing", recording->missing_bytes, "the file lacks", "announced byte",
         "Its recorder did not drain them"},
        {"cut_part", recording->cut_parts, "the end is missing from", "data.N file",
         "Copy or record it again"},
        {"undescribed", recording->lost_records ? recording->undescribed_bytes : 0,
         "no AUX record describes", "byte",
         "They are not decoded. Raise data_size (-m SIZE), since the records were dropped"},
    };

    add_losses(remarks, losses, COUNT_OF(losses));
    if (recording->lacks_compressed)
        add_remark(remarks, "compressed", 1, xstrdup("some compressed records cannot be read"),
                   "They may tell of more. Record without -z");
}

static void add_decoded_losses(remark_list *remarks, const struct recording *recording,
                               const struct tally *tally)
{
    const struct packet_roles roles = roles_of(recording, tally);
    const struct loss losses[] = {
        {"overflow", count_role(recording, tally, roles.overflow), "the CPU dropped packets",
         "time", "Ask for fewer kinds of packet; a larger buffer does not help"},
        {"undecodable",
         row_packets(&tally->total, PACKET_BAD) + count_role(recording, tally, roles.malformed),
         "no packet could be made of", "byte",
         "This is expected next to a gap; elsewhere the trace is damaged"},
        {"no_sync",
         count_role(recording, tally, roles.sync) ? count_rows_without_sync(recording, tally) : 0,
         "there are bytes but no sync point in", "stream",
         "A decoder cannot use them. Ask for sync points more often"},
    };

    add_losses(remarks, losses, COUNT_OF(losses));
}

static struct remark reason(const char *kind, const char *text, const char *remedy)
{
    return (struct remark){kind, 1, xstrdup(text), remedy ? xstrdup(remedy) : NULL};
}

/* The result has no kind if the recording is not empty. */
static struct remark find_emptiness(const struct recording *recording, const struct tally *tally)
{
    const struct packet_roles roles = roles_of(recording, tally);
    const struct tally_row *total = &tally->total;
    const bool has_nothing =
        !total->aux_bytes || (tally->decoded && !total->skipped_bytes && !row_packet_count(total));
    const bool has_no_flow =
        has_nothing || (roles.flow && !count_role(recording, tally, roles.flow));
    const bool has_no_sync = roles.sync && !count_role(recording, tally, roles.sync);

    if (!recording->has_trace && !total->aux_bytes)
        return recording->record_counts[PERF_RECORD_SAMPLE]
                   ? (struct remark){0}
                   : reason("no_samples", "There is neither trace nor a sample",
                            "Record for longer, or sample more often (-F)");
    if (has_nothing && (total->truncated || recording->missing_bytes))
        return reason("no_trace", "The trace is empty", "Mend the loss below, and record again");
    if (recording->facts.filtered && (has_nothing || (has_no_flow && !has_no_sync)))
        return reason("filter_never_matched", "The address filter never matched",
                      "Check that it names code that ran, in the file that was mapped");
    if (has_nothing)
        return reason("no_trace", "The trace is empty",
                      "Check that the command ran on a traced CPU, and in the traced scope");
    if (has_no_sync)
        return reason("no_sync", "There are bytes but no sync point, where a decoder could start",
                      "Keep more trace at a time, or ask for sync points more often");
    return (struct remark){0};
}

static void give_verdict(struct judgement *judgement, const struct recording *recording,
                         const struct tally *tally, const char *path)
{
    if (recording_ending(recording)) {
        judgement->verdict = VERDICT_UNFINISHED;
        judgement->reason =
            (struct remark){"incomplete", 1,
                            xasprintf("The file is intact up to byte %" PRIu64 ": %s",
                                      recording->reader.ends_at, recording_ending(recording)),
                            xstrdup("Repair it before perf reads it")};
        judgement->next_command = xasprintf("auxcap repair %s -o repaired.data", path);
        return;
    }
    judgement->reason = find_emptiness(recording, tally);
    if (judgement->reason.kind) {
        judgement->verdict = VERDICT_EMPTY;
    } else if (judgement->losses.count) {
        judgement->verdict = VERDICT_LOSSY;
        judgement->reason = reason("loss", "What is there can be used, but it has holes",
                                   "For a whole one, mend each loss below");
    } else {
        judgement->reason = reason("no_loss", "No loss was reported", NULL);
    }
}

static char *find_next_command(const struct recording *recording, const char *path)
{
    const struct decoder *decoder = recording->decoder;

    if (recording->options.raw)
        return xasprintf("auxcap dump --raw %s %s", decoder->name, path);
    if (decoder && !decoder->perf_command)
        return xasprintf("auxcap dump %s", path);
    if (decoder && recording->aux_bytes)
        return xasprintf("%s -i %s", decoder->perf_command, path);
    if (!recording->aux_bytes && recording->record_counts[PERF_RECORD_SAMPLE])
        return xasprintf("perf report -i %s", path);
    return xasprintf("perf report -D -i %s", path);
}

struct judgement judge_recording(const struct recording *recording, const struct tally *tally)
{
    AUTO_FREE char *path = quoted_path(recording->path);
    struct judgement judgement = {0};

    add_reported_losses(&judgement.losses, recording, &tally->total);
    add_decoded_losses(&judgement.losses, recording, tally);
    add_notes(&judgement.notes, recording, tally);
    give_verdict(&judgement, recording, tally, path);
    if (!judgement.next_command)
        judgement.next_command = find_next_command(recording, path);
    return judgement;
}

static void free_remark(struct remark *remark)
{
    free(remark->text);
    free(remark->remedy);
}

void judgement_free(struct judgement *judgement)
{
    array_each (loss, &judgement->losses)
        free_remark(loss);
    array_each (note, &judgement->notes)
        free_remark(note);
    free_remark(&judgement->reason);
    free(judgement->losses.items);
    free(judgement->notes.items);
    free(judgement->next_command);
}
