librecord_a_SOURCES += \
	libop/image/build_id.c libop/image/build_id.h \
	libop/image/builtin_list.c libop/image/builtin_list.h \
	libop/image/elf_file.c libop/image/elf_file.h \
	libop/image/excerpt.c libop/image/excerpt.h \
	libop/image/driver_ranges.h \
	libop/image/image.c libop/image/image.h \
	libop/image/perf_map.c libop/image/perf_map.h \
	libop/image/proc_text.c libop/image/proc_text.h \
	libop/image/program_symbols.c libop/image/program_symbols.h \
	libop/image/region.h \
	libop/image/search.c libop/image/search.h \
	libop/image/source_map.c libop/image/source_map.h \
	libop/image/symtab.c libop/image/symtab.h \
	libop/image/unpack.c libop/image/unpack.h

UNIT_TESTS += tests/unit/image_test tests/unit/programs_test
EXTRA_DIST += tests/helpers/jit.c
