#include "daemon/kernel_memory.h"

#include <gelf.h>

#include "base/file.h"
#include "daemon/kernel_peek.h"

void kernel_memory_open(struct kernel_memory *memory)
{
    GElf_Phdr segment;

    *memory = (struct kernel_memory){.fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC), .peek = -1};
    if (memory->fd < 0) {
        memory->failure = errno;
        if (errno == ENOENT && (memory->peek = kernel_peek_open()) >= 0)
            memory->failure = 0;
        return;
    }
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(memory->fd, ELF_C_READ, NULL);

    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            kp_vec_push(&memory->segments, (struct kernel_segment){.address = segment.p_vaddr,
                                                                   .size = segment.p_filesz,
                                                                   .offset = segment.p_offset});
    elf_end(elf);
    /* A container has /dev/null there. */
    if (!memory->segments.count)
        memory->failure = ENODATA;
}

bool kernel_memory_read(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct kernel_memory *memory = context;

    if (memory->peek >= 0)
        return kernel_peek_read(memory->peek, address, bytes, size);
    KP_EACH(segment, &memory->segments)
        if (address - segment->address < segment->size)
            return kp_read_at(memory->fd, bytes, size,
                              segment->offset + (address - segment->address));
    return false;
}

void kernel_memory_close(struct kernel_memory *memory)
{
    kp_close(&memory->fd);
    kp_close(&memory->peek);
    kp_vec_release(&memory->segments);
}
