/* auxcap check: validates a request against one or more machines, and prints the plan. */
#include "pmu/base/text.h"
#include "src/plan/diagnosis.h"
#include "src/cli/check/emit_profile.h"
#include "src/cli/check/print_plan.h"
#include "src/cli/request_arguments.h"

struct verdict {
    const char *name;
    struct request request;
    struct machine *machine;
    struct plan plan;
    struct problems problems;
    finding_list findings; /* if nothing in particular was asked for */
};

typedef ARRAY_OF(struct verdict) verdict_list;

static void judge(struct verdict *verdict, const struct arguments *arguments, const char *path)
{
    verdict->name = text_or(path, "this machine");

    const bool usable = request_from_arguments(&verdict->request, arguments, &verdict->problems);
    verdict->machine = machine_open(path, &verdict->problems);
    if (usable && verdict->machine)
        plan_build(&verdict->plan, &verdict->request, verdict->machine, &verdict->problems);
    if (verdict->machine && !option_value(arguments, "--profile") &&
        !option_value(arguments, "--event") && !verdict->request.option_settings.count)
        verdict->findings = diagnose(verdict->machine);
    problems_sort(&verdict->problems);
}

static const char *const state_names[] = {
    [FINDING_YES] = "yes", [FINDING_NO] = "no", [FINDING_UNKNOWN] = "unknown"};

static void write_findings(const finding_list *findings, struct json *json)
{
    json_open_array(json, "findings");
    array_each (finding, findings) {
        json_open_object(json, NULL);
        json_string(json, "subject", finding->subject);
        json_string(json, "state", state_names[finding->state]);
        json_string(json, "detail", finding->detail);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_verdict(const struct verdict *verdict, struct json *json)
{
    json_bool(json, "ok", !verdict->problems.errors);
    plan_json(&verdict->plan, json);
    write_findings(&verdict->findings, json);
    json_open_array(json, "problems");
    array_each (problem, &verdict->problems.list) {
        json_open_object(json, NULL);
        json_string(json, "severity", severity_name(problem->severity));
        json_string(json, "file", problem->file);
        if (problem->line)
            json_number(json, "line", problem->line);
        else
            json_string(json, "line", NULL);
        json_string(json, "term", problem->term);
        json_string(json, "message", problem->message);
        json_close_object(json);
    }
    json_close_array(json);
}

static void show_json(const verdict_list *verdicts, bool all_ok)
{
    struct json json = json_document(&standard_output);

    if (verdicts->count == 1) {
        write_verdict(verdicts->items, &json);
    } else {
        json_bool(&json, "ok", all_ok);
        json_open_array(&json, "machines");
        array_each (verdict, verdicts) {
            json_open_object(&json, NULL);
            json_string(&json, "name", verdict->name);
            write_verdict(verdict, &json);
            json_close_object(&json);
        }
        json_close_array(&json);
    }
    json_close_object(&json);
}

static void show_findings(const struct verdict *verdict)
{
    enum { DETAIL_COLUMN = 29 };

    if (verdict->problems.errors)
        out_line(&standard_output, "Without options, auxcap cannot trace on %s.", verdict->name);
    else
        out_line(&standard_output, "auxcap can trace on %s, with %s.", verdict->name,
                 verdict->plan.family->name);
    array_each (finding, &verdict->findings) {
        out_format(&standard_output, "  %-18s %-8s", finding->subject, state_names[finding->state]);
        out_hanging(&standard_output, DETAIL_COLUMN, finding->detail);
    }
    out_text(&standard_output, "\n");
}

static void show_one(struct verdict *verdict, bool as_profile)
{
    const bool ok = !verdict->problems.errors;

    if (verdict->findings.count && !as_profile)
        show_findings(verdict);
    show_problems(&verdict->problems);
    if (ok && as_profile)
        emit_profile(&verdict->request, &verdict->plan, &standard_output);
    else if (ok)
        plan_text(&verdict->plan, &standard_output);
}

static void show_row(const struct verdict *verdict, int width)
{
    const size_t errors = verdict->problems.errors;
    const struct problem *first_error = verdict->problems.list.items;

    if (!errors) {
        out_line(&standard_output, "%-*s  ok      %s", width, verdict->name,
                 verdict->plan.events.count ? verdict->plan.events.items[0].name : "");
        return;
    }
    while (first_error->severity != SEVERITY_ERROR)
        first_error++;
    out_format(&standard_output, "%-*s  failed  ", width, verdict->name);
    if (first_error->line)
        out_format(&standard_output, "line %u: ", first_error->line);
    out_line(&standard_output, "%s%s", first_error->message, errors > 1 ? " (and more)" : "");
}

static void show_rows(const verdict_list *verdicts)
{
    int width = 0;

    array_each (verdict, verdicts) {
        if ((int)strlen(verdict->name) > width)
            width = (int)strlen(verdict->name);
    }
    array_each (verdict, verdicts)
        show_row(verdict, width);
}

static int run(const struct arguments *arguments)
{
    verdict_list verdicts = {0};
    bool all_ok = true;

    /* The command is only where functions are looked up. Anything else is likely a profile. */
    if (arguments->operands[0] && !same_text(arguments->operands[-1], "--"))
        return usage_error(&check_command, "check does not expect \"%s\". A profile follows -p",
                           arguments->operands[0]);
    if (option_value(arguments, "--emit-profile") && option_value(arguments, "--json"))
        return usage_error(&check_command, "--emit-profile and --json exclude each other");
    array_each (option, &arguments->options) {
        if (same_text(option->name, "--machine"))
            judge(array_push(&verdicts), arguments, option->value);
    }
    if (!verdicts.count)
        judge(array_push(&verdicts), arguments, NULL);
    array_each (verdict, &verdicts)
        all_ok &= !verdict->problems.errors;

    if (option_value(arguments, "--json"))
        show_json(&verdicts, all_ok);
    else if (verdicts.count == 1)
        show_one(verdicts.items, option_value(arguments, "--emit-profile"));
    else
        show_rows(&verdicts);

    array_each (verdict, &verdicts) {
        problems_free(&verdict->problems);
        finding_list_free(&verdict->findings);
        plan_free(&verdict->plan);
        machine_close(verdict->machine);
        request_free(&verdict->request);
    }
    free(verdicts.items);
    return all_ok ? STATUS_OK : STATUS_FAILED;
}

const struct command check_command = {
    .name = "check",
    .operands = "[-- COMMAND]",
    .summary = "Validate a profile or events, and print what record would open",
    .options =
        (const struct cli_option[]){
            REQUEST_OPTIONS,
            {"--machine", 0, "FILE|DIR", "check for that machine, not for this one; repeatable"},
            {"--emit-profile", 0, NULL, "write the request as a commented profile"},
            {"--json", 0, NULL, "write JSON"},
            {0},
        },
    .takes_record_options = true,
    .max_operands = -1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
