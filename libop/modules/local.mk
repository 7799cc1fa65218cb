librecord_a_SOURCES += \
	libop/modules/bpf/assembler.c libop/modules/bpf/assembler.h \
	libop/modules/bpf/bpf_watcher.h \
	libop/modules/bpf/kernel_types.h libop/modules/bpf/watch.h \
	libop/modules/from_file.c libop/modules/from_file.h \
	libop/modules/from_sysfs.c libop/modules/from_sysfs.h \
	libop/modules/kernel_map.c libop/modules/kernel_map.h \
	libop/modules/layout_probe.c libop/modules/layout_probe.h \
	libop/modules/listener.h \
	libop/modules/module.c libop/modules/module.h \
	libop/modules/sysfs/load_trace.c libop/modules/sysfs/load_trace.h \
	libop/modules/sysfs/loads.c libop/modules/sysfs/loads.h \
	libop/modules/sysfs/sysfs_watcher.c libop/modules/sysfs/sysfs_watcher.h \
	libop/modules/watcher.c libop/modules/watcher.h
if BPF
librecord_a_SOURCES += libop/modules/bpf/bpf_watcher.c
endif

UNIT_TESTS += tests/unit/module_watcher_test
