/* A module whose code runs while its parameter `spin` is being written. */
#include <linux/module.h>

static noinline void old_loop(void)
{
    for (unsigned int i = 0; i < 20 * 1000 * 1000; i++)
        barrier();
}

static int spin(const char *text, const struct kernel_param *parameter)
{
    (void)text, (void)parameter;
    old_loop();
    return 0;
}

static const struct kernel_param_ops spin_ops = {.set = spin};
module_param_cb(spin, &spin_ops, NULL, 0200);

MODULE_DESCRIPTION("Spins, so that a test can sample a module");
MODULE_LICENSE("Dual MIT/GPL");
