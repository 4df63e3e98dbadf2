/* The text after -e, from its bytes to a plan. */
#include "config/event_string.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    struct problems problems = {0};
    struct request request = {0};

    request_add_event_string(&request, text, &problems);
    fuzz_plan_everywhere(&request);
    request_free(&request);
    problems_free(&problems);
    return 0;
}
