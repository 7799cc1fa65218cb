librecord_a_SOURCES += \
	libop/store/repair/recovery.c libop/store/repair/recovery.h \
	libop/store/repair/repair.c libop/store/repair/repair.h \
	libop/store/repair/verify.c libop/store/repair/verify.h
