#include "landmarks.h"

/*
 * A final '*' matches any ending. Otherwise only a compiler's suffix, such as ".cold", may follow.
 */
static const struct {
    const char *name;
    unsigned meaning;
} known[] = {
    {"asm_common_interrupt", LANDMARK_HARDIRQ | LANDMARK_ENTRY},
    {"asm_spurious_interrupt", LANDMARK_HARDIRQ | LANDMARK_ENTRY},
    {"asm_sysvec_*", LANDMARK_HARDIRQ | LANDMARK_ENTRY},
    {"asm_exc_*", LANDMARK_ENTRY},
    {"el1h_64_irq", LANDMARK_HARDIRQ | LANDMARK_ENTRY},
    {"el1h_64_sync", LANDMARK_ENTRY},
    {"el0t_64_irq", LANDMARK_HARDIRQ},
    {"common_interrupt", LANDMARK_HARDIRQ},
    {"sysvec_*", LANDMARK_HARDIRQ},
    {"__sysvec_*", LANDMARK_HARDIRQ},
    {"gic_handle_irq", LANDMARK_HARDIRQ},
    {"handle_irq_event", LANDMARK_HARDIRQ},
    {"hrtimer_interrupt", LANDMARK_HARDIRQ},
    {"__do_softirq", LANDMARK_SOFTIRQ},
    {"handle_softirqs", LANDMARK_SOFTIRQ},
    {"irqentry_exit_to_user_mode", LANDMARK_TASK},
    {"exit_to_user_mode_*", LANDMARK_TASK},
    {"preempt_schedule_irq", LANDMARK_TASK},
    {"do_notify_resume", LANDMARK_TASK},
    {"__schedule", LANDMARK_TASK},
    {"kthread", LANDMARK_KTHREAD},
    {"kthreadd", LANDMARK_KTHREAD},
    {"do_idle", LANDMARK_IDLE},
    {"cpu_startup_entry", LANDMARK_IDLE},
    {"bprm_execve", LANDMARK_EXEC},
    {"load_elf_binary", LANDMARK_EXEC},
};

static unsigned meaning_of(const char *name)
{
    for (size_t i = 0; i < KP_COUNT(known); i++) {
        const char *pattern = known[i].name, *at = name;
        while (*pattern && *pattern == *at)
            pattern++, at++;
        if (*pattern == '*' || (!*pattern && (!*at || *at == '.')))
            return known[i].meaning;
    }
    return 0;
}

static uint8_t initials_of(const char *name)
{
    return (uint8_t)(name[0] && name[1] ? (name[0] * 31 + name[1]) * 31 + name[2] : 0);
}

void landmarks_find(struct landmarks *landmarks, const struct kp_symtab *kernel)
{
    bool likely[UINT8_MAX + 1] = {false};

    for (size_t i = 0; i < KP_COUNT(known); i++)
        likely[initials_of(known[i].name)] = true;
    KP_EACH(symbol, &kernel->symbols) {
        if (!likely[initials_of(kp_symtab_string(kernel, symbol->name))])
            continue;
        struct landmark landmark = {symbol->offset, symbol->offset + symbol->size,
                                    meaning_of(kp_symtab_string(kernel, symbol->name))};
        if (!landmark.meaning)
            continue;
        kp_vec_push(&landmarks->list, landmark);
        for (uint64_t bit = landmark.start >> 10; bit <= landmark.end >> 10; bit++)
            landmarks->filter[(bit >> 3) % sizeof landmarks->filter] |= (uint8_t)(1U << (bit & 7));
    }
}
