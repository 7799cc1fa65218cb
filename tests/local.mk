AM_CPPFLAGS += -I$(srcdir)/tests

check_PROGRAMS = tests/helpers/cycle
tests_helpers_cycle_LDADD =
if BPF
check_PROGRAMS += tests/helpers/bpf_spin
tests_helpers_bpf_spin_LDADD = $(BPF_LIBS)
endif

if REPORTS
check_LIBRARIES = tests/libstage.a
tests_libstage_a_SOURCES = tests/helpers/stage.c tests/helpers/stage.h tests/helpers/script.c \
	tests/helpers/script_stalls.c tests/helpers/script_stalls.h \
	tests/helpers/rings.c tests/helpers/rings.h \
	tests/helpers/script.h tests/fuzz/targets.c tests/fuzz/targets.h tests/unit/unit.h \
	tests/unit/stage_fixture.h
# What a test program links, unless it says otherwise.
LDADD = tests/libstage.a libdaemon.a $(REPORT_LIBS) -lcap -lcmocka

check_PROGRAMS += tests/bench/handover tests/bench/loopback tests/bench/switches
check_PROGRAMS += tests/helpers/replay tests/helpers/flood tests/bench/turns $(UNIT_TESTS)
check_PROGRAMS += tests/helpers/look_up tests/helpers/random_ping
UNIT_TESTS += tests/unit/parsers_test

# The daemon on a replayed machine. kp_start and kp_record run the kprofd that lies beside them.
check_PROGRAMS += tests/replayed/kprofd tests/replayed/kp_start tests/replayed/kp_record
tests_replayed_kprofd_SOURCES = daemon/main.c tests/helpers/replay_machine.c
tests_replayed_kp_start_SOURCES = utils/kp_start.c
tests_replayed_kp_record_SOURCES = utils/kp_record.c
check_PROGRAMS += tests/replayed/kp_top tests/replayed/kp_diff
tests_replayed_kp_diff_SOURCES = utils/kp_diff.c
tests_replayed_kp_top_SOURCES = utils/kp_top.c
tests_replayed_kp_top_LDADD = $(kp_top_LDADD)
check_PROGRAMS += tests/replayed/recorder
tests_replayed_recorder_SOURCES = $(RECORDER_CODE) $(tests_replayed_kprofd_SOURCES)
tests_replayed_recorder_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=main

EXTRA_PROGRAMS = tests/fuzz/fuzzer
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer

check-local:
	$(srcdir)/tests/run . layers unit cli

bench: test-programs
	$(srcdir)/tests/bench/run . $(BENCH)
endif

test-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS)
built-sources: $(BUILT_SOURCES)
.PHONY: test-programs built-sources bench

EXTRA_DIST += tests/run tests/checks.bash tests/common.bash tests/lint.bats tests/layers.py tests/cli tests/guest tests/browser tests/full tests/drivers \
	tests/formats tests/fuzz/build tests/fuzz/run tests/bench/run tests/bench/reading tests/bench/reading-commands tests/bench/soak tests/bench/waits tests/bench/stalls tests/bench/stalls-in-guest.sh tests/bench/top \
	tests/bench/calls tests/bench/calls-in-guest.sh tests/bench/calls-setup tests/bench/handlers tests/bench/handlers-in-guest.sh tests/bench/slow-board tests/bench/slow-board-in-guest.sh \
	tests/bench/memory tests/bench/memory-in-guest.sh tests/bench/requests tests/bench/requests-tcp.sh tests/bench/requests-fio.sh tests/helpers/faults.c tests/helpers/spin.c \
	tests/helpers/steered.c tests/helpers/pyroscope.py

EXTRA_DIST += tests/helpers/callers.c tests/helpers/slow_debuginfod.py tests/helpers/slow_sync.c tests/planted

clean-local:
	rm -rf test-logs
