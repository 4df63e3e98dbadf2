/* A bitmap with an atomic bit for each possible PID. */
#include "src/util/pid_set.h"

#include "pmu/base/alloc.h"
#include "pmu/base/number.h"

#include <stdlib.h>

/* The largest value of kernel.pid_max. Pages that hold no member are never touched. */
enum { PID_LIMIT = 1 << 22 };

struct pid_set pid_set_make(void)
{
    return (struct pid_set){xcalloc(PID_LIMIT / 64, sizeof(uint64_t))};
}

void pid_set_free(struct pid_set *set)
{
    free(set->words);
    set->words = NULL;
}

static uint64_t *word_of(const struct pid_set *set, pid_t id)
{
    return &set->words[(uint32_t)id % PID_LIMIT / 64];
}

void pid_set_add(struct pid_set *set, pid_t id)
{
    __atomic_fetch_or(word_of(set, id), bit((unsigned)id % 64), __ATOMIC_RELAXED);
}

bool pid_set_has(const struct pid_set *set, pid_t id)
{
    return __atomic_load_n(word_of(set, id), __ATOMIC_RELAXED) & bit((unsigned)id % 64);
}
