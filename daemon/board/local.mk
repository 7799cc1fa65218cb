libdaemon_a_SOURCES += \
	daemon/board/clients.c daemon/board/clients.h \
	daemon/board/relay.c daemon/board/relay.h \
	daemon/board/remote_store.c daemon/board/remote_store.h
