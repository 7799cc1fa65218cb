/*
 * The parts of the kernel's types that the watcher reads. libbpf fits the offsets to the running
 * kernel. They are written out because a build machine without modules has no BTF for them.
 */
#ifndef KP_MODULES_BPF_KERNEL_TYPES_H
#define KP_MODULES_BPF_KERNEL_TYPES_H

#include <linux/types.h>

/* Elf64_Sym. The ELF standard fixes it, so it needs no fitting. */
struct elf_symbol {
    __u32 name;
    __u8 info, other;
    __u16 section;
    __u64 value, size;
};

/* As in kprof_driver.h. */
struct mailbox {
    __u32 cpu, request;
    char label[64];
};

enum module_state {
    MODULE_STATE_LIVE
};
enum mod_mem_type {
    MOD_TEXT,
    MOD_INIT_TEXT
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct attribute {
    const char *name;
};
struct bin_attribute {
    struct attribute attr;
    void *private;
};
struct attribute_group {
    struct bin_attribute **bin_attrs;
};
struct module_sect_attrs {
    struct attribute_group grp;
};
/*
 * Up to Linux 6.13. It starts with its bin_attribute, whose `private` has the address in later
 * ones.
 */
struct module_sect_attr {
    unsigned long address;
};
/* Before Linux 6.4. */
struct module_layout {
    void *base;
    unsigned int text_size;
};
/* From Linux 6.4: one for each enum mod_mem_type. Its size and that enum's values vary. */
struct module_memory {
    void *base;
    unsigned int size;
};
/*
 * While a module loads, this has all its symbols. do_init_module() then swaps in a table without
 * those of init code.
 */
struct mod_kallsyms {
    void *symtab;
    unsigned int num_symtab;
    char *strtab;
};

struct module {
    enum module_state state;
    char name[56];
    struct module_layout core_layout, init_layout;
    struct module_memory mem[1];
    struct mod_kallsyms *kallsyms;
    struct module_sect_attrs *sect_attrs;
    unsigned int num_ftrace_callsites; /* these two only with CONFIG_DYNAMIC_FTRACE */
    unsigned long *ftrace_callsites;
};

struct qstr {
    const unsigned char *name;
};
struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};
struct vfsmount {
    struct dentry *mnt_root;
};
struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};
struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};
struct inode {
    unsigned short i_mode;
};
struct file {
    struct path f_path;
    struct inode *f_inode;
};
struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};
struct files_struct {
    struct fdtable *fdt;
};
struct fs_struct {
    struct path root;
};
struct task_struct {
    struct files_struct *files;
    struct fs_struct *fs;
};

#pragma clang attribute pop

#endif
