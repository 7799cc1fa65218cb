libreport_a_SOURCES += \
	libop/profile/live/binary_cache.c libop/profile/live/binary_cache.h \
	libop/profile/live/function_block.c libop/profile/live/function_block.h \
	libop/profile/live/live.c libop/profile/live/live.h
