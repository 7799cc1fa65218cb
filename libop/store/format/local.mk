librecord_a_SOURCES += \
	libop/store/format/batch.c libop/store/format/batch.h \
	libop/store/format/block.c libop/store/format/block.h \
	libop/store/format/block_codec.c libop/store/format/block_codec.h \
	libop/store/format/block_projection.c libop/store/format/block_projection.h \
	libop/store/format/calls_file.c libop/store/format/calls_file.h \
	libop/store/format/checksum.c libop/store/format/checksum.h \
	libop/store/format/container.c libop/store/format/container.h \
	libop/store/format/file_names.c libop/store/format/file_names.h \
	libop/store/format/file_reader.c libop/store/format/file_reader.h \
	libop/store/format/journal.c libop/store/format/journal.h \
	libop/store/format/manifest.c libop/store/format/manifest.h \
	libop/store/format/manifest_file.c libop/store/format/manifest_file.h \
	libop/store/format/older_formats.c libop/store/format/older_formats.h \
	libop/store/format/path_table.c libop/store/format/path_table.h \
	libop/store/format/push_cursor.c libop/store/format/push_cursor.h \
	libop/store/format/result_file.c libop/store/format/result_file.h \
	libop/store/format/stall_file.c libop/store/format/stall_file.h \
	libop/store/format/stretch.c libop/store/format/stretch.h \
	libop/store/format/rollup.c libop/store/format/rollup.h \
	libop/store/format/run.c libop/store/format/run.h \
	libop/store/format/run_filter.h \
	libop/store/format/run_note.c libop/store/format/run_note.h \
	libop/store/format/seek.c libop/store/format/seek.h \
	libop/store/format/span.h \
	libop/store/format/stretch_event.h \
	libop/store/format/stack_kind.c libop/store/format/stack_kind.h \
	libop/store/format/wait_chain.h
