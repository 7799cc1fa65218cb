/* What load_watcher.bpf.c writes to its ring for each module that loads. */
#ifndef KP_TRACE_TARGET_LOAD_RECORD_H
#define KP_TRACE_TARGET_LOAD_RECORD_H

#include <linux/types.h>

#define KP_LOAD_CHUNK_SIZE 0xffff /* also a mask */
#define KP_LOAD_MOST_CHUNKS 96    /* of one part */

enum kp_load_part {
    KP_LOAD_SYMBOLS,      /* the ELF symbol table, with the addresses filled in */
    KP_LOAD_STRINGS,      /* its names */
    KP_LOAD_CORE_SYMBOLS, /* those of the symbols that outlast init */
    KP_LOAD_CALL_SITES,   /* ftrace's, as an array of addresses */
    KP_LOAD_PARTS,
    KP_LOAD_END = KP_LOAD_PARTS /* ends a load of which no chunk is missing */
};

/*
 * Loads on different CPUs interleave, and are told apart by `module`. A part's chunks come in
 * order. It lies in the ring, and lasts for one visit of the watcher's thread.
 */
struct kp_load_chunk {
    __u64 module; /* the address of the struct module */
    __u32 part, offset, size;
    char name[68];
    char bytes[KP_LOAD_CHUNK_SIZE];
};

#endif
