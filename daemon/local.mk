libdaemon_a_SOURCES += \
	daemon/control/flush.c daemon/control/flush.h \
	daemon/control/recent_batches.c daemon/control/recent_batches.h \
	daemon/control/requests.c daemon/control/requests.h \
	daemon/control/server.c daemon/control/server.h \
	daemon/control/store_job.c daemon/control/store_job.h \
	daemon/daemon.c daemon/daemon.h \
	daemon/kernel_memory.c daemon/kernel_memory.h \
	daemon/kernel_peek.c daemon/kernel_peek.h \
	daemon/log.c daemon/log.h \
	daemon/poller.c daemon/poller.h \
	daemon/process.c daemon/process.h \
	daemon/running_kernel.c daemon/running_kernel.h \
	daemon/source/bpf_programs.h \
	daemon/source/cpu_hotplug.c daemon/source/cpu_hotplug.h \
	daemon/source/cycle_clock.c daemon/source/cycle_clock.h \
	daemon/source/idle_times.c daemon/source/idle_times.h \
	daemon/source/device_counters.c daemon/source/device_counters.h \
	daemon/source/bpf_memory.h daemon/source/bpf_waits.h \
	daemon/source/event_ring.h daemon/source/event_ring.bpf.h \
	daemon/source/extra_sources.c daemon/source/extra_sources.h \
	daemon/source/bpf_stalls.h daemon/source/stall_triggers.bpf.h \
	daemon/source/kernel_messages.c daemon/source/kernel_messages.h \
	daemon/source/module_file.c daemon/source/module_file.h \
	daemon/source/modules.c daemon/source/modules.h \
	daemon/source/net_namespaces.c daemon/source/net_namespaces.h \
	daemon/source/perf_requests.c daemon/source/perf_requests.h \
	daemon/source/perf_spans.c daemon/source/perf_spans.h \
	daemon/source/perf_choice.c daemon/source/perf_choice.h \
	daemon/source/perf_clock.c daemon/source/perf_clock.h \
	daemon/source/perf_decode.c daemon/source/perf_decode.h \
	daemon/source/perf_drain.c daemon/source/perf_drain.h \
	daemon/source/perf_events.c daemon/source/perf_events.h \
	daemon/source/perf_group.c daemon/source/perf_group.h \
	daemon/source/perf_multiplex.c daemon/source/perf_multiplex.h \
	daemon/source/perf_source.c daemon/source/perf_source.h \
	daemon/source/perf_tracepoint.c daemon/source/perf_tracepoint.h \
	daemon/source/perf_waits.c daemon/source/perf_waits.h \
	daemon/source/rate_control.c daemon/source/rate_control.h \
	daemon/source/source.c daemon/source/source.h \
	daemon/source/span_owners.c daemon/source/span_owners.h \
	daemon/source/span_pairing.c daemon/source/span_pairing.h \
	daemon/source/span_sums.c daemon/source/span_sums.h \
	daemon/source/spans.h daemon/source/spans.bpf.h daemon/source/spans_kernel.bpf.h \
	daemon/source/cpu_state.bpf.h \
	daemon/source/bpf_spans.h daemon/source/bpf_requests.h daemon/source/request_layouts.h \
	$(REQUEST_INCLUDES) \
	daemon/source/switch_table.c daemon/source/switch_table.h \
	daemon/source/traced.h daemon/source/traced.bpf.h daemon/source/traced_source.h \
	daemon/worker.c daemon/worker.h

# The tests link main.c with a replayed machine in place of machine.c.
bin_PROGRAMS += kprofd
kprofd_SOURCES = daemon/main.c daemon/machine.c daemon/machine.h
kprofd_LDADD = $(DAEMON_LIBS)

BPF_CODE = libop/modules/bpf/watch.bpf.c daemon/source/memory.bpf.c daemon/source/spans.bpf.c \
	daemon/source/waits.bpf.c
BPF_SKELETONS = $(BPF_CODE:.bpf.c=.skel.h)
BPF_INCLUDES = daemon/source/event_ring.h daemon/source/event_ring.bpf.h \
	libop/store/format/stretch_event.h daemon/source/worker.bpf.h \
	libop/image/driver_ranges.h \
	libop/record/usual.h daemon/source/stall_triggers.bpf.h \
	libop/modules/bpf/kernel_types.h libop/modules/bpf/watch.h daemon/source/traced.h \
	daemon/source/traced.bpf.h daemon/source/spans.h daemon/source/spans.bpf.h \
	daemon/source/spans_kernel.bpf.h daemon/source/cpu_state.bpf.h events/spans.def \
	libop/store/format/span.h $(MEMORY_INCLUDES) $(REQUEST_INCLUDES)
REQUEST_INCLUDES = daemon/source/requests.bpf.h daemon/source/requests_block.bpf.h \
	daemon/source/requests_device.bpf.h daemon/source/requests_network.bpf.h \
	daemon/source/request_span.h daemon/source/span_stacks.bpf.h
MEMORY_INCLUDES = daemon/source/memory.h daemon/source/memory_lines.bpf.h \
	daemon/source/memory_lots.bpf.h daemon/source/memory_parked.bpf.h \
	daemon/source/memory_probes.bpf.h daemon/source/memory_table.bpf.h
if BPF
libdaemon_a_SOURCES += daemon/source/bpf_stalls.c \
	daemon/source/bpf_programs.c daemon/source/bpf_spans.c \
	daemon/source/bpf_requests.c daemon/source/request_layouts.c \
	daemon/source/bpf_memory.c daemon/source/bpf_waits.c daemon/source/traced_source.c
BUILT_SOURCES += $(BPF_SKELETONS)
endif
EXTRA_DIST += $(BPF_CODE) $(BPF_INCLUDES)
CLEANFILES += $(BPF_SKELETONS) $(BPF_CODE:.c=.o)

# With 32-bit instructions, which came in Linux 5.1.
daemon/source/memory.skel.h: BPF_FLAGS = -mcpu=v3

# Linking drops the DWARF, which is half of an object. bpftool's code is not held to the project's warnings.
%.skel.h: %.bpf.c $(BPF_INCLUDES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) -target bpf $(BPF_FLAGS) -O2 -g -Wall -Wextra \
		$(filter -Werror,$(WARNINGS)) -fdebug-prefix-map=$(abs_builddir)=. -I$(srcdir) \
		-idirafter /usr/include/$(BUILD_MULTIARCH) -c $< -o $*.debug.o && \
	$(BPFTOOL) gen object $*.bpf.o $*.debug.o && rm $*.debug.o && \
	{ echo '#pragma GCC system_header' && $(BPFTOOL) gen skeleton $*.bpf.o; } >$@.new && mv $@.new $@

UNIT_TESTS += tests/unit/drain_threads_test
UNIT_TESTS += tests/unit/cycle_clock_test tests/unit/perf_drain_test tests/unit/rate_control_test
