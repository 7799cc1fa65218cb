#include "record/role_map.h"
#include "unit/unit.h"

static const kp_roles taking_a_lock =
    KP_ROLE_SPIN_LOCK | KP_ROLE_LOCK_SLOW_PATH | KP_ROLE_MUTEX | KP_ROLE_RWSEM;

TEST(an_unlock_takes_no_lock)
{
    static const char *const unlocks[] = {
        "_raw_spin_unlock",      "_raw_spin_unlock_bh", "_raw_spin_unlock_irqrestore",
        "_raw_write_unlock_irq", "rt_spin_unlock",      "__pv_queued_spin_unlock_slowpath",
        "rt_mutex_unlock",       "mutex_unlock",        "up_read"};

    for (size_t i = 0; i < KP_COUNT(unlocks); i++)
        assert_int_equal(kp_roles_of(unlocks[i]) & (KP_ROLE_UNLOCK | taking_a_lock),
                         KP_ROLE_UNLOCK);
    assert_int_equal(kp_roles_of("native_queued_spin_lock_slowpath") & taking_a_lock,
                     KP_ROLE_LOCK_SLOW_PATH);
    assert_int_equal(kp_roles_of("_raw_spin_trylock") & taking_a_lock, 0);
}

TEST(an_entry_of_an_interrupt_is_a_hardirq_on_every_architecture)
{
    static const char *const entries[] = {"asm_common_interrupt",
                                          "asm_spurious_interrupt",
                                          "asm_sysvec_call_function",
                                          "fred_extint",
                                          "el1h_64_irq",
                                          "el0t_64_irq",
                                          "el1_irq",
                                          "__irq_svc",
                                          "__irq_usr"};
    const kp_roles both = KP_ROLE_HARDIRQ | KP_ROLE_INTERRUPT;

    for (size_t i = 0; i < KP_COUNT(entries); i++)
        assert_int_equal(kp_roles_of(entries[i]) & both, both);
    assert_int_equal(kp_roles_of("asm_exc_page_fault"), KP_ROLE_TRAP);
}

TEST(a_suffix_of_the_compiler_does_not_count_and_a_like_name_has_no_role)
{
    static const char *const strangers[] = {"",
                                            "u",
                                            "update_curr",
                                            "complete_walk",
                                            "scheduler_tick",
                                            "kthread_stop",
                                            "schedule_on_each_cpu",
                                            "vmalloc_to_page"};

    assert_true(kp_roles_of("finish_task_switch.isra.0") & KP_ROLE_RESUMES);
    assert_true(kp_roles_of("up.cold") & KP_ROLE_UNLOCK);
    for (size_t i = 0; i < KP_COUNT(strangers); i++)
        assert_int_equal(kp_roles_of(strangers[i]), 0);
}

TEST(the_map_gives_each_byte_the_roles_of_its_function)
{
    static const char *const names[] = {"vfs_read", "kthread",  "do_idle", "vfs_write",
                                        "__udelay", "schedule", "memcpy"};
    static const uint64_t sizes[] = {700, 3, 65, 10, 1000, 14, 600};
    KP_AUTO_SYMTAB struct kp_symtab kernel = {0};
    KP_CLEANUP(kp_role_map_release) struct kp_role_map map = {0};
    uint64_t offset = 0;

    kp_names_add(&kernel.sections, "");
    for (size_t i = 0; i < KP_COUNT(names); offset += sizes[i++])
        kp_symtab_add(&kernel, names[i],
                      (struct kp_symbol){.offset = offset, .size = (uint32_t)sizes[i]});
    kp_symtab_finish(&kernel);
    kp_role_map_build(&map, &kernel);
    offset = 0;
    for (size_t i = 0; i < KP_COUNT(names); i++)
        for (uint64_t end = offset + sizes[i]; offset < end; offset++)
            assert_int_equal(kp_role_map_at(&map, offset), kp_roles_of(names[i]));
    assert_int_equal(kp_role_map_at(&map, UINT64_MAX), 0);
}

RUN_TESTS(cmocka_unit_test(an_unlock_takes_no_lock),
          cmocka_unit_test(an_entry_of_an_interrupt_is_a_hardirq_on_every_architecture),
          cmocka_unit_test(a_suffix_of_the_compiler_does_not_count_and_a_like_name_has_no_role),
          cmocka_unit_test(the_map_gives_each_byte_the_roles_of_its_function))
