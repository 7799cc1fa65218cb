/*
 * An ELF file, possibly compressed on disk: its identity, and which parts of a binary it holds.
 *
 * The daemon opens whatever users run, as root. So nothing in a file is trusted, and it is read and
 * never mapped. Names and sections that these functions return last as long as the file.
 */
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

/*
 * Owns its path and its descriptor. libelf reads on demand, so only one thread at a time may use
 * it, even through a const pointer.
 */
struct kp_elf {
    char *path;
    int fd; /* of the unpacked contents */
    Elf *elf;
    GElf_Ehdr header;
    struct kp_build_id id; /* made up from the code if the file has none */
    bool has[KP_PARTS];    /* symbols are a .symtab: the dynamic ones alone do not count */
};

/* Where a part of a program's file is linked to run. */
struct kp_segment {
    uint64_t offset, address, size;
};

/* A vector of the loaded segments, in the file's order. Free `at` afterwards. */
struct kp_segments {
    struct kp_segment *at;
    size_t count, capacity;
};

/* A file that is something else gives the code ENOEXEC. A truncated one is an error too. */
KP_RESULT kp_elf_open(const char *path, struct kp_elf **result);
/* Takes `fd` over, also when it fails. `path` is for messages. */
KP_RESULT kp_elf_adopt(int fd, const char *path, struct kp_elf **result);
/* The same for a file that some process has mapped: it is never unpacked, and may be truncated. */
KP_RESULT kp_elf_adopt_mapped(int fd, const char *path, struct kp_elf **result);
void kp_elf_destroy(struct kp_elf *file);
KP_DEFINE_AUTO(kp_elf)

/* The file at `path` if it is this build, or NULL. */
struct kp_elf *kp_elf_open_build(const char *path, const struct kp_build_id *id);
/* The first such section, and its header. If there is none, NULL, and `header` means nothing. */
Elf_Scn *kp_elf_section(const struct kp_elf *file, const char *name, GElf_Shdr *header);
Elf_Scn *kp_elf_section_of_type(const struct kp_elf *file, GElf_Word type, GElf_Shdr *header);
KP_NEVER_NULL const char *kp_elf_section_name(const struct kp_elf *file, const GElf_Shdr *header);

/* The name in .gnu_debuglink, or NULL. */
const char *kp_elf_debug_link(const struct kp_elf *file);
/* Whether `debug` has the checksum that stands in that link. It reads the whole file. */
bool kp_elf_is_linked_from(const struct kp_elf *debug, const struct kp_elf *code);
/* The path and id of the file that dwz moved the shared part of its DWARF to, or NULL. */
const char *kp_elf_supplement(const struct kp_elf *file, struct kp_build_id *id);

void kp_elf_segments(const struct kp_elf *file, struct kp_segments *segments);
/*
 * Samples in a program are stored as offsets in its file, and its symbols have addresses. These two
 * convert, and are false for an address or offset that lies in no segment.
 */
bool kp_segments_address(const struct kp_segments *segments, uint64_t offset, uint64_t *address);
bool kp_segments_offset(const struct kp_segments *segments, uint64_t address, uint64_t *offset);

#endif
