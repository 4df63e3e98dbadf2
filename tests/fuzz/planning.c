/* Builds and frees the plan for a fuzzed request or machine. The fuzz targets share this. */
#include "tests/fuzz/fuzz.h"

#include "src/plan/plan.h"

void fuzz_plan(const struct request *request, struct machine *machine)
{
    struct problems problems = {0};
    struct plan plan;

    plan_build(&plan, request, machine, &problems);
    plan_free(&plan);
    problems_sort(&problems);
    problems_free(&problems);
}

void fuzz_plan_everywhere(const struct request *request)
{
    static const char *const paths[] = {
        "tests/machines/alderlake-hybrid.txt",
        "tests/machines/armv9-ete-trbe.txt",
        "tests/machines/kunpeng.txt",
    };
    static struct machine *machines[COUNT_OF(paths)];

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct problems problems = {0};

        if (!machines[i])
            machines[i] = machine_open(paths[i], &problems);
        if (!machines[i])
            abort();
        fuzz_plan(request, machines[i]);
    }
}
