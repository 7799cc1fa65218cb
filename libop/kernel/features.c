#include "kernel/features.h"

#include <pthread.h>
#include <sys/mman.h>

#include "base/file.h"
#include "event/perf_ring.h"
#include "event/pmu.h"
#include "event/tracepoint.h"

/* An event of this thread's own that counts nothing, which needs the least privilege. */
static int open_dummy(struct perf_event_attr attributes)
{
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    return kp_perf_event_open(&attributes, 0, -1);
}

static bool has_lost_counts(void)
{
    KP_AUTO_FD int fd = open_dummy((struct perf_event_attr){.read_format = PERF_FORMAT_LOST});

    return fd >= 0;
}

/* The ring keeps its event alive. It has no page if either is refused. */
static struct perf_ring watch_own_mappings(bool with_build_ids)
{
    KP_AUTO_FD int fd =
        open_dummy((struct perf_event_attr){.mmap = 1, .mmap2 = 1, .build_id = with_build_ids});
    struct perf_ring ring = {0};

    perf_ring_map(&ring, fd, (uint64_t)sysconf(_SC_PAGESIZE));
    return ring;
}

static bool first_record_has_build_id(struct perf_ring *ring)
{
    const struct perf_event_header *first = perf_ring_at(ring, 0);

    perf_ring_refresh(ring);
    return ring->head && (first->misc & PERF_RECORD_MISC_MMAP_BUILD_ID);
}

/* The events of whole CPUs get a record before a task's (perf_iterate_sb()), so none is misled. */
static bool has_mmap_build_ids(void)
{
    KP_CLEANUP(perf_ring_unmap) struct perf_ring before = watch_own_mappings(false);
    KP_CLEANUP(perf_ring_unmap) struct perf_ring asking = watch_own_mappings(true);
    KP_CLEANUP(perf_ring_unmap) struct perf_ring after = watch_own_mappings(false);
    KP_AUTO_FD int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, program, 0);

    if (code != MAP_FAILED)
        munmap(code, 1);
    return before.page && asking.page && after.page && first_record_has_build_id(&asking) &&
           !first_record_has_build_id(&before) && !first_record_has_build_id(&after);
}

static bool has_merged_kmem_events(void)
{
    KP_AUTO_TRACEPOINT struct kp_tracepoint old = {0};

    return !kp_succeeded(kp_tracepoint_read("kmem:kmalloc_node", &old));
}

static bool has_btf(void)
{
    return access("/sys/kernel/btf/vmlinux", R_OK) == 0;
}

static bool lockdown_shows(const char *choice)
{
    KP_AUTO_FREE char *choices = kp_file_text("/sys/kernel/security/lockdown");

    return choices && strstr(choices, choice);
}

static bool has_lockdown_integrity(void)
{
    return lockdown_shows("[integrity]");
}

static bool has_lockdown_confidentiality(void)
{
    return lockdown_shows("[confidentiality]");
}

static bool (*const probes[KP_FEATURES])(void) = {
    [KP_FEATURE_LOST_COUNTS] = has_lost_counts,
    [KP_FEATURE_MMAP_BUILD_IDS] = has_mmap_build_ids,
    [KP_FEATURE_MERGED_KMEM_EVENTS] = has_merged_kmem_events,
    [KP_FEATURE_BTF] = has_btf,
    [KP_FEATURE_LOCKDOWN_INTEGRITY] = has_lockdown_integrity,
    [KP_FEATURE_LOCKDOWN_CONFIDENTIALITY] = has_lockdown_confidentiality,
};

bool kp_kernel_has(enum kp_feature feature)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool probed[KP_FEATURES], present[KP_FEATURES];

    pthread_mutex_lock(&lock);
    if (!probed[feature])
        present[feature] = probes[feature]();
    probed[feature] = true;
    pthread_mutex_unlock(&lock);
    return present[feature];
}
