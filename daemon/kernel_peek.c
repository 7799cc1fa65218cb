#include "daemon/kernel_peek.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    FRAME = BPF_REG_10,
    SLOT = -8
};

int kernel_peek_open(void)
{
    /* u32 word; bpf_probe_read_kernel(&word, 4, arguments[0]); return word; */
    static const struct bpf_insn code[] = {
        {.code = BPF_LDX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_3, .src_reg = BPF_REG_1},
        {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = FRAME},
        {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = SLOT},
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = sizeof(uint32_t)},
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
        {.code = BPF_LDX | BPF_MEM, .dst_reg = BPF_REG_0, .src_reg = FRAME, .off = SLOT},
        {.code = BPF_JMP | BPF_EXIT},
    };
    union bpf_attr request;

    memset(&request, 0, sizeof request);
    request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    request.insns = (uintptr_t)code;
    request.insn_cnt = KP_COUNT(code);
    request.license = (uintptr_t) "Dual BSD/GPL";
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
}

static uint32_t word_at(int program, uint64_t address)
{
    union bpf_attr request;

    memset(&request, 0, sizeof request);
    request.test.prog_fd = (uint32_t)program;
    request.test.ctx_in = (uintptr_t)&address;
    request.test.ctx_size_in = sizeof address;
    if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof request) != 0)
        return 0;
    return request.test.retval;
}

bool kernel_peek_read(int program, uint64_t address, void *bytes, size_t size)
{
    uint32_t any = 0;

    for (size_t done = 0; done < size; done += sizeof any) {
        uint32_t word = word_at(program, address + done);

        memcpy((char *)bytes + done, &word, KP_MIN(sizeof word, size - done));
        any |= word;
    }
    return any;
}
