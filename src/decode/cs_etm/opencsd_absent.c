/*
 * Stands in for the library in a build without OpenCSD. opencsd_load() fails, so nothing else is
 * called.
 */
#include "src/decode/cs_etm/opencsd.h"

const char *opencsd_load(void)
{
    return "this auxcap was built without OpenCSD (libopencsd-dev)";
}

struct opencsd_decoder *opencsd_create(const struct trace_id_map *map,
                                       const struct etm_source *raw_source,
                                       struct opencsd_options options, struct opencsd_output output)
{
    (void)map, (void)raw_source, (void)options, (void)output;
    abort();
}

void opencsd_destroy(struct opencsd_decoder *decoder)
{
    (void)decoder;
}

void opencsd_reset(struct opencsd_decoder *decoder)
{
    (void)decoder;
    abort();
}

size_t opencsd_feed(struct opencsd_decoder *decoder, uint32_t index, const uint8_t *bytes,
                    size_t size)
{
    (void)decoder, (void)index, (void)bytes, (void)size;
    abort();
}

struct opencsd_follower *opencsd_follower_create(const struct etm_source *source,
                                                 struct etm_element_output output)
{
    (void)source, (void)output;
    abort();
}

void opencsd_follower_destroy(struct opencsd_follower *follower)
{
    (void)follower;
}

void opencsd_follower_feed(struct opencsd_follower *follower, const uint8_t *bytes, uint32_t size)
{
    (void)follower, (void)bytes, (void)size;
    abort();
}

void opencsd_follower_finish(struct opencsd_follower *follower)
{
    (void)follower;
    abort();
}
