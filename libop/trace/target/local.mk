libtrace_a_SOURCES += \
	libop/trace/target/choice.c libop/trace/target/choice.h \
	libop/trace/target/entry_points.c libop/trace/target/entry_points.h \
	libop/trace/target/excerpts.c libop/trace/target/excerpts.h \
	libop/trace/target/functions.c libop/trace/target/functions.h \
	libop/trace/target/live_symbols.c libop/trace/target/live_symbols.h \
	libop/trace/target/new_modules.c libop/trace/target/new_modules.h \
	libop/trace/target/module_file.c libop/trace/target/module_file.h \
	libop/trace/target/modules.c libop/trace/target/modules.h \
	libop/trace/target/resolver.c libop/trace/target/resolver.h
