/*
 * Keeps what was slow to read from an ELF file, so that only the first command reads it. An entry
 * is the file ID-SIZE.ENDING in $XDG_CACHE_HOME/kprof or ~/.cache/kprof.
 *
 * The cache stands in for the reading of a file and never for the file: a caller must have found
 * that first, so a report is the same with and without it. An entry has a checksum, and the file's
 * size and whole build id with the hash of its symbols. One that fails any of those is not used.
 *
 * Those that were used last stay, up to 64 MiB, and any may be deleted at any moment. No file is
 * replaced or removed unless it has the name of an entry, and has an entry's header or is empty.
 * Nothing that goes wrong here is worth a message.
 */
#ifndef KP_SYMBOLS_CACHE_H
#define KP_SYMBOLS_CACHE_H

#include "image/elf_file.h"
#include "image/symtab.h"

enum kp_cached {
    KP_CACHED_FUNCTIONS,
    KP_CACHED_STUBS,
    KP_CACHED_SOURCES,
    KP_CACHED_LINES,
    KP_CACHED_KINDS
};

/* A plain value. */
struct kp_cache_key {
    struct kp_build_id id;
    uint64_t size;
    enum kp_cached what;
    uint64_t helped_by; /* how many symbols from elsewhere it was read with */
};

struct kp_cache_key kp_cache_key(const struct kp_elf *file, enum kp_cached what);

/* Both loads fill something empty, which stays empty if they return false. */
bool kp_cache_load(const struct kp_cache_key *key, struct kp_buf *body);
void kp_cache_save(const struct kp_cache_key *key, const struct kp_buf *body);
/* For a finished table. */
bool kp_cache_load_table(const struct kp_cache_key *key, struct kp_symtab *table);
void kp_cache_save_table(const struct kp_cache_key *key, const struct kp_symtab *table);

#endif
