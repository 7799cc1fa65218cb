#undef _FORTIFY_SOURCE /* with which string.h defines some of these */
#include "recorder/tiny_libc.h"

#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(*reserved-identifier,cert-dcl*,readability-inconsistent-declaration-parameter-name)
 */

/* The registers are those of syscall(2). */
long tiny_syscall(long number, long first, long second, long third, long fourth, long fifth)
{
#define CALL(instruction, number_in, result_in, a, b, c, d, e, ...)                                \
    register long n __asm__(number_in) = number, r1 __asm__(a) = first, r2 __asm__(b) = second,    \
                    r3 __asm__(c) = third, r4 __asm__(d) = fourth, r5 __asm__(e) = fifth;          \
    register long result __asm__(result_in);                                                       \
    __asm__ volatile(instruction                                                                   \
                     : "=r"(result)                                                                \
                     : "r"(n), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5)                         \
                     : __VA_ARGS__)
#if defined(__x86_64__)
    CALL("syscall", "rax", "rax", "rdi", "rsi", "rdx", "r10", "r8", "rcx", "r11", "memory");
#elif defined(__aarch64__)
    CALL("svc 0", "x8", "x0", "x0", "x1", "x2", "x3", "x4", "memory");
#elif defined(__arm__) /* r7 is Thumb's frame pointer, which the compiler may not lend */
    CALL("push {r7}; mov r7, r5; svc 0; pop {r7}", "r5", "r0", "r0", "r1", "r2", "r3", "r4",
         "memory");
#else
    CALL("ecall", "a7", "a0", "a0", "a1", "a2", "a3", "a4", "memory");
#endif
    return result;
}

void abort(void)
{
    for (;;)
        tiny_syscall(SYS_exit_group, 1, 0, 0, 0, 0);
}

/* liblzma is built with a stack protector, whose canary x86-64 keeps behind %fs. */
long __stack_chk_guard;
void __stack_chk_fail(void);

void __stack_chk_fail(void)
{
    abort();
}

int __libc_start_main(int (*start)(int, char **), int argc, char **argv);

/* crt1.o calls it. */
int __libc_start_main(int (*start)(int, char **), int argc, char **argv)
{
#ifdef __x86_64__
    static long thread[8];

    tiny_syscall(SYS_arch_prctl, 0x1002 /* ARCH_SET_FS */, (long)thread, 0, 0, 0);
#endif
    return (int)tiny_syscall(SYS_exit_group, start(argc, argv), 0, 0, 0, 0);
}

/* Room for the decoder and the dictionary that local.mk asks for. Nothing is used twice. */
void *malloc(size_t size)
{
    static _Alignas(64) char heap[3 << 20];
    static size_t used;

    size = (size + 63) / 64 * 64;
    if (size > sizeof heap - used)
        return NULL;
    used += size;
    return heap + used - size;
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void free(void *memory __attribute__((unused)))
{
}

/* Without `volatile`, the compiler would make each of these a call of itself. */
void *memmove(void *to, const void *from, size_t size)
{
    volatile char *bytes = to;

    for (size_t i = 0; i < size; i++) {
        size_t at = to < from ? i : size - 1 - i;

        bytes[at] = ((const char *)from)[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t size) __attribute__((alias("memmove")));

void *memset(void *to, int byte, size_t size)
{
    for (volatile char *at = to; size--;)
        *at++ = (char)byte;
    return to;
}
/* NOLINTEND(*reserved-identifier,cert-dcl*,readability-inconsistent-declaration-parameter-name) */
