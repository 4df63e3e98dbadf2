/* The models of this architecture, and the module's start. */
#include "fake_trace.h"

#include <linux/module.h>

#ifdef CONFIG_X86
static struct model *const models[] = {&pt_model, &bts_model, &ptt_model, &pmcu_model};
#else
static struct model *const models[] = {&spe_model, &etm_model};
#endif

struct model *model_of_pmu(const char *name)
{
    size_t i = 0;

    while (strncmp(name, models[i]->name, strlen(models[i]->name)) != 0)
        i++;
    return models[i];
}

void models_reset(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
        if (models[i]->reset)
            models[i]->reset();
    }
}

/* Makes that many bytes at once on the writer's CPU. With a rate of 0, races become exact. */
static int emit(const char *text, const struct kernel_param *parameter)
{
    unsigned int size;
    size_t done = 0;
    const int error = kstrtouint(text, 0, &size);

    (void)parameter;
    if (error)
        return error;
    for (size_t i = 0; i < ARRAY_SIZE(models); i++)
        done += tracer_emit(models[i], size);
    log_line("emit asked=%u bytes=%zu\n", size, done);
    return 0;
}

module_param_call(emit, emit, NULL, NULL, 0200);

/* The kernel patches its scheduler when the first task event opens and when the last one closes. */
static int keep_scheduler_patched(void)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .config = PERF_COUNT_SW_DUMMY};

    return PTR_ERR_OR_ZERO(perf_event_create_kernel_counter(&attr, -1, current, NULL, NULL));
}

/* There is no way out: the guest is switched off with the module in it. */
static int __init fake_trace_init(void)
{
    int error = log_init() ?: keep_scheduler_patched();

    for (size_t i = 0; i < ARRAY_SIZE(models) && !error; i++) {
        tracer_init(models[i]);
        error = models[i]->init ? models[i]->init() : 0;
    }
    return error;
}

module_init(fake_trace_init);
MODULE_DESCRIPTION("Models of trace hardware, for testing auxcap");
MODULE_LICENSE("Dual MIT/GPL");
