librecord_a_SOURCES += libop/kernel/bpf.h libop/kernel/host.c libop/kernel/host.h
if BPF
librecord_a_SOURCES += libop/kernel/bpf.c
endif
librecord_a_SOURCES += \
	libop/kernel/roles.c libop/kernel/roles.h

UNIT_TESTS += tests/unit/roles_test
