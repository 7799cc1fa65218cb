libreport_a_SOURCES += \
	libop/store/archive/bundle.c libop/store/archive/bundle.h \
	libop/store/archive/bundle_writer.c libop/store/archive/bundle_writer.h \
	libop/store/archive/session_copy.c libop/store/archive/session_copy.h
