librecord_a_SOURCES += \
	libop/kernel/roles.c libop/kernel/roles.h

UNIT_TESTS += tests/unit/roles_test
