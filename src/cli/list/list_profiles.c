/* auxcap list --profiles: the profiles that have a name, and whether each works on the machine. */
#include "src/cli/list/list.h"

#include "config/profile.h"
#include "config/profile_path.h"
#include "pmu/base/text.h"
#include "src/plan/plan.h"
#include "src/util/json.h"

static const char *first_error(const struct problems *problems)
{
    array_each (problem, &problems->list) {
        if (problem->severity == SEVERITY_ERROR)
            return problem->message;
    }
    return NULL;
}

static void show_profile(struct machine *machine, const char *name, struct json *json)
{
    struct problems problems = {0};
    struct request request = {0};
    struct plan plan = {0};

    if (request_add_profile(&request, name, &problems))
        plan_build(&plan, &request, machine, &problems);

    AUTO_FREE char *purpose = profile_purpose(name);
    const char *error = first_error(&problems);
    const char *source = plan.events.count ? planned_event_pmu_name(plan.events.items) : NULL;
    if (json) {
        json_open_object(json, NULL);
        json_string(json, "name", name);
        json_string(json, "file", request.profile);
        json_string(json, "purpose", purpose);
        json_bool(json, "ok", !error);
        json_string(json, "pmu", source);
        json_string(json, "problem", error);
        json_close_object(json);
    } else {
        outbuf_line(&cli_stdout, "%-15s %-4s %s", name, error ? "no" : "yes", purpose);
        if (error)
            outbuf_line(&cli_stdout, "%21s%.*s", "", (int)text_first_sentence_length(error), error);
        else
            outbuf_line(&cli_stdout, "%21swith %s", "", source ?: "its events");
    }
    plan_free(&plan);
    request_free(&request);
    problems_free(&problems);
}

void list_profiles(struct machine *machine, bool as_json)
{
    string_list names = profile_names();
    struct json json = {0};

    if (as_json) {
        json = json_document(&cli_stdout);
        json_open_array(&json, "profiles");
    }
    array_each (name, &names)
        show_profile(machine, *name, as_json ? &json : NULL);
    if (as_json) {
        json_close_array(&json);
        json_close_object(&json);
    }
    string_list_free(&names);
}
