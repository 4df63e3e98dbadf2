/* Makes a PMU's sysfs files, at any depth, from lines as a machine file has them. */
#include "fake_trace.h"

#include <linux/device.h>
#include <linux/slab.h>

struct entry {
    struct list_head link;
    struct kobject *parent;
    struct kobject *directory; /* NULL for a file */
    struct bin_attribute file;
    char content[UNIT_LIMIT];
};

static ssize_t read_entry(struct file *file, struct kobject *parent,
                          struct bin_attribute *attribute, char *buffer, loff_t offset, size_t size)
{
    const struct entry *entry = container_of(attribute, struct entry, file);

    (void)file;
    (void)parent;
    return memory_read_from_buffer(buffer, size, &offset, entry->content, strlen(entry->content));
}

static struct entry *add_entry(struct fake_pmu *fake, struct kobject *parent)
{
    struct entry *entry = kzalloc(sizeof *entry, GFP_KERNEL | __GFP_NOFAIL);

    entry->parent = parent;
    list_add(&entry->link, &fake->entries);
    return entry;
}

static struct kobject *enter(struct fake_pmu *fake, struct kobject *parent, const char *name)
{
    struct entry *entry;

    list_for_each_entry (entry, &fake->entries, link) {
        if (entry->directory && entry->parent == parent && !strcmp(entry->directory->name, name))
            return entry->directory;
    }
    entry = add_entry(fake, parent);
    entry->directory = kobject_create_and_add(name, parent);
    return entry->directory;
}

static int add_file(struct fake_pmu *fake, const char *line)
{
    char *path = kstrdup(line, GFP_KERNEL | __GFP_NOFAIL);
    /* A PCI address has colons of its own. */
    char *content = strstr(path, "_filters/") ? strrchr(path, ':') : strchr(path, ':');
    struct kobject *directory = &fake->pmu.dev->kobj;
    struct entry *entry;

    *content++ = '\0';
    while (directory && strchr(path, '/'))
        directory = enter(fake, directory, strsep(&path, "/"));
    if (!directory)
        return -ENOMEM;
    entry = add_entry(fake, directory);
    snprintf(entry->content, sizeof entry->content, "%s\n", content);
    entry->file = (struct bin_attribute){.attr = {.name = path, .mode = 0444}, .read = read_entry};
    return sysfs_create_bin_file(directory, &entry->file);
}

int add_sysfs_files(struct fake_pmu *fake)
{
    int error = fake->attribute ? device_create_file(fake->pmu.dev, fake->attribute) : 0;

    INIT_LIST_HEAD(&fake->entries);
    for (const char *const *line = fake->files; *line && !error; line++)
        error = add_file(fake, *line);
    return error;
}
