#include "kernel/kernel_types.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/index.h"
#include "base/text.h"

static struct {
    struct btf *all;
    struct kp_index by_name; /* of ids */
} kernel;

struct excerpt {
    struct btf *types;
    uint32_t *copy_of; /* by the kernel's id; 0 until it is copied */
};

static bool is_named_type(const struct btf_type *type)
{
    return type->name_off &&
           (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
}

static const char *name_of(const struct btf *types, uint32_t id)
{
    return btf__name_by_offset(types, btf__type_by_id(types, id)->name_off);
}

/* Linux 7.3 lets it be mapped, and 6.12 does not. libbpf 1.1 reads it and then copies that. */
static struct btf *parse(void)
{
    KP_AUTO_FD int fd = open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC);
    size_t size = fd < 0 ? 0 : (size_t)kp_file_size(fd);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

    if (bytes == MAP_FAILED)
        return btf__load_vmlinux_btf();
    struct btf *types = btf__new(bytes, (uint32_t)size);

    munmap(bytes, size);
    return types;
}

struct btf *kp_kernel_types(void)
{
    if (kernel.all || !(kernel.all = parse()))
        return kernel.all;
    for (uint32_t id = 1, count = btf__type_cnt(kernel.all); id < count; id++) {
        const struct btf_type *type = btf__type_by_id(kernel.all, id);

        if (btf_is_func(type) || is_named_type(type))
            kp_index_add(&kernel.by_name,
                         kp_hash_string(0, btf__name_by_offset(kernel.all, type->name_off)), id);
    }
    return kernel.all;
}

void kp_kernel_types_forget(void)
{
    btf__free(KP_TAKE(kernel.all));
    kp_index_release(&kernel.by_name);
}

typedef KP_VEC(uint32_t) id_list;

/* A name can be that of a function and of a struct, or of several structs. */
static void find_all(const char *name, id_list *ids)
{
    uint32_t hash = (uint32_t)kp_hash_string(0, name), slot = hash, id;

    while (kp_kernel_types() && (id = kp_index_next(&kernel.by_name, hash, &slot)) != KP_NONE)
        if (kp_equal(name_of(kernel.all, id), name))
            kp_vec_push(ids, id);
}

int kp_kernel_types_find(const char *name, int kind)
{
    KP_AUTO_VEC id_list ids = {0};
    uint32_t first = KP_NONE;

    find_all(name, &ids);
    KP_EACH(id, &ids)
        if (btf_kind(btf__type_by_id(kernel.all, *id)) == kind)
            first = KP_MIN(first, *id);
    return first == KP_NONE ? -1 : (int)first;
}

/* Where a type has the id of the nth type that it is made of. NULL beyond the last. */
static uint32_t *part_of(const struct btf *types, uint32_t id, size_t n)
{
    struct btf_type *type = (struct btf_type *)btf__type_by_id(types, id);

    if (btf_is_composite(type) && n < btf_vlen(type))
        return &btf_members(type)[n].type;
    if (btf_is_array(type) && n < 2)
        return n ? &btf_array(type)->index_type : &btf_array(type)->type;
    if ((btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type)) && n == 0)
        return &type->type;
    return NULL;
}

/* Returns the copy's id. CO-RE takes any pointer for any other, so each becomes a void *. */
static uint32_t copy_type(struct excerpt *excerpt, uint32_t id)
{
    const struct btf_type *type = btf__type_by_id(kernel.all, id);

    if (!id || btf_is_func(type) || btf_is_func_proto(type) || excerpt->copy_of[id])
        return excerpt->copy_of[id];
    int copy = btf__add_type(excerpt->types, kernel.all, type);

    if (copy < 0)
        kp_allocated(NULL);
    excerpt->copy_of[id] = (uint32_t)copy;
    for (size_t n = 0; part_of(kernel.all, id, n); n++) {
        uint32_t part = btf_is_ptr(type) ? 0 : copy_type(excerpt, *part_of(kernel.all, id, n));

        *part_of(excerpt->types, (uint32_t)copy, n) = part;
    }
    return (uint32_t)copy;
}

/* To CO-RE, "task_struct___old" is one more form of "task_struct". The caller frees it. */
static char *without_flavour(const char *name)
{
    const char *flavour = strstr(name + strspn(name, "_"), "___");

    return kp_strndup(name, flavour ? (size_t)(flavour - name) : strlen(name));
}

struct btf *kp_kernel_types_excerpt(const struct btf *program)
{
    KP_AUTO_VEC id_list wanted = {0};

    if (!kp_kernel_types())
        return NULL;
    for (uint32_t id = 1; id < btf__type_cnt(program); id++) {
        if (!is_named_type(btf__type_by_id(program, id)))
            continue;
        KP_AUTO_FREE char *name = without_flavour(name_of(program, id));

        find_all(name, &wanted);
    }
    KP_AUTO_FREE uint32_t *copy_of =
        kp_allocated(calloc(btf__type_cnt(kernel.all), sizeof *copy_of));
    struct excerpt excerpt = {.types = kp_allocated(btf__new_empty()), .copy_of = copy_of};

    KP_EACH(id, &wanted)
        copy_type(&excerpt, *id);
    return excerpt.types;
}
