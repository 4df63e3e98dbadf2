/* CoreSight needs the registers that a perf.data has, so only its seeds set this target apart. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_recording(data, size);
    return 0;
}
