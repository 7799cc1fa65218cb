#include "base/memory.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

void *kp_allocated(void *memory)
{
    if (memory)
        return memory;
    fprintf(stderr, "%s: out of memory; free some, or select less of the profile\n",
            program_invocation_short_name);
    _exit(1);
}

void *kp_alloc(size_t count, size_t size)
{
    return kp_allocated(calloc(KP_MAX(count, 1U), size));
}

#define HUGE_PAGE ((size_t)2 << 20)

/*
 * Without huge pages, the replay of 256 CPUs (tests/bench/run) takes 16% more CPU time. The advice
 * covers whole pages: if malloc's mapping were split, realloc() would have to copy it.
 */
static void ask_for_huge_pages(void *memory)
{
    size_t before = (uintptr_t)memory % (size_t)getpagesize();

    madvise((char *)memory - before, before + malloc_usable_size(memory), MADV_HUGEPAGE);
}

void *kp_alloc_table(size_t count, size_t size)
{
    const size_t line = 64;
    size_t bytes = count * size;
    void *table = kp_allocated(aligned_alloc(bytes < HUGE_PAGE ? line : HUGE_PAGE, bytes));

    if (bytes >= HUGE_PAGE)
        ask_for_huge_pages(table);
    return table;
}

void *kp_resize(void *memory, size_t count, size_t size)
{
    void *resized = kp_allocated(reallocarray(memory, KP_MAX(count, 1U), size));

    /* In a smaller array, too much of the last huge page would be wasted. */
    if (count * size >= 3 * HUGE_PAGE)
        ask_for_huge_pages(resized);
    return resized;
}

void kp_give_back_large_arrays(int bytes)
{
    mallopt(M_MMAP_THRESHOLD, bytes);
}

char *kp_strdup(const char *text)
{
    return kp_allocated(strdup(text));
}

char *kp_strndup(const char *text, size_t length)
{
    return kp_allocated(strndup(text, length));
}

char *kp_vformat(const char *format, va_list arguments)
{
    char *text;

    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    return kp_allocated(text);
}

char *kp_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = kp_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void kp_replace_string(char **slot, char *text)
{
    free(*slot);
    *slot = text;
}

void kp_cleanup_free(void *pointer_to_pointer)
{
    void *pointer;

    memcpy(&pointer, pointer_to_pointer, sizeof pointer);
    free(pointer);
}

void kp_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
