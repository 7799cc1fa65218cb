include libop/profile/select/local.mk
include libop/profile/load/local.mk
include libop/profile/query/local.mk
include libop/profile/compare/local.mk
include libop/profile/live/local.mk

libreport_a_SOURCES += \
	libop/profile/profile.c libop/profile/profile.h

UNIT_TESTS += tests/unit/rate_steps_test tests/unit/profile_test
