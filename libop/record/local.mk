librecord_a_SOURCES += \
	libop/record/aggregate.h libop/record/aggregates.c libop/record/aggregates.h \
	libop/record/allocations.c libop/record/allocations.h \
	libop/record/builtin_drivers.c libop/record/builtin_drivers.h \
	libop/record/claims.c libop/record/claims.h \
	libop/record/collector.c libop/record/collector.h \
	libop/record/instructions.c libop/record/instructions.h \
	libop/record/fields.c libop/record/fields.h \
	libop/record/irqs_off.c libop/record/irqs_off.h \
	libop/record/jit_maps.c libop/record/jit_maps.h \
	libop/record/keeping.c libop/record/keeping.h \
	libop/record/kept_stacks.c libop/record/kept_stacks.h \
	libop/record/live_code.c libop/record/live_code.h \
	libop/record/own_cost.c libop/record/own_cost.h \
	libop/record/pending_images.c libop/record/pending_images.h \
	libop/record/process_scan.c libop/record/process_scan.h \
	libop/record/programs.c libop/record/programs.h \
	libop/record/recorder.c libop/record/recorder.h \
	libop/record/records.h \
	libop/record/role_map.c libop/record/role_map.h \
	libop/record/round.c libop/record/round.h \
	libop/record/samples.c libop/record/samples.h \
	libop/record/shard.c libop/record/shard.h \
	libop/record/spans.c libop/record/spans.h \
	libop/record/stack.c libop/record/stack.h \
	libop/record/stall_cut.c libop/record/stall_cut.h \
	libop/record/stall_records.h \
	libop/record/stalls.c libop/record/stalls.h \
	libop/record/standstill.c libop/record/standstill.h \
	libop/record/usual.h \
	libop/record/tasks.c libop/record/tasks.h \
	libop/record/timeline.c libop/record/timeline.h \
	libop/record/wait_history.c libop/record/wait_history.h \
	libop/record/wait_reasons.c libop/record/wait_reasons.h \
	libop/record/wait_stacks.c libop/record/wait_stacks.h \
	libop/record/waits.c libop/record/waits.h

UNIT_TESTS += tests/unit/recorder_test tests/unit/waits_test
