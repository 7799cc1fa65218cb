librecord_a_SOURCES += \
	libop/base/blocking_call.c libop/base/blocking_call.h \
	libop/base/bytes.c libop/base/bytes.h \
	libop/base/clock.c libop/base/clock.h \
	libop/base/dir.c libop/base/dir.h \
	libop/base/error.c libop/base/error.h \
	libop/base/file.c libop/base/file.h \
	libop/base/index.c libop/base/index.h \
	libop/base/map.h \
	libop/base/memory.c libop/base/memory.h \
	libop/base/merge.c libop/base/merge.h \
	libop/base/numbers.c libop/base/numbers.h \
	libop/base/order.c libop/base/order.h \
	libop/base/readers.c libop/base/readers.h \
	libop/base/string_list.c libop/base/string_list.h \
	libop/base/suggestion.c libop/base/suggestion.h \
	libop/base/text.c libop/base/text.h \
	libop/base/thread_pool.c libop/base/thread_pool.h \
	libop/base/unicode.c libop/base/unicode.h \
	libop/base/vec.c libop/base/vec.h

UNIT_TESTS += tests/unit/map_test tests/unit/merge_test tests/unit/text_test
