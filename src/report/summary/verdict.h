/* Whether a recording is any good, what it lost, and what to do about it. */
#pragma once

#include "src/report/summary/stats.h"

/* Of those that hold, the last counts. */
enum verdict {
    VERDICT_GOOD,
    VERDICT_LOSSY,
    VERDICT_EMPTY,
    VERDICT_UNFINISHED,
};

struct remark {
    const char *kind; /* for JSON */
    uint64_t count;
    char *text;
    char *remedy; /* may be NULL */
};

typedef ARRAY_OF(struct remark) remark_list;

struct judgement {
    enum verdict verdict;
    struct remark reason;
    remark_list losses;
    remark_list notes; /* what does not change the verdict, such as code that a decoder will lack */
    char *next_command;
};

/* If the tally has not decoded the trace, this goes by the records alone. */
struct judgement judge_recording(const struct recording *recording, const struct tally *tally);
void judgement_free(struct judgement *judgement);

const char *verdict_name(enum verdict verdict);

/* For the files of the judgement. It takes over `text`. */
void add_remark(remark_list *remarks, const char *kind, uint64_t count, char *text,
                const char *remedy);

/* notes.c */
void add_notes(remark_list *notes, const struct recording *recording, const struct tally *tally);

/* As a shell needs it. The caller frees the result. */
char *quoted_path(const char *path);
