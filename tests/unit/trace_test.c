/* The parts of libop/trace that face the kernel, against files that stand in for it. */
#include <sys/socket.h>

#include "base/dir.h"
#include "trace/ftrace/buffers.h"
#include "trace/ftrace/top_level.h"
#include "trace/ftrace/tracer.h"
#include "trace/target/choice.h"
#include "trace/target/live_symbols.h"
#include "trace/target/resolver.h"
#include "unit/unit.h"

#define AUTO_DECODER KP_CLEANUP(kp_trace_decoder_release) struct kp_trace_decoder
#define MISSED_EVENTS (1UL << 31) /* in a page's length: RB_MISSED_EVENTS */

enum {
    ENTRY_ID = 11,
    HARDIRQ_FLAG = 0x08
};

/* funcgraph_entry, behind a common header of 8 bytes or of 12 and padding. */
static void learn_entry(struct kp_trace_decoder *decoder, bool lazy_preemption)
{
    KP_AUTO_FREE char *format = kp_format(
        "name: funcgraph_entry\nID: %d\nformat:\n"
        "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
        "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
        "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
        "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n%s\n"
        "\tfield:unsigned long func;\toffset:%d;\tsize:8;\tsigned:0;\n"
        "\tfield:int depth;\toffset:%d;\tsize:4;\tsigned:1;\n\nprint fmt: \"%%d\", REC->depth\n",
        ENTRY_ID,
        lazy_preemption
            ? "\tfield:unsigned char common_preempt_lazy_count;\toffset:8;\tsize:1;\tsigned:0;\n"
            : "",
        lazy_preemption ? 16 : 8, lazy_preemption ? 24 : 16);

    assert_ok(kp_trace_decoder_add(decoder, "funcgraph_entry", KP_TRACE_CALL, format));
}

static void put_entry(struct kp_buf *record, bool lazy_preemption, uint64_t address)
{
    kp_buf_append(record, &(uint16_t){ENTRY_ID}, 2);
    kp_buf_append(record, (uint8_t[]){HARDIRQ_FLAG, 0}, 2);
    kp_buf_append(record, &(uint32_t){42}, 4);
    if (lazy_preemption)
        kp_buf_u64(record, UINT64_MAX);
    kp_buf_append(record, &address, 8);
    kp_buf_append(record, &(uint32_t){3}, 4);
}

TEST(records_are_read_by_the_kernels_own_layout)
{
    for (int lazy = 0; lazy < 2; lazy++) {
        AUTO_DECODER decoder = {0};
        KP_AUTO_BUF struct kp_buf record = {0};
        struct kp_trace_event event;

        learn_entry(&decoder, lazy);
        put_entry(&record, lazy, 0xffffffffc0001234);
        assert_true(
            kp_trace_decoder_decode(&decoder, kp_cursor_over(record.data, record.size), &event));
        assert_int_equal(event.type, KP_TRACE_CALL);
        assert_int_equal(event.address, 0xffffffffc0001234);
        assert_int_equal(event.tid, 42);
        assert_int_equal(event.level, KP_LEVEL_HARDIRQ);
        assert_int_equal(event.position, UINT32_MAX - 3);
        assert_false(kp_trace_decoder_decode(&decoder, kp_cursor_over(record.data, record.size - 1),
                                             &event));
        assert_int_equal(decoder.undecoded, 1);
    }
}

TEST(an_event_that_lacks_a_field_is_refused)
{
    AUTO_DECODER decoder = {0};

    assert_refused(kp_trace_decoder_add(&decoder, "function", KP_TRACE_CALLER,
                                        "name: function\nID: 1\nformat:\n"
                                        "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\n"
                                        "\n\nprint fmt: \"\"\n"),
                   "has no field");
}

/* A page of two entries, 10 ns apart, whose addresses are their times. */
static void send_page(int fd, uint64_t time, unsigned long flags)
{
    KP_AUTO_BUF struct kp_buf page = {0};

    kp_buf_append(&page, &time, sizeof time);
    kp_buf_append(&page, &(unsigned long){2 * 24 | flags}, sizeof flags);
    for (uint32_t delta = 0; delta <= 10; delta += 10) {
        kp_buf_append(&page, &(uint32_t){delta << 5 | 20 / 4}, 4);
        put_entry(&page, false, time + delta);
    }
    assert_true(kp_write_all(fd, page.data, page.size));
}

static void describe_event(void *text, struct kp_trace_event *event)
{
    if (event->type == KP_TRACE_GAP)
        kp_buf_printf(text, "gap%ju-%ju ", (uintmax_t)event->time, (uintmax_t)event->value);
    else
        kp_buf_printf(text, "%ju@%u ", (uintmax_t)event->address, event->cpu);
    assert_true(event->type == KP_TRACE_GAP || event->time == event->address);
}

TEST(the_cpus_buffers_are_read_in_order_and_a_loss_is_a_gap)
{
    AUTO_DECODER decoder = {0};
    KP_CLEANUP(kp_trace_buffers_release) struct kp_trace_buffers buffers = {0};
    KP_AUTO_BUF struct kp_buf text = {0};
    int ends[3][2];

    learn_entry(&decoder, false);
    for (uint32_t cpu = 0; cpu < 3; cpu++) {
        assert_int_equal(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends[cpu]), 0);
        kp_trace_buffers_add(&buffers, cpu, ends[cpu][0]);
    }
    send_page(ends[0][1], 105, 0);
    send_page(ends[0][1], 400, MISSED_EVENTS);
    send_page(ends[1][1], 300, 0);
    send_page(ends[2][1], 100, 0);
    kp_trace_buffers_drain(&buffers, 2 * (size_t)getpagesize());
    assert_int_equal(buffers.drained, 2 * getpagesize());
    kp_trace_buffers_read(&buffers, &decoder, KP_FOREVER, 1, describe_event, &text);
    assert_string_equal(kp_buf_text(&text), "100@2 ");
    kp_trace_buffers_read(&buffers, &decoder, 305, UINT64_MAX, describe_event, &text);
    assert_string_equal(kp_buf_text(&text), "100@2 105@0 110@2 115@0 gap115-400 300@1 ");
    text.size = 0;
    send_page(ends[2][1], 405, 0);
    kp_trace_buffers_read(&buffers, &decoder, KP_FOREVER, UINT64_MAX, describe_event, &text);
    assert_string_equal(kp_buf_text(&text), "310@1 400@0 405@2 410@0 415@2 ");
    assert_int_equal(buffers.records, 10);
    for (size_t cpu = 0; cpu < 3; cpu++)
        close(ends[cpu][1]);
}

struct folder {
    char path[32];
    int fd;
    struct tracefs_instance *top;
};

static struct folder make_folder(void)
{
    struct folder folder = {"/tmp/kprof-trace-XXXXXX"};

    assert_non_null(mkdtemp(folder.path));
    folder.fd = open(folder.path, O_RDONLY | O_DIRECTORY);
    folder.top = kp_tracefs_adopt(folder.fd);
    return folder;
}

static void remove_folder(struct folder *folder)
{
    KP_AUTO_FD int parent = open("/tmp", O_RDONLY | O_DIRECTORY);

    tracefs_instance_free(folder->top);
    kp_close(&folder->fd);
    kp_dir_remove(parent, kp_basename(folder->path));
}
#define AUTO_FOLDER KP_CLEANUP(remove_folder) struct folder

static void put(const struct folder *folder, const char *name, const char *text)
{
    assert_ok(kp_dir_replace(folder->fd, name, text, strlen(text)));
}

static void put_unused_tracer(const struct folder *folder)
{
    put(folder, "current_tracer", "nop\n");
    put(folder, "set_ftrace_filter", "#### all functions enabled ####\n");
    put(folder, "set_event", "");
    put(folder, "set_ftrace_pid", "no pid\n");
    put(folder, "tracing_cpumask", "1\n");
    put(folder, "tracing_on", "1\n");
    put(folder, "trace_clock", "local [global] mono\n");
    put(folder, "buffer_size_kb", "7 (expanded: 1408)\n");
    put(folder, "per_cpu/cpu0/stats", "entries: 0\noverrun: 0\n");
}

TEST(the_top_level_is_not_borrowed_from_anyone_who_uses_it)
{
    static const char *const uses[][3] = {{"current_tracer", "function", "current_tracer"},
                                          {"set_event", "sched:sched_switch", "set_event"},
                                          {"set_ftrace_filter", "schedule", "set_ftrace_filter"},
                                          {"set_ftrace_pid", "12", "set_ftrace_pid"},
                                          {"tracing_cpumask", "0", "tracing_cpumask"},
                                          {"per_cpu/cpu0/stats", "entries: 3", "'trace'"}};
    AUTO_FOLDER folder = make_folder();
    KP_AUTO_FREE char *file = kp_format("%s/state", folder.path);
    struct kp_top_level *top = NULL, *second = NULL;

    for (size_t i = 0; i < KP_COUNT(uses); i++) {
        put_unused_tracer(&folder);
        put(&folder, uses[i][0], uses[i][1]);
        assert_refused(kp_top_level_borrow(folder.top, file, "marker", &top), uses[i][2]);
        assert_true(kp_tracefs_holds(folder.top, "tracing_on", "1"));
        assert_false(kp_dir_has(folder.fd, "state"));
    }
    put_unused_tracer(&folder);
    assert_ok(kp_top_level_borrow(folder.top, file, "marker", &top));
    assert_refused(kp_top_level_borrow(folder.top, file, "marker", &second), "another kp_calls");
    assert_false(kp_top_level_recover(folder.top, file));
    put(&folder, "tracing_on", "1");
    put(&folder, "current_tracer", "function_graph");
    put(&folder, "set_ftrace_filter", "marker");
    assert_true(kp_top_level_is_untouched(top, "marker"));
    put(&folder, "set_ftrace_filter", "schedule");
    assert_false(kp_top_level_is_untouched(top, "marker"));
    kp_top_level_destroy(top);
    assert_false(kp_dir_has(folder.fd, "state"));
}

TEST(a_killed_traces_settings_are_put_back_unless_someone_has_taken_over)
{
    AUTO_FOLDER folder = make_folder();
    KP_AUTO_FREE char *file = kp_format("%s/state", folder.path);

    for (int taken_over = 0; taken_over < 2; taken_over++) {
        put(&folder, "state", "global 1408 1 marker\n");
        put(&folder, "current_tracer", "function_graph");
        put(&folder, "set_ftrace_filter", taken_over ? "schedule" : "marker\ndp_xmit [dpNic]");
        put(&folder, "trace_clock", "");
        assert_true(kp_top_level_recover(folder.top, file));
        assert_true(
            kp_tracefs_holds(folder.top, "set_ftrace_filter", taken_over ? "schedule" : ""));
        assert_true(kp_tracefs_holds(folder.top, "trace_clock", taken_over ? "" : "global"));
        assert_false(kp_dir_has(folder.fd, "state"));
    }
}

/* In an interrupt storm the buffers have overrun, and probes been skipped, before the start. */
static struct kp_tracer_losses lose_until(const char *stats, const char *profile)
{
    AUTO_FOLDER folder = make_folder();
    struct kp_probed_function function = {0};
    struct kp_tracer tracer = {
        .events = &(struct kp_instance){.dir = folder.top},
        .probes = {.top = folder.top, .group = "kprof_1", .functions = {&function, 1}}};

    put(&folder, "tracing_on", "0");
    put(&folder, "kprobe_events",
        "r512:kprof_1/back 0x1 f=\\0:u32\np:kprof_1/call 0x1 f=\\0:u32\n");
    put(&folder, "kprobe_profile", "  back 9 50\n  call 9 40\n");
    put(&folder, "per_cpu/cpu0/stats", "overrun: 4182720\ncommit overrun: 0\nread events: 100\n");
    tracer.buffers.records = 100;
    assert_ok(kp_tracer_start(&tracer));
    put(&folder, "kprobe_profile", profile);
    put(&folder, "per_cpu/cpu0/stats", stats);
    kp_tracer_stop(&tracer);
    tracer.buffers.records += 20;
    return kp_tracer_losses(&tracer);
}

TEST(losses_count_from_the_start_even_if_the_kernel_resets_its_totals)
{
    struct kp_tracer_losses plain =
        lose_until("overrun: 4182721\ncommit overrun: 2\ndropped events: 4\nread events: 120\n",
                   "  back 9 53\n  call 9 42\n");
    struct kp_tracer_losses reset =
        lose_until("overrun: 7\nread events: 20\n", "  back 9 1\n  call 9 0\n");
    struct kp_tracer_losses stolen =
        lose_until("overrun: 4182720\nread events: 121\n", "  back 9 50\n  call 9 40\n");

    assert_int_equal(plain.overruns, 7);
    assert_int_equal(plain.skipped_probes, 5);
    assert_false(plain.disturbed);
    assert_int_equal(reset.overruns, 7);
    assert_int_equal(reset.skipped_probes, 1);
    assert_true(reset.disturbed);
    assert_int_equal(stolen.overruns + stolen.skipped_probes, 0);
    assert_true(stolen.disturbed);
}

static const char *name_at(struct kp_live_symbols *symbols, uint64_t address, uint64_t time)
{
    struct kp_named_address named = kp_live_symbols_look_up(symbols, address, time);

    return named.symbol && named.sure ? named.symbol->name : "";
}

static void read_fake_machine(const struct folder *folder, struct kp_live_symbols *symbols)
{
    struct kp_host host = kp_host_live(NULL, NULL);

    host.root = folder->path;
    put(folder, "proc/kallsyms",
        "1000 T _stext\n1100 T schedule\n1200 T _etext\n"
        "50000 t b_work.isra.0\t[b]\n50800 t b_exit\t[b]\n50800 t cleanup_module\t[b]\n"
        "40000 t a_work.isra.0\t[a]\n"
        "50100 T b_init\t[b]\n50200 T a_init\t[a]\n");
    put(folder, "proc/modules", "b 8192 0 - Live 0x50000\na 8192 1 - Loading 0x40000\n");
    put(folder, "sys/module/a/sections/.text", "0x40000\n");
    put(folder, "sys/module/b/sections/.text", "0x50000\n");
    assert_ok(kp_live_symbols_read(symbols, &host));
}

TEST(freed_init_code_in_kallsyms_names_nothing)
{
    AUTO_FOLDER folder = make_folder();
    KP_CLEANUP(kp_live_symbols_release) struct kp_live_symbols symbols = {0};

    read_fake_machine(&folder, &symbols);
    assert_string_equal(name_at(&symbols, 0x1110, 1), "schedule");
    assert_string_equal(name_at(&symbols, 0x40010, 1), "a_work.isra.0");
    assert_string_equal(name_at(&symbols, 0x50210, 1), "b_work.isra.0");
    assert_string_equal(name_at(&symbols, 0x50810, 1), "b_exit");
    assert_string_equal(name_at(&symbols, 0x48000, 1), "");
    kp_live_symbols_unload(&symbols, "b", 5);
    assert_string_equal(name_at(&symbols, 0x50210, 6), "");
}

enum {
    TEXT = 0x100000,
    LOADER = 77
};

/* dp_poll has a call site, and dp_unseen has none. The symbol of a third function is missing. */
static struct kp_module *describe_module(uint32_t loader, bool symbols_left_out)
{
    struct kp_module *module = kp_module_create("dp", 1);

    module->loader = loader;
    module->symbols_left_out = symbols_left_out;
    module->ranges[KP_MODULE_TEXT] = (struct kp_address_range){TEXT, 0x1000};
    kp_module_add_section(module, ".text", TEXT);
    kp_module_finish(module);
    kp_module_add_symbol(module, "dp_poll", (struct kp_address_range){TEXT, 0x100}, 0);
    kp_module_add_symbol(module, "label", (struct kp_address_range){TEXT + 0x80, 0}, 0);
    kp_module_add_symbol(module, "dp_unseen", (struct kp_address_range){TEXT + 0x100, 0x100}, 0);
    module->has_call_sites = true;
    kp_vec_push(&module->call_sites, TEXT + 4);
    kp_vec_push(&module->call_sites, TEXT + 0x204);
    return module;
}

/* Traces a load by LOADER with a call of the first and the third function, and says what came of
 * it. */
static char *trace_load(struct kp_module *description)
{
    AUTO_FOLDER folder = make_folder();
    KP_CLEANUP(kp_live_symbols_release) struct kp_live_symbols symbols = {0};
    KP_CLEANUP(kp_call_counts_release) struct kp_call_counts counts = {0};
    KP_CLEANUP(kp_traced_modules_release) kp_traced_modules modules = {0};
    KP_CLEANUP(kp_new_modules_release) struct kp_new_modules new_modules = {0};
    KP_CLEANUP(kp_traced_functions_release)
    struct kp_traced_functions functions = {&(struct kp_function_choice){.flow = NULL}, &counts,
                                            &symbols};
    KP_CLEANUP(kp_resolver_release)
    struct kp_resolver resolver = {&modules, &functions, &new_modules,
                                   &(struct kp_kernel_threads){.bits.count = 0}};
    struct kp_trace_event events[] = {
        {KP_TRACE_MODULE_LOAD, .time = 10, .tid = LOADER, .name = "dp"},
        {KP_TRACE_CALL, .time = 11, .address = TEXT + 4},
        {KP_TRACE_CALL, .time = 12, .address = TEXT + 0x204}};
    struct kp_buf text = {0};

    read_fake_machine(&folder, &symbols);
    kp_vec_push(&new_modules.described, description);
    kp_vec_push(&modules,
                (struct kp_traced_module){.image = kp_image_make(KP_IMAGE_MODULE, NULL, "dp", NULL),
                                          .awaited = true,
                                          .exit_function = KP_NONE});
    for (size_t i = 0; i < KP_COUNT(events); i++)
        kp_resolver_resolve(&resolver, &events[i]);
    if (events[1].function != KP_NONE)
        kp_buf_printf(&text, "%s called, ", functions.list.at[events[1].function].symbol->name);
    KP_EACH(function, &functions.untraced)
        kp_buf_printf(&text, "%s %s, ", function->symbol, function->reason);
    if (modules.at[0].live && modules.at[0].live->stripping == KP_STRIPPED)
        kp_buf_puts(&text, "stripped, ");
    kp_buf_printf(&text, "%ju unnamed", (uintmax_t)resolver.unnamed_calls);
    return kp_buf_text(&text);
}

TEST(a_load_is_named_by_its_own_description_and_other_calls_are_counted)
{
    KP_AUTO_FREE char *stripped = trace_load(describe_module(LOADER, false));
    KP_AUTO_FREE char *cut_short = trace_load(describe_module(LOADER, true));
    KP_AUTO_FREE char *of_another_load = trace_load(describe_module(LOADER + 1, false));

    assert_string_equal(stripped, "dp_poll called, dp_unseen notrace, stripped, 0 unnamed");
    assert_string_equal(cut_short, "dp_poll called, dp_unseen notrace, 1 unnamed");
    assert_string_equal(of_another_load, "2 unnamed");
}

static void assert_globs(const char *functions, const char *wanted)
{
    struct kp_function_choice choice = {0};
    KP_AUTO_STRINGS struct kp_strings globs = {0};

    kp_strings_add_list(&choice.functions, functions);
    assert_ok(kp_function_choice_add_limit(&choice, " dp_xmit : 5 ms"));
    assert_int_equal(kp_function_choice_threshold(&choice, "dp_xmit.isra.0"), 5 * KP_MILLISECOND);
    kp_function_choice_list_globs(&choice, &globs);
    KP_AUTO_FREE char *text = kp_strings_join(&globs, " ");

    assert_string_equal(text, wanted);
    kp_strings_release(&choice.functions);
    kp_function_choice_release(&choice);
}

TEST(ftrace_is_given_only_globs_that_it_reads_as_the_user_meant)
{
    assert_globs("dp_rx*,dp_poll", "dp_rx* dp_poll* dp_xmit*");
    assert_globs("", "*");
    assert_globs("dp_poll:traceoff", "*");
    assert_globs("12", "*");
    assert_globs("init_module", "*");
    assert_globs("a,b,c,d", "*");
}

RUN_TESTS(cmocka_unit_test(records_are_read_by_the_kernels_own_layout),
          cmocka_unit_test(an_event_that_lacks_a_field_is_refused),
          cmocka_unit_test(the_cpus_buffers_are_read_in_order_and_a_loss_is_a_gap),
          cmocka_unit_test(the_top_level_is_not_borrowed_from_anyone_who_uses_it),
          cmocka_unit_test(a_killed_traces_settings_are_put_back_unless_someone_has_taken_over),
          cmocka_unit_test(losses_count_from_the_start_even_if_the_kernel_resets_its_totals),
          cmocka_unit_test(freed_init_code_in_kallsyms_names_nothing),
          cmocka_unit_test(a_load_is_named_by_its_own_description_and_other_calls_are_counted),
          cmocka_unit_test(ftrace_is_given_only_globs_that_it_reads_as_the_user_meant))
