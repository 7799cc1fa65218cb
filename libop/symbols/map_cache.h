/*
 * Keeps the source map of each vmlinux, so that only the first command reads its DWARF. A map is
 * the file BUILD-ID.sources in $XDG_CACHE_HOME/kprof or ~/.cache/kprof. It has a checksum and the
 * whole build id inside, and one that fails either is not used. Any may be deleted at any moment.
 *
 * The 16 that were used last stay. No file is replaced or removed unless it has the name and the
 * header of such a map. Nothing that goes wrong here is worth a message.
 */
#ifndef KP_SYMBOLS_MAP_CACHE_H
#define KP_SYMBOLS_MAP_CACHE_H

#include "image/build_id.h"
#include "image/symtab.h"

/* Fills an empty map, which stays empty if this returns false. */
bool kp_map_cache_load(const struct kp_build_id *id, struct kp_symtab *map);
void kp_map_cache_save(const struct kp_build_id *id, const struct kp_symtab *map);

#endif
