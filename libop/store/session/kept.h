/*
 * images/ID/ in the session directory: what is kept of each build, so that names outlive its file.
 * Function names are in a snapshot, which all who read the session may read. Lines and assembly
 * need the copy of the file. That is compressed, and closed to those who could not read the
 * original.
 */
#ifndef KP_STORE_SESSION_KEPT_H
#define KP_STORE_SESSION_KEPT_H

#include "base/readers.h"
#include "image/elf_file.h"
#include "image/symtab.h"
#include "store/format/checksum.h"

/* The directory of all that is kept of a build, which the caller frees. */
char *kp_kept_folder(const struct kp_image *image);
/*
 * The name of the kept file that holds `part`, which the caller frees. A file stands under the
 * first part that it was kept for, and may hold later ones too.
 */
char *kp_kept_name(const struct kp_image *image, enum kp_part part);
/* Adds the names under which the build's files may have been kept. */
void kp_kept_list_names(int dir, const struct kp_image *image, struct kp_strings *names);
/* Whether a file in a build's folder may be a copy, also one that was set aside or half written. */
bool kp_kept_may_be_copy(const char *last);
/* Whether it is that of a program's code. */
bool kp_kept_is_program(const char *last);
/* Whether kp_kept_name() or kp_snapshot_name() can end in this. */
bool kp_is_kept_name(const char *last);
/*
 * The file under kp_kept_name(image, slot). `path` is that of `dir`, for messages. The code is
 * ENOENT if none was kept, and KP_DAMAGED if it is not as it was.
 */
KP_RESULT kp_kept_load(int dir, const char *path, const struct kp_image *image, enum kp_part slot,
                       struct kp_elf **result);
/* Keeps a copy of `file`, unless a kept one has all the parts that it has. */
KP_RESULT kp_kept_add_for(int dir, const struct kp_image *image, const struct kp_elf *file,
                          struct kp_readers readers);
/* The same, for the readers of the file at its path. */
KP_RESULT kp_kept_add(int dir, const struct kp_image *image, const struct kp_elf *file);
/* Moves a file under images/ID/, with its checksum, to images/ID/damaged/. */
KP_RESULT kp_kept_set_aside(int dir, const char *name);

/* A snapshot is a table of functions: as the kernel gave it, or read from a program. Free the name.
 */
char *kp_snapshot_name(const struct kp_image *image);
bool kp_snapshot_exists(int dir, const struct kp_image *image);
KP_RESULT kp_snapshot_save(int dir, const struct kp_image *image, const struct kp_symtab *table);
/*
 * Fills an empty table and finishes it. After an error it is still empty. The code is ENOENT if
 * there is no snapshot.
 */
KP_RESULT kp_snapshot_load(int dir, const struct kp_image *image, struct kp_symtab *table);
void kp_snapshot_encode(const struct kp_symtab *table, struct kp_buf *body);
/* It cuts names to this length. */
#define KP_LONGEST_KEPT_NAME 4096
bool kp_snapshot_decode(const struct kp_buf *body, struct kp_symtab *table);

#endif
