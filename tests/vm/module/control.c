/* How a test controls the models, and learns what the drivers did. */
#include "fake_trace.h"

#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

static const struct settings default_settings = {
    .rate = 1001,
    .patient = true,
    .hw_id = 2,
    .pt_model = 0x7a,
    .pt_cpuid = {0x1f, 0x7, 0x2490002, 0x3f003f},
    .spe_version = 1,
};
struct settings settings;

module_param_named(rate, settings.rate, uint, 0644);
module_param_named(patient, settings.patient, bool, 0644);
module_param_named(split, settings.split, bool, 0644);
module_param_named(blank, settings.blank, bool, 0644);
module_param_named(collisions, settings.collisions, bool, 0644);
module_param_named(racing, settings.racing, uint, 0644);
module_param_named(broken, settings.broken, bool, 0644);
module_param_named(hw_id, settings.hw_id, uint, 0644);
module_param_named(trace_id, settings.trace_id, uint, 0644);
module_param_named(pt_model, settings.pt_model, uint, 0644);
module_param_array_named(pt_cpuid, settings.pt_cpuid, uint, NULL, 0644);
module_param_named(spe_version, settings.spe_version, uint, 0644);

static int set_framed(const char *text, const struct kernel_param *parameter)
{
    const int error = param_set_uint(text, parameter);

    models_reset();
    return error;
}

module_param_call(framed, set_framed, param_get_uint, &settings.framed, 0644);

static char log_text[65536];
static size_t log_size;
static DEFINE_SPINLOCK(log_lock);

void log_line(const char *format, ...)
{
    unsigned long flags;
    va_list arguments;

    va_start(arguments, format);
    spin_lock_irqsave(&log_lock, flags);
    log_size += vscnprintf(log_text + log_size, sizeof log_text - log_size, format, arguments);
    spin_unlock_irqrestore(&log_lock, flags);
    va_end(arguments);
}

static int show_log(struct seq_file *file, void *unused)
{
    (void)unused;
    seq_write(file, log_text, READ_ONCE(log_size));
    return 0;
}

static int open_log(struct inode *inode, struct file *file)
{
    (void)inode;
    if (file->f_mode & FMODE_WRITE) {
        WRITE_ONCE(log_size, 0);
        settings = default_settings;
        models_reset();
    }
    return single_open(file, show_log, NULL);
}

int log_init(void)
{
    static const struct proc_ops operations = {
        .proc_open = open_log, .proc_read = seq_read, .proc_release = single_release};

    settings = default_settings;
    return proc_create("fake_trace", 0644, NULL, &operations) ? 0 : -ENOMEM;
}
