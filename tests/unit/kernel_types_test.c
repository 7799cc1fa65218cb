#include "unit/unit.h"

#ifdef HAVE_BPF
#include "kernel/kernel_types.h"

static const struct btf *running_kernel(void)
{
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        skip();
    assert_non_null(kp_kernel_types());
    return kp_kernel_types();
}

static const struct btf_type *resolve(const struct btf *types, uint32_t id)
{
    return btf__type_by_id(types, (uint32_t)btf__resolve_type(types, id));
}

/* Returns how many members it has compared. */
static size_t compare(const struct btf *all, uint32_t id, const struct btf *few, uint32_t copy)
{
    const struct btf_type *a = resolve(all, id), *b = resolve(few, copy);
    size_t members = 0;

    assert_int_equal(a->info, b->info);
    assert_int_equal(btf__resolve_size(all, id), btf__resolve_size(few, copy));
    for (uint32_t i = 0; btf_is_composite(a) && i < btf_vlen(a); i++) {
        const struct btf_member *x = &btf_members(a)[i], *y = &btf_members(b)[i];

        assert_string_equal(btf__name_by_offset(all, x->name_off),
                            btf__name_by_offset(few, y->name_off));
        assert_int_equal(x->offset, y->offset);
        members += 1 + compare(all, x->type, few, y->type);
    }
    return members;
}

TEST(a_name_is_found_where_libbpf_finds_it)
{
    static const char *const names[] = {"task_struct", "schedule", "atomic_t", "pid_type",
                                        "no_such_thing"};
    static const int kinds[] = {BTF_KIND_STRUCT, BTF_KIND_FUNC, BTF_KIND_TYPEDEF, BTF_KIND_ENUM};
    const struct btf *all = running_kernel();

    for (size_t i = 0; i < KP_COUNT(names); i++)
        for (size_t j = 0; j < KP_COUNT(kinds); j++)
            assert_int_equal(kp_kernel_types_find(names[i], kinds[j]),
                             KP_MAX(btf__find_by_name_kind(all, names[i], (uint32_t)kinds[j]), -1));
    assert_true(kp_kernel_types_find("task_struct", BTF_KIND_STRUCT) > 0);
    kp_kernel_types_forget();
}

TEST(an_excerpt_has_the_layout_of_what_a_program_names_and_not_what_that_points_to)
{
    const struct btf *all = running_kernel();
    struct btf *program = btf__new_empty();

    btf__add_struct(program, "task_struct___flavour", 0);
    btf__add_struct(program, "no_such_thing", 0);
    struct btf *few = kp_kernel_types_excerpt(program);
    int id = btf__find_by_name_kind(all, "task_struct", BTF_KIND_STRUCT);
    int copy = btf__find_by_name_kind(few, "task_struct", BTF_KIND_STRUCT);

    assert_true(copy > 0);
    assert_true(compare(all, (uint32_t)id, few, (uint32_t)copy) >
                btf_vlen(btf__type_by_id(all, (uint32_t)id)));
    assert_true(btf__find_by_name_kind(few, "mm_struct", BTF_KIND_STRUCT) < 0);
    btf__free(few);
    btf__free(program);
    kp_kernel_types_forget();
}

RUN_TESTS(
    cmocka_unit_test(a_name_is_found_where_libbpf_finds_it),
    cmocka_unit_test(an_excerpt_has_the_layout_of_what_a_program_names_and_not_what_that_points_to))
#else
TEST(this_build_has_no_bpf)
{
    skip();
}

RUN_TESTS(cmocka_unit_test(this_build_has_no_bpf))
#endif
