/* auxcap check: validates a request against one or more machines, and prints the plan. */
#include "config/profile_path.h"
#include "pmu/base/text.h"
#include "src/cli/check/emit_profile.h"
#include "src/cli/check/machine_paths.h"
#include "src/cli/check/print_attrs.h"
#include "src/cli/check/print_plan.h"
#include "src/cli/request_arguments.h"
#include "src/os/find_command.h"
#include "src/plan/diagnosis.h"

#include <sys/param.h>

/* The result of checking the request against one machine. */
struct machine_check {
    const char *name;
    struct request request;
    struct machine *machine;
    struct plan plan;
    struct problems problems;
    diagnosis_list diagnoses; /* empty if the user gave a profile, an event or an option */
};

typedef ARRAY_OF(struct machine_check) machine_check_list;

static void check_machine(struct machine_check *check, const struct arguments *arguments,
                          const char *path)
{
    check->name = path ?: "this machine";

    const bool usable = request_from_arguments(&check->request, arguments, &check->problems);
    check->machine = machine_open(path, &check->problems);
    if (usable && check->machine)
        plan_build(&check->plan, &check->request, check->machine, &check->problems);
    if (check->machine && !cli_option_value(arguments, "--profile") &&
        !cli_option_value(arguments, "--event") && !check->request.option_settings.count)
        check->diagnoses = diagnosis_run(check->machine);
    problems_sort(&check->problems);
}

static const char *const state_names[] = {
    [DIAGNOSIS_YES] = "yes", [DIAGNOSIS_NO] = "no", [DIAGNOSIS_UNKNOWN] = "unknown"};

static void write_diagnoses(const diagnosis_list *diagnoses, struct json *json)
{
    json_open_array(json, "findings");
    array_each (diagnosis, diagnoses) {
        json_open_object(json, NULL);
        json_string(json, "subject", diagnosis->subject);
        json_string(json, "state", state_names[diagnosis->state]);
        json_string(json, "detail", diagnosis->detail);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_check(const struct machine_check *check, struct json *json)
{
    json_bool(json, "ok", !check->problems.errors);
    print_plan_json(&check->plan, json);
    write_diagnoses(&check->diagnoses, json);
    json_open_array(json, "problems");
    array_each (problem, &check->problems.list) {
        json_open_object(json, NULL);
        json_string(json, "severity", problem_severity_name(problem->severity));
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

static void show_json(const machine_check_list *checks, bool is_fleet, bool all_ok)
{
    struct json json = json_document(&cli_stdout);

    if (!is_fleet) {
        write_check(checks->items, &json);
    } else {
        json_bool(&json, "ok", all_ok);
        json_open_array(&json, "machines");
        array_each (check, checks) {
            json_open_object(&json, NULL);
            json_string(&json, "name", check->name);
            write_check(check, &json);
            json_close_object(&json);
        }
        json_close_array(&json);
    }
    json_close_object(&json);
}

static void show_diagnoses(const struct machine_check *check)
{
    enum { DETAIL_COLUMN = 29 };

    if (check->problems.errors)
        outbuf_line(&cli_stdout, "Without options, auxcap cannot trace on %s.", check->name);
    else
        outbuf_line(&cli_stdout, "auxcap can trace on %s, with %s.", check->name,
                    check->plan.family->name);
    array_each (diagnosis, &check->diagnoses) {
        outbuf_format(&cli_stdout, "  %-18s %-8s", diagnosis->subject,
                      state_names[diagnosis->state]);
        outbuf_hanging(&cli_stdout, DETAIL_COLUMN, diagnosis->detail);
    }
    outbuf_text(&cli_stdout, "\n");
}

static void show_check(struct machine_check *check, bool as_profile)
{
    const bool ok = !check->problems.errors;

    if (check->diagnoses.count && !as_profile)
        show_diagnoses(check);
    cli_show_problems(&check->problems);
    if (ok && as_profile)
        emit_profile(&check->request, &check->plan, &cli_stdout);
    else if (ok)
        print_plan_text(&check->plan, &cli_stdout);
    if (ok && !as_profile && check->request.options.verbose.on)
        print_attrs(&check->plan, &cli_stdout);
}

/* The traces, or else the sampled events. There can be an event for each type of core. */
static char *main_events(const struct plan *plan)
{
    char *text = NULL;

    array_each (event, &plan->events) {
        if (event->role == plan->events.items->role)
            text_join(&text, " ", "%s", event->name);
    }
    return text;
}

static void show_row(const struct machine_check *check, int width)
{
    bool is_first = true;

    if (!check->problems.errors) {
        AUTO_FREE char *events = main_events(&check->plan);

        outbuf_line(&cli_stdout, "%-*s  ok      %s", width, check->name, events ?: "");
    }
    array_each (problem, &check->problems.list) {
        if (problem->severity != SEVERITY_ERROR)
            continue;
        outbuf_format(&cli_stdout, "%-*s  %-6s  ", width, is_first ? check->name : "",
                      is_first ? "failed" : "");
        /* A line is the profile's, unless the machine file itself is at fault. */
        if (problem->line && problem->file && streq(problem->file, check->name))
            outbuf_format(&cli_stdout, "line %u of the machine file: ", problem->line);
        else if (problem->line)
            outbuf_format(&cli_stdout, "line %u: ", problem->line);
        outbuf_line(&cli_stdout, "%s", problem->message);
        is_first = false;
    }
}

static void show_rows(const machine_check_list *checks)
{
    int width = 0;

    array_each (check, checks) {
        if ((int)strlen(check->name) > width)
            width = (int)strlen(check->name);
    }
    array_each (check, checks)
        show_row(check, width);
}

/* Whether the first operand, which should be a command, is a profile that lacks -p. */
static bool operand_is_profile(const struct arguments *arguments)
{
    const char *word = arguments->operands[0];

    if (!word || streq(arguments->operands[-1], "--"))
        return false;

    AUTO_FREE char *command = find_command(word);
    return endswith(word, ".ini") || (!command && profile_exists(word));
}

static int run(const struct arguments *arguments)
{
    machine_check_list checks = {0};
    bool all_ok = true;

    if (operand_is_profile(arguments))
        return cli_usage_error(&check_command, "\"%s\" is not a command. To name a profile, use -p",
                               arguments->operands[0]);
    if (cli_option_value(arguments, "--emit-profile") && cli_option_value(arguments, "--json"))
        return cli_usage_error(&check_command, "--emit-profile and --json cannot be used together");

    struct machine_paths machines = machine_paths_from(arguments);
    /* A plan points into its request, so the array must not move once planning has begun. */
    checks.count = MAX(machines.paths.count, 1);
    checks.items = xcalloc(checks.count, sizeof *checks.items);
    for (size_t i = 0; i < checks.count; i++) {
        check_machine(&checks.items[i], arguments,
                      machines.paths.count ? machines.paths.items[i] : NULL);
        all_ok &= !checks.items[i].problems.errors;
    }

    if (cli_option_value(arguments, "--json"))
        show_json(&checks, machines.is_fleet, all_ok);
    else if (!machines.is_fleet)
        show_check(checks.items, cli_option_value(arguments, "--emit-profile"));
    else
        show_rows(&checks);

    array_each (check, &checks) {
        problems_free(&check->problems);
        diagnosis_list_free(&check->diagnoses);
        plan_free(&check->plan);
        machine_close(check->machine);
        request_free(&check->request);
    }
    free(checks.items);
    string_list_free(&machines.paths);
    return all_ok ? STATUS_OK : STATUS_FAILED;
}

const struct command check_command = {
    .name = "check",
    .operands = "[[--] COMMAND...]",
    .summary = "Validate a profile or events, and print what record would open",
    .options =
        (const struct cli_option[]){
            REQUEST_OPTIONS,
            {"--machine", 0, "FILE|DIR", "check these machine files instead of this machine"},
            {"--emit-profile", 0, NULL, "write the request as a commented profile"},
            {"--json", 0, NULL, "write JSON"},
            {0},
        },
    .takes_record_options = true,
    .runs_a_command = true,
    .is_further_value = machine_paths_continue,
    .max_operands = -1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
