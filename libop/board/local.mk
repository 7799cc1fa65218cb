librecord_a_SOURCES += \
	libop/board/batch_codec.c libop/board/batch_codec.h \
	libop/board/build_tree.c libop/board/build_tree.h \
	libop/board/errand.c libop/board/errand.h \
	libop/board/link.c libop/board/link.h \
	libop/board/options.c libop/board/options.h \
	libop/board/shelf.c libop/board/shelf.h \
	libop/board/ssh.c libop/board/ssh.h \
	libop/board/visit.c libop/board/visit.h
