#include "config/event_string.h"

#include "pmu/base/text.h"
#include "pmu/family.h"

#define MODIFIER_LETTERS "ukhpGH"

enum { MAX_PRECISE = 3 };

static bool are_modifiers(const char *text)
{
    return !text[strspn(text, MODIFIER_LETTERS)];
}

static bool parse_modifiers(const char *text, struct event_request *event,
                            struct problems *problems)
{
    struct modifiers *modifiers = &event->modifiers;

    if (!are_modifiers(text))
        return problem_error(problems, event->place, NULL,
                             "\"%s\" has the unknown modifier '%c'. " MODIFIER_HELP,
                             event->spelling, text[strspn(text, MODIFIER_LETTERS)]);

    modifiers->scope =
        (strchr(text, 'u') ? SCOPE_USER : 0) | (strchr(text, 'k') ? SCOPE_KERNEL : 0);
    modifiers->hypervisor = strchr(text, 'h');
    modifiers->guest = strchr(text, 'G');
    modifiers->host = strchr(text, 'H');
    for (; *text; text++)
        modifiers->precise += *text == 'p';
    if (modifiers->precise > MAX_PRECISE)
        return problem_error(problems, event->place, NULL, "\"%s\" has more than %d p modifiers",
                             event->spelling, MAX_PRECISE);
    return true;
}

static bool parse_with_terms(char *text, struct event_request *event, struct problems *problems)
{
    char *rest = text;
    char *name = strsep(&rest, "/");
    const char *terms = strsep(&rest, "/");

    event->form = EVENT_BY_PMU;
    event->name = xstrdup(text_trim(name));
    if (!rest)
        return problem_error(problems, event->place, NULL,
                             "\"%s\" lacks its closing slash. Write %s/%s/", event->spelling,
                             event->name, terms);
    setting_add_terms(&event->terms, terms, event->place);
    return parse_modifiers(rest + (*rest == ':'), event, problems);
}

/* libpfm4 names have colons of their own, so only a last part that fits counts as modifiers. */
static bool parse_named(char *text, struct event_request *event, struct problems *problems)
{
    char *colon = strrchr(text, ':');
    const char *modifiers = "";

    if (colon && are_modifiers(colon + 1)) {
        *colon = '\0';
        modifiers = colon + 1;
    }
    event->form = EVENT_BY_NAME;
    event->name = xstrdup(text);
    return parse_modifiers(modifiers, event, problems);
}

bool parse_event(const char *text, struct place place, struct event_request *event,
                 struct problems *problems)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *trimmed = text_trim(copy);

    *event = (struct event_request){.spelling = xstrdup(trimmed), .place = place};

    bool valid = strchr(trimmed, '/') ? parse_with_terms(trimmed, event, problems)
                                      : parse_named(trimmed, event, problems);
    if (valid && !*event->name)
        valid = problem_error(problems, place, NULL,
                              "\"%s\" names no event. Write PMU/TERMS/ or NAME:MODIFIERS, such as "
                              "intel_pt//u or cpu-clock:u",
                              event->spelling);
    if (!valid)
        event_request_free(event);
    return valid;
}

/* The length of the first event of a list: commas between slashes belong to its terms. */
static size_t first_event_length(const char *text)
{
    bool in_terms = false;
    size_t length = 0;

    for (; text[length] && (in_terms || text[length] != ','); length++)
        in_terms ^= text[length] == '/';
    return length;
}

/* What is inside "{TRACE,...}", as perf needs it for --aux-sample, or NULL. The caller frees it. */
static char *members_of_trace_group(const char *text)
{
    const size_t length = strlen(text);

    if (*text != '{' || strcspn(text + 1, "{}") + 2 != length || text[length - 1] != '}')
        return NULL;

    AUTO_FREE char *leader = xstrndup(text + 1, strcspn(text + 1, "/:,}"));
    return is_trace_name(leader) ? xstrndup(text + 1, length - 2) : NULL;
}

void request_add_event_string(struct request *request, const char *text, struct problems *problems)
{
    const struct place place = IN_FILE("-e");
    AUTO_FREE char *members = members_of_trace_group(text);

    /* The plan groups the events that need it. */
    text = text_or(members, text);
    if (strpbrk(text, "{}")) {
        problem_error(problems, place, NULL,
                      "\"%s\" is an event group, which auxcap does not take. Remove the braces",
                      text);
        return;
    }
    do {
        const size_t length = first_event_length(text);
        AUTO_FREE char *one = xstrndup(text, length);
        struct event_request event;

        if (parse_event(one, place, &event, problems)) {
            event.from_flag = true;
            request_add_event(request, &event, problems);
        }
        text += length;
    } while (*text++);
}
