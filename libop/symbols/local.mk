libreport_a_SOURCES += \
	libop/symbols/bfd_symbols.c libop/symbols/bfd_symbols.h \
	libop/symbols/binary.c libop/symbols/binary.h \
	libop/symbols/cache.c libop/symbols/cache.h \
	libop/symbols/code_tables.c libop/symbols/code_tables.h \
	libop/symbols/companion.h \
	libop/symbols/build_folders.c libop/symbols/build_folders.h \
	libop/symbols/debuginfod.c libop/symbols/debuginfod.h \
	libop/symbols/decoder.c libop/symbols/decoder.h \
	libop/symbols/disassemble.c libop/symbols/disassemble.h \
	libop/symbols/dwarf_file.c libop/symbols/dwarf_file.h \
	libop/symbols/dwo.c libop/symbols/dwo.h \
	libop/symbols/files.c libop/symbols/files.h \
	libop/symbols/finder.c libop/symbols/finder.h \
	libop/symbols/frame_rules.c libop/symbols/frame_rules.h \
	libop/symbols/functions.c libop/symbols/functions.h \
	libop/symbols/known_lines.c libop/symbols/known_lines.h \
	libop/symbols/lines.c libop/symbols/lines.h \
	libop/symbols/plt.c libop/symbols/plt.h \
	libop/symbols/sections.c libop/symbols/sections.h \
	libop/symbols/sources.c libop/symbols/sources.h \
	libop/symbols/split_dwarf.c libop/symbols/split_dwarf.h \
	libop/symbols/tail_calls.c libop/symbols/tail_calls.h
