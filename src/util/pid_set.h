/* A set of process or thread IDs, which several threads may change at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct pid_set {
    uint64_t *words;
};

struct pid_set pid_set_make(void);
void pid_set_free(struct pid_set *set);

void pid_set_add(struct pid_set *set, pid_t id);
bool pid_set_has(const struct pid_set *set, pid_t id);
