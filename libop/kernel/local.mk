librecord_a_SOURCES += \
	libop/kernel/bpf.h libop/kernel/kernel_types.h \
	libop/kernel/allocators.c libop/kernel/allocators.h \
	libop/kernel/debug_options.c libop/kernel/debug_options.h \
	libop/kernel/features.c libop/kernel/features.h \
	libop/kernel/host.c libop/kernel/host.h \
	libop/kernel/roles.c libop/kernel/roles.h
if BPF
librecord_a_SOURCES += libop/kernel/bpf.c libop/kernel/kernel_types.c
endif

UNIT_TESTS += tests/unit/kernel_types_test tests/unit/roles_test
