/* Maps and grows the regions of the window, and keeps them out of the program's resource limits. */
#include "src/capture/soft/runtime/runtime.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

enum region { PRIVATE, CONTROL, CODE, STATES, AREAS, REGION_COUNT };

static const struct {
    uint32_t offset;
    uint32_t protection;
} regions[REGION_COUNT] = {
    [CONTROL] = {CONTROL_AT, PROT_READ | PROT_WRITE},
    [CODE] = {CODE_AT, PROT_READ | PROT_EXEC},
    [STATES] = {STATES_AT, PROT_READ},
    [AREAS] = {AREAS_AT, PROT_READ | PROT_WRITE},
};

enum { PAGE = 4096 };

static uint64_t sizes[REGION_COUNT];
static uint32_t slot_count;

static uint64_t start_of(enum region region)
{
    return ADDRESS(window_at(regions[region].offset));
}

static uint64_t total_size(void)
{
    uint64_t total = 0;

    for (enum region region = 0; region < REGION_COUNT; region++)
        total += sizes[region];
    return total;
}

static long real_limit(const struct address_limit *limit, struct address_limit *old)
{
    return KERNEL(prlimit64, 0, RLIMIT_AS, ADDRESS(limit), ADDRESS(old));
}

/* Another process may have changed the limit. */
static void update_limit(struct process *process)
{
    struct address_limit real = process->real_limit;

    real_limit(NULL, &real);
    if (real.soft != process->real_limit.soft || real.hard != process->real_limit.hard)
        process->limit = process->real_limit = real;
}

static uint64_t add_to_limit(uint64_t limit, uint64_t size)
{
    return limit + MIN(size, RLIM_INFINITY - limit);
}

/* The hard limit cannot be raised later, so it gets room for the whole window at once. */
static long set_limit(struct process *process, struct address_limit limit)
{
    const uint64_t roomy = add_to_limit(limit.hard, WINDOW_SIZE);
    const uint64_t hard =
        limit.hard > process->limit.hard ? roomy : MIN(roomy, process->real_limit.hard);
    const struct address_limit real = {MIN(add_to_limit(limit.soft, total_size()), hard), hard};
    const long result = real_limit(&real, NULL);

    if (result == 0) {
        process->limit = limit;
        process->real_limit = real;
    }
    return result;
}

long memory_change_limit(struct process *process, uint64_t new_address, uint64_t old_address)
{
    update_limit(process);

    const struct address_limit old = process->limit;
    if (new_address) {
        if (!memory_is_readable(new_address, sizeof old))
            return -EFAULT;

        const struct address_limit wanted = *(const struct address_limit *)pointer_to(new_address);
        const long result = wanted.soft > wanted.hard ? -EINVAL : set_limit(process, wanted);
        if (result < 0)
            return result;
    }
    if (!old_address)
        return 0;
    if (real_limit(NULL, pointer_to(old_address)) < 0)
        return -EFAULT;
    *(struct address_limit *)pointer_to(old_address) = old;
    return 0;
}

void memory_restore_limit(struct process *process)
{
    update_limit(process);
    if (real_limit(&process->limit, NULL) == 0)
        process->real_limit = process->limit;
}

static void make_room_in_limit(struct process *process)
{
    update_limit(process);
    if (!process->is_restored)
        set_limit(process, process->limit);
}

/* An mremap needs no descriptor, and mlockall(MCL_FUTURE) does not apply to it. */
static bool grow(struct process *process, enum region region, uint64_t size)
{
    const uint64_t old_size = sizes[region];
    const uint64_t last_page = start_of(region) + old_size - PAGE;

    if (size <= old_size)
        return true;
    sizes[region] = size;
    make_room_in_limit(process);
    if (KERNEL(mremap, last_page, PAGE, size - old_size + PAGE, 0) < 0)
        sizes[region] = old_size;
    return sizes[region] == size;
}

void memory_begin(struct process *process)
{
    const uint64_t text_size = ADDRESS(runtime_data) - start_of(PRIVATE);

    slot_count = runtime_header.threads;
    sizes[PRIVATE] = STACKS_AT + (uint64_t)slot_count * STACK_SIZE;
    KERNEL(mprotect, start_of(PRIVATE), text_size, PROT_READ | PROT_EXEC);
    KERNEL(mprotect, ADDRESS(runtime_data), sizes[PRIVATE] - text_size, PROT_READ | PROT_WRITE);
    KERNEL(munlock, start_of(PRIVATE), sizes[PRIVATE]);
    update_limit(process);
    if (runtime_header.has_limit)
        process->limit = runtime_header.limit;
}

static bool map_region(struct process *process, enum region region, uint64_t size, int memfd)
{
    const uint64_t start = start_of(region);

    /* The first page is small enough for RLIMIT_MEMLOCK, if the program locks future mappings. */
    sizes[region] = PAGE;
    make_room_in_limit(process);
    if (KERNEL(mmap, start, PAGE, regions[region].protection, MAP_SHARED | MAP_FIXED_NOREPLACE,
               (uint64_t)memfd, regions[region].offset) < 0) {
        sizes[region] = 0;
        return false;
    }
    KERNEL(munlock, start, PAGE);
    KERNEL(madvise, start, PAGE, MADV_DONTFORK);
    KERNEL(madvise, start, PAGE, MADV_DONTDUMP);
    return grow(process, region, size);
}

bool memory_share(struct process *process, int memfd)
{
    const bool is_mapped = map_region(process, CONTROL, CONTROL_SIZE, memfd) &&
                           map_region(process, CODE, FIRST_CACHE_SIZE, memfd) &&
                           map_region(process, STATES, FIRST_CACHE_SIZE, memfd) &&
                           map_region(process, AREAS, (uint64_t)slot_count * AREA_SIZE, memfd);

    KERNEL(close, (uint64_t)memfd);
    if (is_mapped)
        STORE(control_page()->cache_size, FIRST_CACHE_SIZE);
    return is_mapped;
}

void memory_forget_shared(void)
{
    for (enum region region = CONTROL; region < REGION_COUNT; region++)
        sizes[region] = 0;
}

void memory_unshare(void)
{
    for (enum region region = CONTROL; region < REGION_COUNT; region++) {
        if (sizes[region])
            KERNEL(munmap, start_of(region), sizes[region]);
    }
    memory_forget_shared();
}

void memory_unmap_predecessor(void)
{
    const uint64_t *earlier_sizes = in_predecessor(sizes);

    for (enum region region = CONTROL; region < REGION_COUNT; region++)
        KERNEL(munmap, runtime_header.predecessor + regions[region].offset, earlier_sizes[region]);
}

uint32_t memory_slot_count(void)
{
    return LOAD(slot_count);
}

bool memory_add_slot(struct process *process)
{
    const uint64_t count = slot_count + 1;

    if (count > THREAD_LIMIT || !grow(process, PRIVATE, STACKS_AT + count * STACK_SIZE) ||
        !grow(process, AREAS, count * AREA_SIZE))
        return false;
    STORE(slot_count, (uint32_t)count);
    return true;
}

void memory_grow_cache(struct process *process)
{
    struct control_page *control = control_page();
    const uint32_t size = 2 * control->cache_size;

    if (size <= CACHE_SIZE_LIMIT && grow(process, CODE, size) && grow(process, STATES, size))
        STORE(control->cache_size, size);
    else
        STORE(control->cannot_grow, true);
}

/* rt_sigprocmask reads the set before it rejects the operation. */
bool memory_is_readable(uint64_t address, uint64_t size)
{
    const uint64_t word = sizeof(uint64_t);

    return address && KERNEL(rt_sigprocmask, INT32_MAX, address, 0, word) != -EFAULT &&
           KERNEL(rt_sigprocmask, INT32_MAX, address + size - word, 0, word) != -EFAULT;
}

/* Calls mlock2() with `flags` on each mapping of the program, if `locks`. Returns their size. */
static uint64_t visit_mappings(struct thread *thread, bool locks, uint64_t flags)
{
    uint64_t total = 0;

    for (uint64_t start, end = 0;
         (start = channel_request(thread, REQUEST_NEXT_MAPPING, end, 0));) {
        end = thread->area->arguments[0];
        total += end - start;
        if (locks)
            KERNEL(mlock2, start, end - start, flags);
    }
    return total;
}

long memory_lock_all(struct thread *thread, uint64_t flags)
{
    /* Locking on fault first keeps the kernel from filling the runtime's regions with pages. */
    const uint64_t lazily = flags & MCL_CURRENT ? MCL_ONFAULT : 0;
    const long result = KERNEL(mlockall, flags | lazily);
    struct rlimit limit = {0};

    if (!(flags & MCL_CURRENT) || (result < 0 && result != -ENOMEM))
        return result;

    /* The kernel has compared the size of all mappings with the limit, including the runtime's. */
    KERNEL(prlimit64, 0, RLIMIT_MEMLOCK, 0, ADDRESS(&limit));
    if (result < 0 && visit_mappings(thread, false, 0) - 1 >= limit.rlim_cur)
        return result;
    for (enum region region = 0; region < REGION_COUNT; region++)
        KERNEL(munlock, start_of(region), sizes[region]);
    if (flags & MCL_FUTURE)
        KERNEL(mlockall, flags & ~(uint64_t)MCL_CURRENT);
    visit_mappings(thread, true, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
    return 0;
}
