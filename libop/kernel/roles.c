#include "kernel/roles.h"

#include <pthread.h>

#include "base/vec.h"

struct row {
    kp_roles roles;
    const char *const *names;
};

#define ROW(roles, ...)                                                                            \
    {                                                                                              \
        (roles), (const char *const[])                                                             \
        {                                                                                          \
            __VA_ARGS__, NULL                                                                      \
        }                                                                                          \
    }
#define PLUMBING(roles, ...) ROW(KP_ROLE_PLUMBING | (roles), __VA_ARGS__)

/*
 * The names are those of Linux 5.10 to 7.3, on x86-64 with and without PREEMPT_RT, arm64 and 32-bit
 * ARM. A final '*', which needs four characters before it, matches any ending. The first row that
 * matches gives all of a function's roles, so an exception stands before its rule.
 */
static const struct row table[] = {
    /* Tracepoints: include/linux/tracepoint.h. ftrace's own are never on a stack that kprof takes.
     */
    PLUMBING(0, "trace_event_*", "trace_raw_output_*", "bpf_prog_*"),
    PLUMBING(KP_ROLE_TRACER | KP_ROLE_PROBE, "__bpf_trace_*", "perf_trace_*", "bpf_trace_run*",
             "trace_call_bpf"),
    PLUMBING(KP_ROLE_TRACER, "__traceiter_*", "trace_*", "__do_trace_*", "bpf_get_stack*",
             "__bpf_get_stack"),
    ROW(KP_ROLE_PROBE, "__bpf_prog_enter*", "__bpf_prog_exit*", "__bpf_tramp_enter",
        "__bpf_tramp_exit", "kprobe_ftrace_handler", "kprobe_dispatcher", "kretprobe_dispatcher",
        "ftrace_graph_func", "prepare_ftrace_return", "ftrace_return_to_handler"),
    ROW(KP_ROLE_RETURN_HOOK, "return_to_handler", "arch_rethook_trampoline", "kretprobe_trampoline",
        "__kretprobe_trampoline"),

    /* Entries: arch/x86/include/asm/idtentry.h, and entry.S and entry-armv.S of the ARMs. */
    ROW(KP_ROLE_HARDIRQ | KP_ROLE_INTERRUPT | KP_ROLE_TRAP, "asm_common_interrupt",
        "asm_spurious_interrupt", "asm_sysvec_*", "el1h_64_irq", "el1h_64_fiq", "el0t_64_irq",
        "el0t_64_fiq", "el0t_32_irq", "el0t_32_fiq", "el1_irq", "el0_irq", "el0_irq_compat",
        "__irq_svc", "__irq_usr"),
    ROW(KP_ROLE_TRAP, "asm_exc_*", "el1h_64_sync", "el1_sync", "__dabt_svc", "__pabt_svc",
        "__und_svc"),
    /* FRED, since Linux 6.9, has one entry for all events: arch/x86/entry/entry_fred.c */
    ROW(KP_ROLE_TRAP, "asm_fred_entrypoint_kernel"),
    ROW(KP_ROLE_HARDIRQ | KP_ROLE_INTERRUPT, "fred_extint"),
    /* For stacks that are cut before they reach the entry. */
    ROW(KP_ROLE_HARDIRQ, "common_interrupt", "sysvec_*", "__sysvec_*", "fred_sysvec_*",
        "gic_handle_irq", "handle_irq_event", "hrtimer_interrupt"),

    /* handle_softirqs() lies outside __softirqentry_text, so that range is of no use. */
    ROW(KP_ROLE_SOFTIRQ | KP_ROLE_RESUMES, "__do_softirq", "handle_softirqs"),
    ROW(KP_ROLE_BACK_IN_TASK | KP_ROLE_RESUMES, "irqentry_exit_to_user_mode", "exit_to_user_mode*",
        "do_notify_resume", "do_work_pending"),
    ROW(KP_ROLE_RESUMES, "irqentry_exit*"),
    ROW(KP_ROLE_KTHREAD, "kthread", "kthreadd"),
    ROW(KP_ROLE_IDLE, "do_idle", "cpu_startup_entry"),
    ROW(KP_ROLE_EXEC, "bprm_execve", "load_elf_binary"),
    ROW(KP_ROLE_ENABLES_IRQS, "arch_local_irq_enable", "arch_local_irq_restore",
        "native_irq_enable", "native_restore_fl", "pv_native_irq_enable"),

    /* Locks: kernel/locking. A trylock neither spins nor sleeps. */
    PLUMBING(KP_ROLE_UNLOCK | KP_ROLE_ENABLES_IRQS, "_raw_spin_unlock_irq*",
             "_raw_read_unlock_irq*", "_raw_write_unlock_irq*", "__raw_spin_unlock_irq*",
             "__raw_read_unlock_irq*", "__raw_write_unlock_irq*"),
    PLUMBING(KP_ROLE_UNLOCK, "_raw_spin_unlock*", "_raw_read_unlock*", "_raw_write_unlock*",
             "__raw_spin_unlock*", "__raw_read_unlock*", "__raw_write_unlock*",
             "raw_spin_rq_unlock", "queued_spin_unlock", "queued_read_unlock",
             "__native_queued_spin_unlock", "__pv_queued_spin_unlock*",
             "__raw_callee_save___native_queued_spin_unlock",
             "__raw_callee_save___pv_queued_spin_unlock*", "osq_unlock", "mutex_unlock",
             "ww_mutex_unlock", "rt_mutex_unlock", "rt_mutex_slowunlock", "rt_mutex_postunlock",
             "rt_spin_unlock", "rt_read_unlock", "rt_write_unlock", "up", "__up", "up_read",
             "up_write", "percpu_up_*", "__percpu_up_read"),
    PLUMBING(KP_ROLE_UNLOCK | KP_ROLE_MUTEX, "__mutex_unlock_slowpath"),
    PLUMBING(KP_ROLE_RWSEM, "rwsem_wake"),
    PLUMBING(0, "_raw_spin_trylock*", "_raw_read_trylock", "_raw_write_trylock", "mutex_trylock*",
             "ww_mutex_trylock", "rt_mutex_trylock", "rt_spin_trylock*", "rt_read_trylock",
             "rt_write_trylock", "down_trylock", "down_read_trylock", "down_write_trylock"),
    PLUMBING(KP_ROLE_SPIN_LOCK, "_raw_spin_lock*", "_raw_read_lock*", "_raw_write_lock*",
             "__raw_spin_lock*", "__raw_read_lock*", "__raw_write_lock*", "raw_spin_rq_lock*",
             "_raw_spin_rq_lock*"),
    PLUMBING(KP_ROLE_LOCK_SLOW_PATH, "queued_spin_lock_slowpath", "queued_read_lock_slowpath",
             "queued_write_lock_slowpath", "native_queued_spin_lock_slowpath",
             "__pv_queued_spin_lock_slowpath", "osq_lock", "mutex_spin_on_owner",
             "rwsem_spin_on_owner", "rwsem_optimistic_spin"),
    /* Under PREEMPT_RT a spinlock_t and an rwlock_t are mutexes. */
    PLUMBING(KP_ROLE_MUTEX, "mutex_lock*", "__mutex_lock*", "ww_mutex_lock*", "__ww_mutex_lock*",
             "rt_mutex_lock*", "rt_mutex_slowlock*", "__rt_mutex_slowlock*", "rt_mutex_schedule",
             "rt_mutex_wait_proxy_lock", "rt_spin_lock*", "rt_read_lock", "rt_write_lock",
             "rtlock_slowlock*", "schedule_rtlock"),
    ROW(KP_ROLE_MUTEX, "rtnl_lock", "rtnl_lock_killable", "rtnl_lock_interruptible"),
    PLUMBING(KP_ROLE_RWSEM, "down_read*", "down_write*", "__down_read*", "__down_write*",
             "rwsem_down_*", "percpu_rwsem_wait", "percpu_down_*", "__percpu_down_read"),
    PLUMBING(KP_ROLE_OTHER_WAIT, "down", "down_*", "__down", "__down_*", "___down_common"),
    PLUMBING(0, "mutex_*", "__mutex_*", "__ww_mutex_*", "rt_mutex_*", "__rt_mutex_*", "rwsem_*",
             "rwbase_*", "__rwbase_*", "percpu_rwsem_*"),

    /* Sleeping: kernel/sched and kernel/time. */
    PLUMBING(KP_ROLE_IO, "io_schedule*", "wait_for_completion_io*"),
    PLUMBING(KP_ROLE_COMPLETION, "wait_for_completion*", "wait_for_common*", "__wait_for_common",
             "do_wait_for_common"),
    PLUMBING(KP_ROLE_WAIT_QUEUE, "wait_woken", "do_wait_intr*"),
    PLUMBING(KP_ROLE_SLEEP, "msleep*", "usleep_range*", "schedule_timeout_*", "do_nanosleep"),
    ROW(KP_ROLE_SLEEP, "hrtimer_nanosleep"),
    ROW(KP_ROLE_GETS_TAG, "blk_mq_get_tag"),
    ROW(KP_ROLE_OTHER_WAIT, "futex_wait*", "__futex_wait", "do_signal_stop"),
    PLUMBING(KP_ROLE_SCHEDULE, "schedule"),
    PLUMBING(KP_ROLE_SCHEDULE_TIMEOUT, "schedule_timeout", "schedule_hrtimeout*"),
    PLUMBING(KP_ROLE_BACK_IN_TASK | KP_ROLE_SWITCHES, "__schedule"),
    PLUMBING(KP_ROLE_BACK_IN_TASK | KP_ROLE_RESUMES, "preempt_schedule_irq"),
    PLUMBING(KP_ROLE_RESUMES, "finish_task_switch"),
    PLUMBING(0, "schedule_preempt_disabled", "schedule_idle", "schedule_tail", "schedule_user",
             "preempt_schedule*", "_cond_resched", "__cond_resched*", "context_switch",
             "__switch_to*", "bit_wait*", "__wait_on_bit*", "out_of_line_wait_on_bit*"),

    /* Waking. */
    ROW(KP_ROLE_TIMER_EXPIRY, "process_timeout", "hrtimer_wakeup"),
    ROW(KP_ROLE_RUNS_TIMER, "call_timer_fn"),
    ROW(KP_ROLE_RUNS_HRTIMER, "__hrtimer_run_queues"),
    ROW(KP_ROLE_TIMES_OUT, "blk_mq_timeout_work", "blk_mq_handle_expired", "blk_mq_check_expired",
        "blk_mq_rq_timed_out", "dev_watchdog"),
    PLUMBING(KP_ROLE_COMPLETION, "complete", "complete_all", "complete_on_current_cpu"),
    PLUMBING(0, "try_to_wake_up", "ttwu_*", "wake_up_*", "__wake_up*", "swake_up_*",
             "default_wake_function", "autoremove_wake_function", "woken_wake_function",
             "var_wake_function", "wake_bit_function", "receiver_wake_function", "pollwake",
             "__pollwake", "ep_poll_callback", "ep_autoremove_wake_function", "wq_barrier_func",
             "pwq_dec_nr_in_flight"),

    /* Allocators: mm/. Since Linux 6.10 most of them end in "_noprof". */
    PLUMBING(0, "kmalloc_reserve"), /* an skb's data, which counts with the skb */
    ROW(0, "vmalloc_to_*"),
    PLUMBING(KP_ROLE_SLAB, "kmalloc*", "__kmalloc*", "___kmalloc*", "kmem_cache_alloc*",
             "__kmem_cache_alloc*", "kmem_cache_zalloc*", "krealloc*", "__do_krealloc*", "kmemdup*",
             "kstrdup*", "kstrndup", "kasprintf", "kvasprintf*", "memdup_user*", "bitmap_alloc*",
             "bitmap_zalloc*", "devm_kmalloc", "devm_kmemdup*", "devm_kstrdup*", "devm_kasprintf",
             "devm_kvasprintf", "devm_krealloc"),
    PLUMBING(KP_ROLE_SLAB | KP_ROLE_VMALLOC, "kvmalloc*", "__kvmalloc*", "kvrealloc*", "kvmemdup",
             "vmemdup_user"),
    PLUMBING(KP_ROLE_VMALLOC, "vmalloc*", "__vmalloc*", "vzalloc*", "vcalloc*", "__vcalloc*",
             "vmap_pages_range*", "__vmap_pages_range*"),
    PLUMBING(0, "alloc_pages*", "__alloc_pages*", "alloc_frozen_pages*", "__alloc_frozen_pages*",
             "folio_alloc*", "__folio_alloc*", "get_free_pages*", "__get_free_pages",
             "get_zeroed_page*", "devm_get_free_pages", "dma_alloc_attrs", "dmam_alloc_attrs",
             "dma_direct_alloc", "__dma_direct_alloc_pages"),
    PLUMBING(0, "__alloc_skb", "__netdev_alloc_skb", "__napi_alloc_skb", "napi_alloc_skb",
             "build_skb", "napi_build_skb", "slab_build_skb", "skb_clone", "skb_copy",
             "skb_copy_expand"),

    /* lib/delay.c of each architecture. */
    ROW(KP_ROLE_DELAY, "udelay", "ndelay", "__udelay", "__ndelay", "__const_udelay", "__delay",
        "delay_tsc", "delay_loop", "delay_halt*", "__loop_delay", "__loop_udelay",
        "__loop_const_udelay", "__timer_delay", "__timer_udelay", "__timer_const_udelay"),
    /* include/asm-generic/io.h, lib/iomap.c and drivers/pci/access.c. Most are inlined. */
    ROW(KP_ROLE_MMIO | KP_ROLE_MMIO_READ, "readb", "readw", "readl", "readq", "__readb", "__readw",
        "__readl", "__readq", "readb_relaxed", "readw_relaxed", "readl_relaxed", "readq_relaxed",
        "__raw_readb", "__raw_readw", "__raw_readl", "__raw_readq", "inb", "inw", "inl", "__inb",
        "__inw", "__inl", "_inb", "_inw", "_inl", "ioread*", "__ioread*", "pci_read_config_*",
        "pci_bus_read_config_*"),
    ROW(KP_ROLE_MMIO, "writeb", "writew", "writel", "writeq", "__writeb", "__writew", "__writel",
        "__writeq", "writeb_relaxed", "writew_relaxed", "writel_relaxed", "writeq_relaxed",
        "__raw_writeb", "__raw_writew", "__raw_writel", "__raw_writeq", "outb", "outw", "outl",
        "__outb", "__outw", "__outl", "_outb", "_outw", "_outl", "iowrite*", "__iowrite*",
        "memcpy_fromio", "memcpy_toio", "memset_io", "_memcpy_fromio", "_memcpy_toio", "_memset_io",
        "__memcpy_fromio", "__memcpy_toio", "__memset_io", "pci_write_config_*",
        "pci_bus_write_config_*"),
    ROW(KP_ROLE_CLOCK, "ktime_get*", "sched_clock", "local_clock", "read_tsc"),
    ROW(KP_ROLE_RELAXES, "cpu_relax", "rep_nop", "native_pause"),

    /* Who calls a driver, and what takes its results. */
    ROW(KP_ROLE_SET_UP, "do_init_module", "__do_sys_delete_module", "__se_sys_delete_module",
        "__x64_sys_delete_module", "__arm64_sys_delete_module", "really_probe",
        "async_run_entry_fn", "local_pci_probe", "device_release_driver_internal",
        "device_shutdown", "dpm_run_callback", "__dev_open", "__dev_close_many", "vfs_get_tree",
        "deactivate_locked_super"),
    ROW(KP_ROLE_TRANSFERS, "__i2c_transfer", "__i2c_smbus_xfer", "__spi_pump_transfer_message",
        "__spi_pump_messages"),
    ROW(KP_ROLE_BANGS_BITS, "bit_xfer", "bit_xfer_atomic", "bitbang_txrx_*"),
    ROW(KP_ROLE_RESETS, "scsi_error_handler", "scsi_rcu_eh_wakeup"),
    ROW(KP_ROLE_RUNS_WORK, "process_one_work", "process_scheduled_works"),
    ROW(KP_ROLE_HANDS_OVER | KP_ROLE_RECEIVES, "napi_gro_receive", "napi_gro_frags",
        "gro_receive_skb", "dev_gro_receive", "napi_complete_done", "netif_receive_skb*",
        "__netif_receive_skb*", "netif_rx*"),
    ROW(KP_ROLE_HANDS_OVER, "blk_mq_end_request*", "__blk_mq_end_request",
        "blk_mq_complete_request*", "blk_update_request", "bio_endio", "scsi_done*",
        "usb_hcd_giveback_urb"),
    ROW(KP_ROLE_DATA_PATH, "dev_hard_start_xmit", "__napi_poll", "net_rx_action",
        "__handle_irq_event_percpu", "irq_thread_fn", "irq_forced_thread_fn"),
    ROW(KP_ROLE_DATA_PATH | KP_ROLE_RUNS_TASKLET, "tasklet_action*"),
    ROW(KP_ROLE_DATA_PATH | KP_ROLE_BLOCK_LAYER, "blk_mq_dispatch_*", "__blk_mq_issue_directly",
        "__blk_mq_try_issue_directly", "blk_mq_flush_plug_list", "__blk_mq_flush_plug_list",
        "__blk_mq_flush_list"),
    ROW(KP_ROLE_DATA_PATH | KP_ROLE_BLOCK_LAYER | KP_ROLE_ENDS_REQUESTS, "blk_complete_reqs"),
    ROW(KP_ROLE_ENDS_REQUESTS, "blk_done_softirq"),

    /* Callees that matter however deep they lie. */
    ROW(KP_ROLE_PRINTS, "printk", "_printk", "vprintk*", "dev_printk_emit", "dev_vprintk_emit",
        "print_hex_dump", "__warn", "dump_stack*"),
    ROW(KP_ROLE_BOUNCES, "swiotlb_map", "swiotlb_bounce", "swiotlb_tbl_*", "__swiotlb_tbl_*",
        "swiotlb_sync_single*", "__swiotlb_sync_single*"),
    ROW(KP_ROLE_AWAITS_RCU, "synchronize_rcu*", "synchronize_srcu*", "__synchronize_srcu",
        "rcu_barrier", "srcu_barrier"),
    ROW(KP_ROLE_FLUSHES | KP_ROLE_FLUSHES_WORK, "flush_work", "__flush_work", "flush_delayed_work",
        "cancel_work_sync", "cancel_delayed_work_sync"),
    ROW(KP_ROLE_FLUSHES | KP_ROLE_FLUSHES_QUEUE, "flush_workqueue", "__flush_workqueue",
        "drain_workqueue"),
    ROW(KP_ROLE_FLUSHES, "kthread_flush_work*", "synchronize_irq", "__synchronize_irq"),
    ROW(KP_ROLE_REMAPS, "vfree", "vmap", "vunmap", "ioremap*", "__ioremap_caller", "iounmap",
        "set_memory_*", "change_page_attr_set_clr"),
    ROW(KP_ROLE_IOMMU, "iommu_dma_*", "__iommu_dma_*"),
    ROW(KP_ROLE_RECLAIMS, "try_to_free_pages", "try_to_compact_pages"),
};

struct pattern {
    const char *name;
    kp_roles roles;
};

/*
 * The daemon asks about each of the kernel's functions as it starts, so the patterns are sorted
 * into buckets by their first four characters, each in the table's order.
 */
static KP_VEC(struct pattern) buckets[1 << 10];

static size_t hash_initials(const char *name)
{
    size_t hash = 0;

    for (size_t i = 0; i < 4 && name[i] && name[i] != '.'; i++)
        hash = hash * 31 + (unsigned char)name[i];
    return hash % KP_COUNT(buckets);
}

static void fill_buckets(void)
{
    for (size_t i = 0; i < KP_COUNT(table); i++)
        for (const char *const *name = table[i].names; *name; name++)
            kp_vec_push(&buckets[hash_initials(*name)],
                        (struct pattern){.name = *name, .roles = table[i].roles});
}

bool kp_function_matches(const char *pattern, const char *name)
{
    while (*pattern && *pattern == *name) {
        pattern++;
        name++;
    }
    if (*pattern)
        return *pattern == '*';
    return !*name || *name == '.';
}

kp_roles kp_roles_of(const char *function)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, fill_buckets);
    size_t bucket = hash_initials(function);

    KP_EACH(pattern, &buckets[bucket])
        if (kp_function_matches(pattern->name, function))
            return pattern->roles;
    return 0;
}
