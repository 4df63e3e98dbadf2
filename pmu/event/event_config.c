/* Gets and sets an event's terms, and tracks where the user gave each term. */
#include "pmu/event/event_config.h"

#include "pmu/base/text.h"

#include <inttypes.h>

void event_config_init(struct event_config *config, const struct pmu *pmu,
                       struct source_location location)
{
    *config = (struct event_config){.pmu = pmu, .location = location, .rate_location = location};
    if (!pmu)
        return;
    config->formats = pmu_formats(pmu);
    config->cpus = pmu->cpus;
    config->cpus_known = pmu->cpus_source != PMU_ON_ALL_CPUS;
}

void event_config_free(struct event_config *config)
{
    format_list_free(&config->formats);
    free(config->given.items);
    free(config->label);
    setting_list_free(&config->extras);
    free(config->list.items);
}

uint64_t event_config_get(const struct event_config *config, const char *term)
{
    const struct format *format = format_find(&config->formats, term);

    return format ? format_get(format, config->words) : 0;
}

void event_config_set(struct event_config *config, const char *term, uint64_t value)
{
    const struct format *format = format_find(&config->formats, term);

    if (format)
        format_set(format, config->words, value);
}

uint64_t event_config_mask(const struct event_config *config, const char *term)
{
    const struct format *format = format_find(&config->formats, term);

    return format ? format->mask : 0;
}

static const struct source_location *find_location(const struct event_config *config,
                                                   const char *term)
{
    const struct format *format = format_find(&config->formats, term);

    if (!format)
        return NULL;

    /* Terms are compared by their bits, because two names can share the same bits. */
    for (size_t i = config->given.count; i-- > 0;) {
        const struct given_term *given = &config->given.items[i];

        if (given->format->word == format->word && (given->format->mask & format->mask))
            return &given->location;
    }
    return config->word_locations[format->word].file ? &config->word_locations[format->word] : NULL;
}

bool event_config_is_given(const struct event_config *config, const char *term)
{
    return find_location(config, term) != NULL;
}

bool event_config_is_named(const struct event_config *config, const char *term)
{
    array_each (given, &config->given) {
        if (text_same_name(given->format->name, term))
            return true;
    }
    return false;
}

bool event_config_was_refused(const struct event_config *config, const char *term)
{
    array_each (given, &config->given) {
        if (!given->applied && text_same_name(given->format->name, term))
            return true;
    }
    return false;
}

struct source_location event_config_location(const struct event_config *config, const char *term)
{
    const struct source_location *location = find_location(config, term);

    return location ? *location : config->location;
}

char *event_config_text(const struct event_config *config)
{
    char *text = xstrdup("");

    array_each (format, &config->formats) {
        const uint64_t value = format_get(format, config->words);

        if (value)
            text_join(&text, ",", value > UINT16_MAX ? "%s=%#" PRIx64 : "%s=%" PRIu64, format->name,
                      value);
    }
    return text;
}
