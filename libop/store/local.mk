include libop/store/format/local.mk
include libop/store/session/local.mk
include libop/store/retention/local.mk
include libop/store/repair/local.mk

UNIT_TESTS += tests/unit/store_test
UNIT_TESTS += tests/unit/damage_test tests/unit/model_test tests/unit/retention_test
STORE_RIG = tests/unit/store_rig.c tests/unit/store_rig.h
tests_unit_damage_test_SOURCES = tests/unit/damage_test.c $(STORE_RIG)
tests_unit_model_test_SOURCES = tests/unit/model_test.c $(STORE_RIG)
tests_unit_retention_test_SOURCES = tests/unit/retention_test.c $(STORE_RIG)
librecord_a_SOURCES += libop/store/format/books.c libop/store/format/books.h
