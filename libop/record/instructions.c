#include "record/instructions.h"

#include "base/memory.h"

#if defined(__x86_64__)

/*
 * sti takes effect one instruction later. Its byte is common as an operand, and x86 cannot be
 * decoded backwards, so it counts only in the forms that the kernel's macros leave.
 */
bool kp_code_enables_irqs(const uint8_t before[KP_CODE_BEFORE])
{
    /*
     * A paravirt call that was patched to sti and padding: arch/x86/kernel/alternative.c. Older
     * kernels pad with K8_NOP3 on some AMD CPUs.
     */
    static const char *const patched[] = {"\xfb\x90", "\xfb\x66\x90", "\xfb\x66\x66\x90",
                                          "\xfb\x0f\x1f\x44\x00\x00",
                                          "\xfb\x66\x0f\x1f\x44\x00\x00"};
    static const size_t sizes[] = {2, 3, 4, 6, 7};
    const uint8_t *end = before + KP_CODE_BEFORE, mov = 0x89;

    for (size_t i = 0; i < KP_COUNT(patched); i++)
        if (memcmp(end - sizes[i], patched[i], sizes[i]) == 0 && *(end - sizes[i] - 1) != mov)
            return true;
    /* local_irq_restore() without paravirt: "je +1; sti" since Linux 5.12, "push REG; popf" before.
     */
    return memmem(end - 11, 10, "\x74\x01\xfb", 3) || (end[-1] == 0x9d && (end[-2] & 0xf8) == 0x50);
}

uint64_t kp_code_call_target(const uint8_t before[KP_CODE_BEFORE], uint64_t address)
{
    int32_t distance;

    memcpy(&distance, before + KP_CODE_BEFORE - sizeof distance, sizeof distance);
    if (before[KP_CODE_BEFORE - 5] != 0xe8)
        return 0;
    return address + (uint64_t)(int64_t)distance;
}

#elif defined(__aarch64__) || defined(__arm__)

static uint32_t instruction(const uint8_t before[KP_CODE_BEFORE], size_t back)
{
    uint32_t word;

    memcpy(&word, before + KP_CODE_BEFORE - back * sizeof word, sizeof word);
    return word;
}

#ifdef __aarch64__

/* "msr daifclr, #N" or "msr daif, REG". The CPU may run a few instructions more before it reacts.
 */
bool kp_code_enables_irqs(const uint8_t before[KP_CODE_BEFORE])
{
    for (size_t back = 1; back <= KP_CODE_BEFORE / sizeof(uint32_t); back++)
        if ((instruction(before, back) & 0xfffff2ff) == 0xd50342ff ||
            (instruction(before, back) & ~31U) == 0xd51b4220)
            return true;
    return false;
}

/* "bl", whose distance is 26 bits of instructions. */
uint64_t kp_code_call_target(const uint8_t before[KP_CODE_BEFORE], uint64_t address)
{
    uint32_t word = instruction(before, 1);

    if (word >> 26 != 0x25)
        return 0;
    return address - 4 + (uint64_t)((int64_t)(int32_t)(word << 6) / 16);
}

/* "adrp x16, PAGE; add x16, x16, #OFFSET; br x16": get_plt_entry() */
uint64_t kp_code_veneer_target(const uint8_t before[KP_CODE_BEFORE], uint64_t address)
{
    uint32_t adrp = instruction(before, 3), add = instruction(before, 2);
    uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

    if ((adrp & 0x9f00001f) != 0x90000010 || (add & 0xffc003ff) != 0x91000210 ||
        instruction(before, 1) != 0xd61f0200)
        return 0;
    return (address & ~UINT64_C(0xfff)) + (uint64_t)((int64_t)(int32_t)(pages << 11) * 2) +
           (add >> 10 & 0xfff);
}

#else

/*
 * "cpsie i" or "msr cpsr_c, REG". A Thumb-2 kernel has them in halves of a word, and may stop
 * between those; its "cpsie i" counts only right at the end, as two bytes could be anything.
 */
bool kp_code_enables_irqs(const uint8_t before[KP_CODE_BEFORE])
{
    for (size_t back = 1; back <= KP_CODE_BEFORE / sizeof(uint32_t); back++)
        if ((instruction(before, back) & 0xfffffebf) == 0xf1080080 ||
            (instruction(before, back) & ~15U) == 0xe121f000)
            return true;
    return instruction(before, 1) >> 16 == 0xb662 || (instruction(before, 1) & ~15U) == 0x8100f380;
}

/* "bl", with 24 bits of instructions from two further on. No call of Thumb-2's ends like it. */
uint64_t kp_code_call_target(const uint8_t before[KP_CODE_BEFORE], uint64_t address)
{
    uint32_t word = instruction(before, 1);

    if (word >> 24 != 0xeb)
        return 0;
    return (uint32_t)address + 4 + (uint32_t)((int32_t)(word << 8) / 64);
}

#endif

#else

bool kp_code_enables_irqs(const uint8_t before[KP_CODE_BEFORE] __attribute__((unused)))
{
    return false;
}

uint64_t kp_code_call_target(const uint8_t before[KP_CODE_BEFORE] __attribute__((unused)),
                             uint64_t address __attribute__((unused)))
{
    return 0;
}

#endif

#ifndef __aarch64__
uint64_t kp_code_veneer_target(const uint8_t before[KP_CODE_BEFORE] __attribute__((unused)),
                               uint64_t address __attribute__((unused)))
{
    return 0;
}
#endif
