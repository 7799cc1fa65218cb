librecord_a_SOURCES += \
	libop/store/append.c libop/store/append.h \
	libop/store/batch.c libop/store/batch.h \
	libop/store/block.c libop/store/block.h \
	libop/store/block_codec.c libop/store/block_codec.h \
	libop/store/block_split.c libop/store/block_split.h \
	libop/store/block_sum.c libop/store/block_sum.h \
	libop/store/calls_file.c libop/store/calls_file.h \
	libop/store/checksum.c libop/store/checksum.h \
	libop/store/cleanup.c libop/store/cleanup.h \
	libop/store/file_names.c libop/store/file_names.h \
	libop/store/file_reader.c libop/store/file_reader.h \
	libop/store/frame.c libop/store/frame.h \
	libop/store/journal.c libop/store/journal.h \
	libop/store/journal_merge.c libop/store/journal_merge.h \
	libop/store/kept.c libop/store/kept.h \
	libop/store/keys.c libop/store/keys.h \
	libop/store/manifest.c libop/store/manifest.h \
	libop/store/manifest_file.c libop/store/manifest_file.h \
	libop/store/pin.c libop/store/pin.h \
	libop/store/push_cursor.c libop/store/push_cursor.h \
	libop/store/recovery.c libop/store/recovery.h \
	libop/store/repair.c libop/store/repair.h \
	libop/store/retention.c libop/store/retention.h \
	libop/store/retention_plan.c libop/store/retention_plan.h \
	libop/store/rewrite.c libop/store/rewrite.h \
	libop/store/rollup.c libop/store/rollup.h \
	libop/store/rollup_writer.c libop/store/rollup_writer.h \
	libop/store/row_order.c libop/store/row_order.h \
	libop/store/run.c libop/store/run.h \
	libop/store/scan.c libop/store/scan.h \
	libop/store/seek.c libop/store/seek.h \
	libop/store/session.c libop/store/session.h \
	libop/store/stack_kind.c libop/store/stack_kind.h \
	libop/store/verify.c libop/store/verify.h \
	libop/store/writer.c libop/store/writer.h

UNIT_TESTS += tests/unit/store_test
UNIT_TESTS += tests/unit/damage_test tests/unit/model_test tests/unit/retention_test
STORE_RIG = tests/unit/store_rig.c tests/unit/store_rig.h
tests_unit_damage_test_SOURCES = tests/unit/damage_test.c $(STORE_RIG)
tests_unit_model_test_SOURCES = tests/unit/model_test.c $(STORE_RIG)
tests_unit_retention_test_SOURCES = tests/unit/retention_test.c $(STORE_RIG)
