/*
 * Copies a module's symbol table out of the kernel as it loads. A module whose init fails is gone,
 * names and all, before a program could read /proc/kallsyms.
 */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "load_record.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define ELF_SYMBOL_SIZE 24 /* this runs on 64-bit kernels only */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mod_kallsyms {
    void *symtab;
    unsigned int num_symtab;
    char *strtab;
};
struct module {
    char name[56];
    struct mod_kallsyms *kallsyms;
    struct mod_kallsyms core_kallsyms;
    unsigned int num_ftrace_callsites;
    unsigned long *ftrace_callsites;
};
#pragma clang attribute pop

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 16 << 20);
} chunks SEC(".maps");

static __always_inline int send_chunk(struct module *module, __u32 part, const char *bytes,
                                      __u64 offset, __u64 size)
{
    struct kp_load_chunk *chunk = bpf_ringbuf_reserve(&chunks, sizeof *chunk, 0);

    if (!chunk)
        return 0;
    if (size > KP_LOAD_CHUNK_SIZE)
        size = KP_LOAD_CHUNK_SIZE;
    barrier_var(size); /* or clang drops the mask, the one bound that the verifier follows */
    size &= KP_LOAD_CHUNK_SIZE;
    chunk->module = (__u64)module;
    chunk->part = part;
    chunk->offset = (__u32)offset;
    chunk->size = (__u32)size;
    bpf_core_read_str(chunk->name, sizeof chunk->name, &module->name);
    long failed = bpf_probe_read_kernel(chunk->bytes, (__u32)size, bytes + offset);

    bpf_ringbuf_submit(chunk, BPF_RB_NO_WAKEUP);
    return !failed;
}

static __always_inline int send_part(struct module *module, __u32 part, const void *bytes,
                                     __u64 size)
{
    for (__u64 offset = 0; offset < KP_LOAD_MOST_CHUNKS * KP_LOAD_CHUNK_SIZE;
         offset += KP_LOAD_CHUNK_SIZE) {
        if (offset >= size)
            return 1;
        if (!send_chunk(module, part, bytes, offset, size - offset))
            return 0;
    }
    return 0;
}

SEC("raw_tp/module_load")
int on_module_load(struct bpf_raw_tracepoint_args *context)
{
    struct module *module = (struct module *)context->args[0];
    struct mod_kallsyms *all = BPF_CORE_READ(module, kallsyms);
    const char *strings = BPF_CORE_READ(all, strtab);

    /* layout_symtab() in kernel/module/kallsyms.c puts `all` right behind the strings. */
    if (send_part(module, KP_LOAD_SYMBOLS, BPF_CORE_READ(all, symtab),
                  (__u64)BPF_CORE_READ(all, num_symtab) * ELF_SYMBOL_SIZE) &&
        send_part(module, KP_LOAD_STRINGS, strings, (__u64)all - (__u64)strings) &&
        send_part(module, KP_LOAD_CORE_SYMBOLS, BPF_CORE_READ(module, core_kallsyms.symtab),
                  (__u64)BPF_CORE_READ(module, core_kallsyms.num_symtab) * ELF_SYMBOL_SIZE) &&
        send_part(module, KP_LOAD_CALL_SITES, BPF_CORE_READ(module, ftrace_callsites),
                  (__u64)BPF_CORE_READ(module, num_ftrace_callsites) * sizeof(__u64)))
        send_chunk(module, KP_LOAD_END, strings, 0, 0);
    return 0;
}
