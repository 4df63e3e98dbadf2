#include "pmu/event/event_config.h"

#include "pmu/base/text.h"

#include <inttypes.h>

void event_config_init(struct event_config *config, const struct pmu *pmu, struct place place)
{
    *config = (struct event_config){.pmu = pmu, .place = place, .rate_place = place};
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

static const struct place *find_place(const struct event_config *config, const char *term)
{
    const struct format *format = format_find(&config->formats, term);

    if (!format)
        return NULL;

    /* By bits, not by name, since one term can be an alias of another. */
    for (size_t i = config->given.count; i-- > 0;) {
        const struct given_term *given = &config->given.items[i];

        if (given->format->word == format->word && (given->format->mask & format->mask))
            return &given->place;
    }
    return config->word_places[format->word].file ? &config->word_places[format->word] : NULL;
}

bool event_config_is_given(const struct event_config *config, const char *term)
{
    return find_place(config, term) != NULL;
}

bool event_config_was_refused(const struct event_config *config, const char *term)
{
    array_each (given, &config->given) {
        if (!given->applied && same_name(given->format->name, term))
            return true;
    }
    return false;
}

struct place event_config_place(const struct event_config *config, const char *term)
{
    const struct place *place = find_place(config, term);

    return place ? *place : config->place;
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
