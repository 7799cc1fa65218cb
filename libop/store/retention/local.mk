librecord_a_SOURCES += \
	libop/store/retention/journal_merge.c libop/store/retention/journal_merge.h \
	libop/store/retention/prune.c libop/store/retention/prune.h \
	libop/store/retention/retention.c libop/store/retention/retention.h \
	libop/store/retention/retention_plan.c libop/store/retention/retention_plan.h \
	libop/store/retention/rewrite.c libop/store/retention/rewrite.h \
	libop/store/retention/rollup_writer.c libop/store/retention/rollup_writer.h
