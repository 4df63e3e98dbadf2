/* The quick look at a recording. */
#pragma once

#include "src/report/summary/tables.h"
#include "src/util/outbuf.h"
#include "src/report/summary/verdict.h"

/* All that either form shows. */
struct summary {
    const struct recording *recording;
    struct tally tally;
    struct judgement judgement;
    struct content content;
};

/* Without `decode` no trace is read, and it has only what the records tell. */
void summary_make(struct summary *summary, struct recording *recording, bool decode);
void summary_free(struct summary *summary);

void summary_json(const struct summary *summary, struct out *out);

/* The text has these parts. The second and the third start with an empty line. */
void summary_verdict(const struct summary *summary, struct out *out);
void summary_facts(const struct summary *summary, bool utf8, struct out *out);
void summary_content(const struct summary *summary, bool utf8, struct out *out);
void summary_next_step(const struct summary *summary, struct out *out);

/* Only the lines of the verdict that tell of loss. */
void summary_losses(const struct summary *summary, struct out *out);

struct named_count {
    const char *name;
    uint64_t count;
};

typedef ARRAY_OF(struct named_count) named_count_list;

/* The commonest first, and none that is 0. The caller frees the items. */
named_count_list packets_by_name(const struct recording *recording, const struct tally_row *row);
named_count_list records_by_name(const struct recording *recording);

/* The timeline of the trace, or where there is none, that of the samples. */
const struct timeline *summary_timeline(const struct summary *summary, enum time_unit *unit);
