/* Stands in for soft/ in a build without it. No plan then has soft_pt, so neither is called. */
#include "src/capture/soft/source.h"

bool soft_attach(const struct child *child, struct problems *problems)
{
    (void)child, (void)problems;
    abort();
}

void soft_record(const struct soft_job *job)
{
    (void)job;
    abort();
}
