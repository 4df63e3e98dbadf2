/* Reports on fuzzed samples and SPE records, with the symbols of a fuzzed binary. */
#include "tests/fuzz/fuzz.h"

#include "src/report/operations/csv.h"
#include "src/report/operations/latency.h"
#include "src/report/operations/sharing.h"
#include "src/report/samples/profiles.h"

enum { ROWS = 5 };

static void report_samples(struct sample_scope *scope, struct json *json)
{
    event_profile_list profiles = event_profiles_build(scope, NULL, true);

    event_profiles_text(&profiles, ROWS, json->out);
    event_profiles_json(&profiles, json);
    event_profiles_free(&profiles);
}

static void report_operations(struct sample_scope *scope, struct json *json)
{
    struct latency_report latency;
    struct sharing_report sharing;

    latency_report_build(&latency, scope);
    latency_report_text(&latency, ROWS, json->out);
    latency_report_json(&latency, json);
    latency_report_free(&latency);
    sharing_report_build(&sharing, scope);
    sharing_report_text(&sharing, ROWS, json->out);
    sharing_report_json(&sharing, json);
    sharing_report_free(&sharing);
    operations_write_csv(scope, json->out);
}

static void report(struct recording *recording, struct binaries *binaries, struct outbuf *out)
{
    static const struct call_filter filters[] = {{.depth = 0}, {.function = "inner", .depth = 2}};

    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        struct json json = json_document(out);
        string_list warnings = {0};
        struct sample_scope scope;

        sample_scope_begin(&scope, recording, binaries, &filters[i]);
        report_samples(&scope, &json);
        if (operations_are_recorded(recording))
            report_operations(&scope, &json);
        json_close_object(&json);
        sample_scope_list_warnings(&scope, &warnings);
        string_list_free(&warnings);
        sample_scope_end(&scope);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_with_binary(data, size, report);
    return 0;
}
