/* An ELF file, possibly compressed on disk: its identity, and which parts of a binary it holds. */
#ifndef KP_IMAGE_ELF_FILE_H
#define KP_IMAGE_ELF_FILE_H

#include <gelf.h>

#include "base/error.h"
#include "image/image.h"

/* A build's parts may lie in different files. */
enum kp_part {
    KP_PART_CODE,
    KP_PART_SYMBOLS,
    KP_PART_DWARF,
    KP_PARTS
};

struct kp_elf {
    char *path;
    int fd; /* of the unpacked contents */
    Elf *elf;
    GElf_Ehdr header;
    struct kp_build_id id; /* made up from the code if the file has none */
    bool has[KP_PARTS];
};

KP_RESULT kp_elf_open(const char *path, struct kp_elf **result);
/* Takes `fd` over, also when it fails. `path` is for messages. */
KP_RESULT kp_elf_adopt(int fd, const char *path, struct kp_elf **result);
void kp_elf_destroy(struct kp_elf *file);
KP_DEFINE_AUTO(kp_elf)

/* The file at `path` if it is this build, or NULL. */
struct kp_elf *kp_elf_open_build(const char *path, const struct kp_build_id *id);
Elf_Scn *kp_elf_section(const struct kp_elf *file, const char *name, GElf_Shdr *header);
/* The name in .gnu_debuglink, or NULL. */
const char *kp_elf_debug_link(const struct kp_elf *file);
/* Where a position in the file is linked to run. */
bool kp_elf_offset_to_address(const struct kp_elf *file, uint64_t offset, uint64_t *address);

#endif
