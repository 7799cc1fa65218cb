libreport_a_SOURCES += \
	libop/profile/attribution.c libop/profile/attribution.h \
	libop/profile/binary_cache.c libop/profile/binary_cache.h \
	libop/profile/block_loader.c libop/profile/block_loader.h \
	libop/profile/call_graph.c libop/profile/call_graph.h \
	libop/profile/call_tree.c libop/profile/call_tree.h \
	libop/profile/command_words.c libop/profile/command_words.h \
	libop/profile/diagnosis.c libop/profile/diagnosis.h \
	libop/profile/divisor.c libop/profile/divisor.h \
	libop/profile/event_columns.c libop/profile/event_columns.h \
	libop/profile/exposure.c libop/profile/exposure.h \
	libop/profile/function_block.c libop/profile/function_block.h \
	libop/profile/image_set.c libop/profile/image_set.h \
	libop/profile/journals.c libop/profile/journals.h \
	libop/profile/known_nodes.c libop/profile/known_nodes.h \
	libop/profile/live.c libop/profile/live.h \
	libop/profile/loader.c libop/profile/loader.h \
	libop/profile/measure.c libop/profile/measure.h \
	libop/profile/mismatch.c libop/profile/mismatch.h \
	libop/profile/needed_files.c libop/profile/needed_files.h \
	libop/profile/old_slices.c libop/profile/old_slices.h \
	libop/profile/places.c libop/profile/places.h \
	libop/profile/preloader.c libop/profile/preloader.h \
	libop/profile/presence.c libop/profile/presence.h \
	libop/profile/profile.c libop/profile/profile.h \
	libop/profile/profile_index.c libop/profile/profile_index.h \
	libop/profile/row_filter.c libop/profile/row_filter.h \
	libop/profile/selection.c libop/profile/selection.h \
	libop/profile/session_set.c libop/profile/session_set.h \
	libop/profile/sides.c libop/profile/sides.h \
	libop/profile/skid.c libop/profile/skid.h \
	libop/profile/statistics.c libop/profile/statistics.h \
	libop/profile/symbol_filter.c libop/profile/symbol_filter.h \
	libop/profile/symbolizer.c libop/profile/symbolizer.h \
	libop/profile/totals.c libop/profile/totals.h

UNIT_TESTS += tests/unit/old_slices_test tests/unit/profile_test
