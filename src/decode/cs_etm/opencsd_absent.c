/* Takes the place of lister.c in a build without OpenCSD. Nothing is called after lister_load(). */
#include "src/decode/cs_etm/opencsd.h"

const char *lister_load(void)
{
    return "this auxcap was built without OpenCSD (libopencsd-dev)";
}

struct lister *lister_create(const struct id_map *map, const struct source *raw_source,
                             struct lister_options options, struct lister_output output)
{
    (void)map, (void)raw_source, (void)options, (void)output;
    abort();
}

void lister_destroy(struct lister *lister)
{
    (void)lister;
}

void lister_reset(struct lister *lister)
{
    (void)lister;
    abort();
}

size_t lister_feed(struct lister *lister, uint32_t index, const uint8_t *bytes, size_t size)
{
    (void)lister, (void)index, (void)bytes, (void)size;
    abort();
}
