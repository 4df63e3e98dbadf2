/* Parses perf's event syntax into event requests. */
#include "config/event_string.h"

#include "pmu/base/text.h"
#include "pmu/family.h"

#define MODIFIER_LETTERS "ukhpPGH"

enum { MAX_PRECISE = 3 };

/* The modifiers of perf's that auxcap does not support, each with an alternative. */
static const struct {
    char letter;
    const char *meaning, *alternative;
} unsupported_modifiers[] = {
    {'S', "read the group's counters in each sample", "Leave it out, and each event is sampled"},
    {'D', "pin the event to the PMU", "Leave it out, and the event may be multiplexed"},
    {'e', "use the PMU exclusively", "Leave it out, and the event may be multiplexed"},
    {'I', "exclude the idle task", "Leave it out, and trace a command or --pid instead of a CPU"},
    {'W', "break up a group that does not fit", "Leave out the modifier and the braces"},
    {'b', "count with BPF", "Use perf stat"},
    {'R', "measure retire latency", "Use perf stat"},
};

static const char *first_non_modifier(const char *text)
{
    return text + strspn(text, MODIFIER_LETTERS);
}

bool event_string_refuse_modifiers(const char *text, const struct event_request *event,
                                   struct problems *problems)
{
    const char letter = *first_non_modifier(text);

    for (size_t i = 0; i < COUNT_OF(unsupported_modifiers); i++) {
        if (unsupported_modifiers[i].letter == letter)
            return problem_error(problems, event->location, NULL,
                                 "auxcap does not support perf's modifier %c (%s) in \"%s\". %s",
                                 letter, unsupported_modifiers[i].meaning, event->spelling,
                                 unsupported_modifiers[i].alternative);
    }
    return problem_error(problems, event->location, NULL,
                         "\"%s\" has the unknown modifier '%c'. " MODIFIER_HELP, event->spelling,
                         letter);
}

/* The modifiers add to those that the event already has, as a group's modifiers do in perf. */
static bool add_modifiers(const char *text, struct event_request *event, struct problems *problems)
{
    struct modifiers *modifiers = &event->modifiers;

    if (*first_non_modifier(text))
        return event_string_refuse_modifiers(text, event, problems);

    modifiers->scope |=
        (strchr(text, 'u') ? SCOPE_USER : 0) | (strchr(text, 'k') ? SCOPE_KERNEL : 0);
    modifiers->hypervisor |= strchr(text, 'h') != NULL;
    modifiers->guest |= strchr(text, 'G') != NULL;
    modifiers->host |= strchr(text, 'H') != NULL;
    modifiers->most_precise |= strchr(text, 'P') != NULL;
    for (; *text; text++)
        modifiers->precise += *text == 'p';
    if (modifiers->precise > MAX_PRECISE)
        return problem_error(problems, event->location, NULL, "\"%s\" has more than %d p modifiers",
                             event->spelling, MAX_PRECISE);
    return true;
}

static bool parse_with_terms(char *text, struct event_request *event, struct problems *problems)
{
    char *rest = text;
    char *name = strsep(&rest, "/");
    const size_t length = text_span_unquoted(rest, "/");
    AUTO_FREE char *terms = xstrndup(rest, length);

    event->form = EVENT_BY_PMU;
    event->name = xstrdup(text_trim(name));
    if (!rest[length])
        return problem_error(problems, event->location, NULL,
                             "\"%s\" lacks its closing slash. Write %s/%s/", event->spelling,
                             event->name, terms);
    setting_add_terms(&event->terms, terms, event->location);
    rest += length + 1;
    return add_modifiers(rest + (*rest == ':'), event, problems);
}

/*
 * libpfm4 names have colons of their own, so the last part is taken as modifiers only if it parses
 * as such.
 */
static bool parse_named(char *text, struct event_request *event, struct problems *problems)
{
    char *colon = strrchr(text, ':');
    const char *modifiers = "";

    if (colon && !*first_non_modifier(colon + 1)) {
        *colon = '\0';
        modifiers = colon + 1;
    }
    event->form = EVENT_BY_NAME;
    event->name = xstrdup(text);
    return add_modifiers(modifiers, event, problems);
}

bool event_string_parse(const char *text, struct source_location location,
                        struct event_request *event, struct problems *problems)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *trimmed = text_trim(copy);

    *event = (struct event_request){.spelling = xstrdup(trimmed), .location = location};

    bool valid = false;
    if (startswith(trimmed, "mem:"))
        problem_error(
            problems, location, NULL,
            "\"%s\" is a breakpoint event, which auxcap does not record. Use perf record, "
            "or --snapshot-on FUNCTION to react to a call",
            event->spelling);
    else if (trimmed[text_span_unquoted(trimmed, "{}")])
        problem_error(problems, location, NULL,
                      "cannot read the event group \"%s\". Write {EVENT,EVENT}, with optional "
                      ":MODIFIERS after it. Groups cannot be nested",
                      event->spelling);
    else
        valid = (strchr(trimmed, '/') ? parse_with_terms : parse_named)(trimmed, event, problems);
    if (valid && !*event->name)
        valid = problem_error(problems, location, NULL,
                              "\"%s\" names no event. Write PMU/TERMS/ or NAME:MODIFIERS, such as "
                              "intel_pt//u or cpu-clock:u",
                              event->spelling);
    if (!valid)
        event_request_free(event);
    return valid;
}

/* The length of a list's first item. A comma between slashes or braces does not end the item. */
static size_t item_length(const char *text)
{
    bool in_terms = false, in_group = false;
    size_t length = 0;

    for (;; length++) {
        length += text_span_unquoted(text + length, ",/{}");

        const char next = text[length];
        if (!next || (next == ',' && !in_terms && !in_group))
            return length;
        in_terms ^= next == '/';
        in_group = next == '{' || (in_group && next != '}');
    }
}

/* The caller frees the list. */
static string_list split_list(const char *text)
{
    string_list items = {0};

    do {
        const size_t length = item_length(text);

        *array_push(&items) = xstrndup(text, length);
        text += length;
    } while (*text++);
    return items;
}

static void add_event(struct request *request, const char *text, struct source_location location,
                      const char *group_modifiers, size_t group, struct problems *problems)
{
    struct event_request event;

    if (!event_string_parse(text, location, &event, problems))
        return;
    if (group && family_is_trace_name(event.name))
        problem_error(problems, location, NULL, "%s must be the leader of its group. Put it first",
                      event.name);
    event.from_flag = !location.line;
    event.group = group;
    if (add_modifiers(group_modifiers, &event, problems))
        request_add_event(request, &event, problems);
    else
        event_request_free(&event);
}

bool event_string_is_group(const char *text)
{
    return *text == '{' && text[1 + text_span_unquoted(text + 1, "{}")] == '}';
}

void request_add_group(struct request *request, const char *text, struct source_location location,
                       struct problems *problems)
{
    const size_t length = text_span_unquoted(text + 1, "}");
    const char *modifiers = text + 1 + length + 1;
    AUTO_FREE char *inside = xstrndup(text + 1, length);
    AUTO_FREE char *leader = xstrndup(inside, strcspn(inside, "/:,"));
    string_list members = split_list(inside);
    size_t group = 0;

    /* The planner itself puts an event into the trace's group, if the event needs to be there. */
    if (!family_is_trace_name(text_trim(leader))) {
        *array_push(&request->groups) = xstrdup(text);
        group = request->groups.count;
    }
    array_each (member, &members)
        add_event(request, *member, location, modifiers + (*modifiers == ':'), group, problems);
    string_list_free(&members);
}

void request_add_event_string(struct request *request, const char *text, struct problems *problems)
{
    const struct source_location location = IN_FILE("-e");
    string_list items = split_list(text);

    array_each (item, &items) {
        const char *trimmed = text_trim(*item);

        if (event_string_is_group(trimmed))
            request_add_group(request, trimmed, location, problems);
        else
            add_event(request, trimmed, location, "", 0, problems);
    }
    string_list_free(&items);
}
