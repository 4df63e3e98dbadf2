#include "src/cli/check/emit_profile.h"

#include "pmu/event/apply_terms.h"
#include "pmu/base/text.h"

static void write_setting(struct out *out, const struct setting *setting)
{
    const char *value = setting->value;
    const char *quote = value && strpbrk(value, ";#") ? "\"" : "";

    /* A bare name stays bare: it can be an event's, or go on a list. */
    out_line(out, "%s%s%s%s%s", setting->name, value ? " = " : "", quote, text_or(value, ""),
             quote);
}

static const struct event_config *config_of(const struct plan *plan,
                                            const struct event_request *request)
{
    array_each (event, &plan->events) {
        if (event->role == ROLE_TRACE && plan->family == family_of(request->name))
            return &event->config;
    }
    return NULL;
}

static void explain_term(struct out *out, const struct event_config *config, const char *name)
{
    const struct term_rule *rule = term_rule_find(config->pmu->family, name);
    const struct format *format = term_format(config, name);

    if (rule)
        out_line(out, "; %s", rule->meaning);
    if (!format || format_max(format) == 1)
        return;

    struct term_domain domain = term_domain_of(config, format);
    AUTO_FREE char *valid = term_domain_text(&domain);
    out_line(out, "; valid where this was written: %s", valid);
    term_domain_free(&domain);
}

/* The caller frees the result. */
static char *modifier_letters(const struct modifiers *modifiers)
{
    return xasprintf("%s%s%s%s%s%.*s", modifiers->scope & SCOPE_USER ? "u" : "",
                     modifiers->scope & SCOPE_KERNEL ? "k" : "", modifiers->hypervisor ? "h" : "",
                     modifiers->guest ? "G" : "", modifiers->host ? "H" : "",
                     (int)modifiers->precise, "ppp");
}

static void write_section(struct out *out, const struct event_request *event,
                          const struct event_config *config, bool with_modifiers)
{
    AUTO_FREE char *letters = with_modifiers ? modifier_letters(&event->modifiers) : xstrdup("");
    setting_list terms = config ? join_lists(config, &event->terms) : (setting_list){0};

    out_text(out, "\n");
    if (!*letters && (event->form == EVENT_BY_PMU || is_trace_name(event->name)))
        out_line(out, "[%s]", event->name);
    else
        out_line(out, "[event %s%s%s]", event->name,
                 event->form == EVENT_BY_PMU ? "//"
                 : *letters                  ? ":"
                                             : "",
                 letters);
    array_each (term, config ? &terms : &event->terms) {
        if (config)
            explain_term(out, config, term->name);
        write_setting(out, term);
    }
    setting_list_free(&terms);
}

/* A lone trace's u or k reads better as the recording's scope. */
static enum scope liftable_scope(const struct request *request)
{
    const struct modifiers *modifiers = request->traces.count == 1 && !request->samples.count
                                            ? &request->traces.items[0].modifiers
                                            : NULL;

    return modifiers && !modifiers->hypervisor && !modifiers->guest && !modifiers->host
               ? modifiers->scope
               : SCOPE_DEFAULT;
}

static void write_options(struct out *out, const struct request *request, enum scope scope)
{
    if (scope || request->option_settings.count)
        out_text(out, "\n[record]\n");
    array_each (setting, &request->option_settings) {
        const struct record_option *option = record_option_find(setting->name);

        if (!option || (scope && same_name(setting->name, "scope")))
            continue;
        out_line(out, "; %s", option->help);
        write_setting(out, setting);
    }
    if (scope) {
        out_line(out, "; %s", record_option_find("scope")->help);
        out_line(out, "scope = %s", scope_name(scope));
    }
}

void emit_profile(const struct request *request, const struct plan *plan, struct out *out)
{
    const enum scope scope = liftable_scope(request);

    out_line(out, "; Use it with: auxcap record -p FILE -- COMMAND");
    write_options(out, request, scope);
    if (!request->traces.count && plan->family) {
        out_text(out, "\n");
        out_line(out, "[%s]", plan->family->name);
    }

    /* The first section that a machine has is used, so those that were chosen here go first. */
    for (int chosen = 1; chosen >= 0; chosen--) {
        array_each (trace, &request->traces) {
            if ((config_of(plan, trace) != NULL) == chosen)
                write_section(out, trace, config_of(plan, trace), !scope);
        }
    }
    array_each (sample, &request->samples)
        write_section(out, sample, NULL, true);
}
