/*
 * Describes each module while it loads, before its init code runs, and says when its memory goes.
 *
 * It uses nothing newer than Linux 5.10 has. Each event is built in its own place in the ring,
 * never in a per-CPU buffer: one program can interrupt another, and on PREEMPT_RT and 7.x also
 * preempt it.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"
#include "watch.h"

enum {
    SHORT_TEXT = 64, /* holds nearly every name */
    MOST_FILES = 64,
    MOST_PATH_STEPS = 128,
    STEPS_A_LOOP = 64
};
enum {
    STT_NOTYPE = 0,
    STT_FUNC = 2,
    STT_FILE = 4
};
enum step_result {
    STEP_NEXT,
    STEP_DONE,
    STEP_GAVE_UP
};

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* One loaded module, keyed by the address of its struct module. */
struct watched {
    __u64 mailbox, marked_at, snapped_at;
    __u32 loader, initializing;
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, WATCH_RING_SIZE);
} events SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __type(key, __u64);
    __type(value, struct watched);
} modules SEC(".maps");

struct watch_losses lost;
bool wants_call_sites;

/*
 * bpf_loop() came in Linux 5.17, and before it the verifier follows every turn of a loop. But it
 * checks a global function only once (since 5.6, commit 51c39bb1d5d1), so three short loops, each
 * in a function of its own, take 64^3 steps for the price of 3 * 64. Such a function takes numbers
 * only.
 */
#define DEFINE_LOOP(name, step, stride)                                                            \
    __noinline int name(__u64 module, __u64 first)                                                 \
    {                                                                                              \
        int result = STEP_NEXT;                                                                    \
        _Pragma("nounroll") for (__u64 i = 0; i < STEPS_A_LOOP && result == STEP_NEXT; i++)        \
            result = step(module, first + i * (stride));                                           \
        return result;                                                                             \
    }
#define DEFINE_WALK(name, step)                                                                    \
    DEFINE_LOOP(name##_inner, step, 1)                                                             \
    DEFINE_LOOP(name##_middle, name##_inner, STEPS_A_LOOP)                                         \
    DEFINE_LOOP(name, name##_middle, STEPS_A_LOOP *STEPS_A_LOOP)

/* `text_size` must be a constant. Returns NULL, and counts the loss, if the ring is full. */
static __always_inline struct watch_event *reserve(enum watch_type type, __u64 module,
                                                   __u64 text_size)
{
    struct watch_event *event =
        bpf_ringbuf_reserve(&events, __builtin_offsetof(struct watch_event, text) + text_size, 0);
    __u64 ids = bpf_get_current_pid_tgid();

    if (!event) {
        __sync_fetch_and_add(&lost.events, 1);
        return NULL;
    }
    event->type = type;
    event->scanned = false;
    event->tgid = (__u32)(ids >> 32);
    event->tid = (__u32)ids;
    event->time = bpf_ktime_get_ns();
    event->module = module;
    return event;
}

static __always_inline struct watch_event *reserve_text(enum watch_type type, __u64 module,
                                                        const void *text)
{
    struct watch_event *event = reserve(type, module, SHORT_TEXT);

    if (!event || bpf_probe_read_kernel_str(event->text, SHORT_TEXT, text) < SHORT_TEXT)
        return event;
    bpf_ringbuf_discard(event, BPF_RB_NO_WAKEUP);
    event = reserve(type, module, sizeof event->text);
    if (event)
        bpf_probe_read_kernel_str(event->text, sizeof event->text, text);
    return event;
}

static __always_inline void submit(struct watch_event *event)
{
    if (event)
        bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

static __always_inline void submit_and_wake(struct watch_event *event)
{
    if (event)
        bpf_ringbuf_submit(event, BPF_RB_FORCE_WAKEUP);
}

static __always_inline bool ring_is_fuller_than(__u64 sixteenths)
{
    return bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) >
           bpf_ringbuf_query(&events, BPF_RB_RING_SIZE) / 16 * sixteenths;
}

static __always_inline void *pointer_at(const void *table, __u64 index)
{
    void *pointer = NULL;

    bpf_probe_read_kernel(&pointer, sizeof pointer, (void *const *)table + index);
    return pointer;
}

/* bpf_strncmp() came in Linux 5.17. */
static __always_inline bool is_named(const char *name, const char *wanted, __u32 size)
{
    __u8 difference = 0;

#pragma unroll
    for (__u32 i = 0; i < size; i++)
        difference |= (__u8)(name[i] ^ wanted[i]);
    return !difference;
}
#define IS_NAMED(name, literal) is_named(name, literal, sizeof(literal))

static __always_inline void send_note(__u64 module, __u64 address)
{
    struct watch_event *event = reserve(WATCH_NOTE, module, WATCH_NOTE_SIZE);

    if (event)
        bpf_probe_read_kernel(event->text, WATCH_NOTE_SIZE, (void *)address);
    submit(event);
}

static __always_inline __u64 section_address(struct bin_attribute *attribute)
{
    if (bpf_core_type_exists(struct module_sect_attr))
        return BPF_CORE_READ((struct module_sect_attr *)attribute, address);
    return (__u64)BPF_CORE_READ(attribute, private);
}

__noinline int send_section(__u64 module, __u64 index)
{
    struct bin_attribute *attribute =
        pointer_at(BPF_CORE_READ((struct module *)module, sect_attrs, grp.bin_attrs), index);

    if (!attribute)
        return STEP_DONE;
    __u64 address = section_address(attribute);
    struct watch_event *event =
        reserve_text(WATCH_SECTION, module, BPF_CORE_READ(attribute, attr.name));
    if (!event)
        return STEP_GAVE_UP;
    bool is_mailbox = IS_NAMED(event->text, ".kprof.mailbox"),
         is_build_id = IS_NAMED(event->text, ".note.gnu.build-id");
    event->values[0] = address;
    submit(event);
    struct watched *watched = is_mailbox ? bpf_map_lookup_elem(&modules, &module) : NULL;
    if (watched)
        watched->mailbox = address;
    if (is_build_id)
        send_note(module, address);
    return STEP_NEXT;
}
DEFINE_WALK(send_sections, send_section)

/* The start and size of its text, then of its init text. */
static __always_inline void read_ranges(struct module *module, __u64 *ranges)
{
    if (bpf_core_field_exists(module->core_layout)) {
        ranges[0] = (__u64)BPF_CORE_READ(module, core_layout.base);
        ranges[1] = BPF_CORE_READ(module, core_layout.text_size);
        ranges[2] = (__u64)BPF_CORE_READ(module, init_layout.base);
        ranges[3] = BPF_CORE_READ(module, init_layout.text_size);
        return;
    }
    __u64 first = (__u64)module + bpf_core_field_offset(struct module, mem),
          stride = bpf_core_type_size(struct module_memory);
    struct module_memory *text =
        (void *)(first + stride * bpf_core_enum_value(enum mod_mem_type, MOD_TEXT));
    struct module_memory *init =
        (void *)(first + stride * bpf_core_enum_value(enum mod_mem_type, MOD_INIT_TEXT));
    ranges[0] = (__u64)BPF_CORE_READ(text, base);
    ranges[1] = BPF_CORE_READ(text, size);
    ranges[2] = (__u64)BPF_CORE_READ(init, base);
    ranges[3] = BPF_CORE_READ(init, size);
}

static __always_inline bool is_wanted(struct module *module, const struct elf_symbol *symbol)
{
    int type = symbol->info & 0xf;
    __u64 ranges[4];

    if (type != STT_FUNC && type != STT_NOTYPE)
        return type == STT_FILE;
    read_ranges(module, ranges);
    return symbol->value - ranges[0] < ranges[1] || symbol->value - ranges[2] < ranges[3];
}

__noinline int send_symbol(__u64 module, __u64 index)
{
    struct mod_kallsyms *table = BPF_CORE_READ((struct module *)module, kallsyms);
    struct elf_symbol symbol, *symbols = BPF_CORE_READ(table, symtab);

    if (index >= BPF_CORE_READ(table, num_symtab))
        return STEP_DONE;
    /* Symbols can be had in other ways, so they never crowd out the events that cannot. */
    if (ring_is_fuller_than(12) || bpf_probe_read_kernel(&symbol, sizeof symbol, symbols + index))
        return STEP_GAVE_UP;
    if (!is_wanted((struct module *)module, &symbol))
        return STEP_NEXT;
    struct watch_event *event =
        reserve_text(WATCH_SYMBOL, module, BPF_CORE_READ(table, strtab) + symbol.name);
    if (event) {
        event->values[0] = symbol.value;
        event->values[1] = symbol.size;
        event->values[2] = symbol.info;
    }
    submit(event);
    return STEP_NEXT;
}
DEFINE_WALK(send_symbols, send_symbol)

__noinline int send_call_site(__u64 key, __u64 index)
{
    struct module *module = (void *)key;

    if (!bpf_core_field_exists(module->ftrace_callsites) || ring_is_fuller_than(14))
        return STEP_GAVE_UP;
    if (index >= BPF_CORE_READ(module, num_ftrace_callsites))
        return STEP_DONE;
    struct watch_event *event = reserve(WATCH_CALL_SITE, key, 0);
    if (event)
        event->values[0] = (__u64)pointer_at(BPF_CORE_READ(module, ftrace_callsites), index);
    submit(event);
    return STEP_NEXT;
}
DEFINE_WALK(send_call_sites, send_call_site)

/*
 * The two halves of a step from a file towards the root, as bpf_d_path() is not allowed in a
 * tracepoint. They are global, so that each is verified once and not for each step. At the root of
 * a mount the step leads to where that is mounted, and elsewhere it sends the name that it leaves.
 */
static __always_inline struct mount *mount_left_at(__u64 dentry, __u64 visible)
{
    if (dentry != (__u64)BPF_CORE_READ((struct vfsmount *)visible, mnt_root))
        return NULL;
    return (void *)(visible - bpf_core_field_offset(struct mount, mnt));
}

__noinline __u64 next_mount(__u64 dentry, __u64 visible)
{
    struct mount *left = mount_left_at(dentry, visible);

    if (!left)
        return visible;
    return (__u64)BPF_CORE_READ(left, mnt_parent) + bpf_core_field_offset(struct mount, mnt);
}

/* 0 at the top. */
__noinline __u64 next_dentry(__u64 dentry, __u64 visible, __u64 module)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct mount *left = mount_left_at(dentry, visible);

    if (dentry == (__u64)BPF_CORE_READ(task, fs, root.dentry) &&
        visible == (__u64)BPF_CORE_READ(task, fs, root.mnt))
        return 0;
    if (left)
        return BPF_CORE_READ(left, mnt_parent) == left ? 0
                                                       : (__u64)BPF_CORE_READ(left, mnt_mountpoint);
    __u64 parent = (__u64)BPF_CORE_READ((struct dentry *)dentry, d_parent);

    submit(
        reserve_text(WATCH_PATH_PART, module, BPF_CORE_READ((struct dentry *)dentry, d_name.name)));
    return parent == dentry ? 0 : parent;
}

/* The kernel keeps no path for a module, but its loader still has the file open. */
__noinline int send_open_file(__u64 module, __u64 fd)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);

    if (fd >= MOST_FILES || fd >= BPF_CORE_READ(table, max_fds))
        return STEP_DONE;
    struct file *file = pointer_at(BPF_CORE_READ(table, fd), fd);
    if (!file || (BPF_CORE_READ(file, f_inode, i_mode) & 0170000) != 0100000)
        return STEP_NEXT;
    __u64 dentry = (__u64)BPF_CORE_READ(file, f_path.dentry);
    __u64 mount = (__u64)BPF_CORE_READ(file, f_path.mnt);
#pragma nounroll
    for (int i = 0; i < MOST_PATH_STEPS && dentry; i++) {
        __u64 next = next_dentry(dentry, mount, module);

        mount = next_mount(dentry, mount);
        dentry = next;
    }
    submit(reserve(WATCH_PATH_END, module, 0));
    return STEP_NEXT;
}
DEFINE_LOOP(send_open_files, send_open_file, 1)

__noinline int describe(__u64 key, int scanned)
{
    struct module *module = (void *)key;
    struct watched watched = {.loader = scanned ? 0 : (__u32)bpf_get_current_pid_tgid(),
                              .initializing = true};

    if (bpf_map_update_elem(&modules, &key, &watched, BPF_ANY))
        __sync_fetch_and_add(&lost.events, 1);
    struct watch_event *event = reserve_text(WATCH_MODULE, key, module->name);
    if (!event)
        return 0;
    event->scanned = scanned;
    read_ranges(module, event->values);
    submit(event);
    send_sections(key, 0);
    bool has_all_symbols = send_symbols(key, 0) == STEP_DONE;
    bool has_call_sites = wants_call_sites && send_call_sites(key, 0) == STEP_DONE;
    if (!scanned)
        send_open_files(key, 0);
    event = reserve(WATCH_COMPLETE, key, 0);
    if (event) {
        event->scanned = scanned;
        event->values[0] = BPF_CORE_READ(module, state);
        event->values[1] = !has_all_symbols;
        event->values[2] = has_call_sites;
    }
    submit_and_wake(event);
    return 0;
}

/* The watcher also runs it on each module that was loaded before it started. */
SEC("raw_tp/module_load")
int on_load(struct bpf_raw_tracepoint_args *context)
{
    describe(context->args[0] & ~WATCH_SCANNED, (int)(context->args[0] & WATCH_SCANNED));
    return 0;
}

/* Parameter setters run after this and before module_load. Not every kernel lets it be probed. */
SEC("kprobe/module_finalize")
int on_placed(void *context __attribute__((unused)))
{
    submit(reserve(WATCH_PLACED, 0, 0));
    return 0;
}

static __always_inline void send_request(__u64 key, struct watched *watched)
{
    struct mailbox mailbox;

    if (bpf_probe_read_kernel(&mailbox, sizeof mailbox, (void *)watched->mailbox) ||
        mailbox.cpu != bpf_get_smp_processor_id() + 1)
        return;
    /* A request in a hot path must crowd out neither module events nor the daemon. */
    __u64 now = bpf_ktime_get_ns();
    __u64 *last = mailbox.request == WATCH_SNAPSHOT ? &watched->snapped_at : &watched->marked_at;
    bool is_spaced = mailbox.request == WATCH_MARK || mailbox.request == WATCH_SNAPSHOT;

    if ((is_spaced && now - *last < WATCH_MARK_SPACING) || ring_is_fuller_than(1)) {
        __sync_fetch_and_add(&lost.requests, 1);
        return;
    }
    if (is_spaced)
        *last = now;
    struct watch_event *event = reserve(WATCH_REQUEST, key, sizeof mailbox.label);
    if (event) {
        event->values[0] = mailbox.request;
        __builtin_memcpy(event->text, mailbox.label, sizeof mailbox.label);
    }
    submit_and_wake(event);
}

/* In do_init_module(), the loader's put comes after init has returned, before its memory goes. */
SEC("raw_tp/module_put")
int on_put(struct bpf_raw_tracepoint_args *context)
{
    __u64 key = context->args[0];
    struct watched *watched = bpf_map_lookup_elem(&modules, &key);

    if (watched && watched->mailbox)
        send_request(key, watched);
    if (!watched || !watched->initializing ||
        (watched->loader && watched->loader != (__u32)bpf_get_current_pid_tgid()) ||
        BPF_CORE_READ((struct module *)key, state) != MODULE_STATE_LIVE)
        return 0;
    watched->initializing = false;
    /* The daemon is woken for the names of the threads that init has started. */
    submit_and_wake(reserve(WATCH_INIT_DONE, key, 0));
    return 0;
}

SEC("raw_tp/module_free")
int on_free(struct bpf_raw_tracepoint_args *context)
{
    __u64 key = context->args[0];

    bpf_map_delete_elem(&modules, &key);
    submit(reserve(WATCH_FREED, key, 0));
    return 0;
}
