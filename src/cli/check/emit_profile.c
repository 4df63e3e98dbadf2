/* Writes a request as a profile, with the meaning and valid values of each term as comments. */
#include "src/cli/check/emit_profile.h"

#include "pmu/base/text.h"
#include "pmu/event/apply_terms.h"

static void write_setting(struct outbuf *out, const struct setting *setting)
{
    const char *value = setting->value;
    const char *quote = value && strpbrk(value, ";#") ? "\"" : "";

    /* A name without a value gets no "= 1": it may be an event's name, or continue a list. */
    outbuf_line(out, "%s%s%s%s%s", setting->name, value ? " = " : "", quote, value ?: "", quote);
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

static void explain_term(struct outbuf *out, const struct event_config *config, const char *name)
{
    const struct term_rule *rule = term_rule_find(config->pmu->family, name);
    const struct format *format = term_format(config, name);

    if (rule)
        outbuf_line(out, "; %s", rule->meaning);
    if (!format || format_max(format) == 1)
        return;

    struct term_domain domain = term_domain_of(config, format);
    AUTO_FREE char *valid = term_domain_text(&domain);
    outbuf_line(out, "; valid on the machine that this was checked for: %s", valid);
    term_domain_free(&domain);
}

/* The caller frees the result. */
static char *modifier_letters(const struct modifiers *modifiers)
{
    return xasprintf("%s%s%s%s%s%s%.*s", modifiers->scope & SCOPE_USER ? "u" : "",
                     modifiers->scope & SCOPE_KERNEL ? "k" : "", modifiers->hypervisor ? "h" : "",
                     modifiers->guest ? "G" : "", modifiers->host ? "H" : "",
                     modifiers->most_precise ? "P" : "", (int)modifiers->precise, "ppp");
}

static void write_section(struct outbuf *out, const char *keyword,
                          const struct event_request *event, const struct event_config *config,
                          bool with_modifiers)
{
    AUTO_FREE char *letters = with_modifiers ? modifier_letters(&event->modifiers) : xstrdup("");
    setting_list terms = config ? terms_join_lists(config, &event->terms) : (setting_list){0};

    outbuf_text(out, "\n");
    if (!*letters && streq(keyword, "event") &&
        (event->form == EVENT_BY_PMU || family_is_trace_name(event->name)))
        outbuf_line(out, "[%s]", event->name);
    else
        outbuf_line(out, "[%s %s%s%s]", keyword, event->name,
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

/* If the trace is the only event, its u or k modifier is written as the scope option. */
static enum scope scope_from_modifiers(const struct request *request)
{
    const struct modifiers *modifiers =
        request->traces.count == 1 && !request->samples.count && !request->fallbacks.count
            ? &request->traces.items[0].modifiers
            : NULL;

    return modifiers && !modifiers->hypervisor && !modifiers->guest && !modifiers->host
               ? modifiers->scope
               : SCOPE_DEFAULT;
}

static void write_options(struct outbuf *out, const struct request *request, enum scope scope)
{
    if (scope || request->option_settings.count)
        outbuf_text(out, "\n[record]\n");
    array_each (setting, &request->option_settings) {
        const struct record_option *option = record_option_find(setting->name);

        if (!option || (scope && text_same_name(setting->name, "scope")))
            continue;
        outbuf_line(out, "; %s", option->help);
        write_setting(out, setting);
    }
    if (scope) {
        outbuf_line(out, "; %s", record_option_find("scope")->help);
        outbuf_line(out, "scope = %s", scope_name(scope));
    }
}

void emit_profile(const struct request *request, const struct plan *plan, struct outbuf *out)
{
    const enum scope scope = scope_from_modifiers(request);

    outbuf_line(out, "; Use it with: auxcap record -p FILE -- COMMAND");
    write_options(out, request, scope);
    if (!request->traces.count && !request->fallbacks.count && plan->family) {
        outbuf_text(out, "\n");
        outbuf_line(out, "[%s]", plan->family->name);
    }

    /* auxcap uses the first section whose PMU exists, so the chosen sections are written first. */
    for (int chosen = 1; chosen >= 0; chosen--) {
        array_each (trace, &request->traces) {
            if ((config_of(plan, trace) != NULL) == chosen)
                write_section(out, "event", trace, config_of(plan, trace), !scope);
        }
    }
    array_each (sample, &request->samples) {
        if (!sample->group) {
            write_section(out, "event", sample, NULL, true);
        } else if (sample == request->samples.items || sample[-1].group != sample->group) {
            outbuf_text(out, "\n");
            outbuf_line(out, "[event %s]", request->groups.items[sample->group - 1]);
        }
    }
    array_each (fallback, &request->fallbacks)
        write_section(out, "fallback", fallback, NULL, true);
}
