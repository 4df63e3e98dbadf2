/* Batches of control-flow events. */
#include "src/flow/event.h"

#include <sys/param.h>

void flow_batch_grow(struct flow_batch *batch, size_t room)
{
    batch->capacity = MAX(2 * batch->capacity, batch->count + room);
    batch->events = xreallocarray(batch->events, batch->capacity, sizeof *batch->events);
}
