librecord_a_SOURCES += \
	libop/store/session/append.c libop/store/session/append.h \
	libop/store/session/cleanup.c libop/store/session/cleanup.h \
	libop/store/session/inventory.c libop/store/session/inventory.h \
	libop/store/session/kept.c libop/store/session/kept.h \
	libop/store/session/open_copies.c libop/store/session/open_copies.h \
	libop/store/session/own_files.c libop/store/session/own_files.h \
	libop/store/session/pin.c libop/store/session/pin.h \
	libop/store/session/reading_dir.c libop/store/session/reading_dir.h \
	libop/store/session/replacing.c libop/store/session/replacing.h \
	libop/store/session/scan.c libop/store/session/scan.h \
	libop/store/session/session.c libop/store/session/session.h \
	libop/store/session/set_aside.c libop/store/session/set_aside.h \
	libop/store/session/writer.c libop/store/session/writer.h
