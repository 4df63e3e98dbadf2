/* A profile, from its bytes to a plan. */
#include "config/profile.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct problems problems = {0};
    struct request request = {0};

    if (request_add_profile(&request, fuzz_file(data, size), &problems))
        fuzz_plan_everywhere(&request);
    request_free(&request);
    problems_free(&problems);
    return 0;
}
