/* A result of kp_calls on its way from the stored document to each output. */
#include <json-c/json.h>

#include "base/dir.h"
#include "render/calls.h"
#include "render/chrome_trace.h"
#include "render/summary.h"
#include "unit/unit.h"

#define SLOW_CALL(symbol, image, start, elapsed)                                                   \
    "{'symbol':'" symbol "','image':'" image "','start_ns':" start ",'elapsed_ns':" elapsed        \
    ",'returned':true,'comm':'pi\\u001bng','tid':7,'context':'process','caller':'dev_xmit',"

/* json-c takes single quotes too. */
/* clang-format off */
static const char document[] =
    "{'module':'dpNic,dpCore','tracer':'function_graph','exact':true,'duration_ns':1000000000,"
    "'start_ns':5,'overhead_ns':20000000,'slow_dropped':2,'notes':['warning\\u003a slowed','plain'],"
    "'modules':[{'name':'dpNic','build_id':'aa'},{'name':'dpCore'}],'rows':["
    "{'symbol':'dp_xmit','image':'dpNic','calls':14,'elapsed_p50_ns':1000,'elapsed_p99_ns':2000,"
    " 'elapsed_max_ns':40000000,'histogram':[{'from_ns':512,'to_ns':1024,'calls':10},"
    "   {'from_ns':4096,'to_ns':8192,'calls':4}],"
    " 'contexts':[{'context':'process','calls':10,'self_ns':900},"
    "   {'context':'softirq','calls':4,'self_ns':100,'too_short':true}]},"
    "{'symbol':'dp_wait','image':'dpCore','calls':1,"
    " 'contexts':[{'context':'process','calls':1,'self_ns':500}]}],"
    "'flows':[{'context':'process','calls':[{'depth':0,'symbol':'dp_xmit'}]}],"
    "'slow':[" SLOW_CALL("dp_xmit", "dpNic", "1800000000000000000", "40000000")
    " 'parts':[{'symbol':'dp_wait','kind':'sleep','ns':39000000},"
    "   {'symbol':'dp_xmit','kind':'cpu','ns':1000000}],"
    " 'tree':[{'depth':0,'symbol':'dp_xmit','calls':1,'cpu_ns':1000000},"
    "   {'depth':1,'symbol':'dp_wait','calls':1,'sleep_ns':39000000}],"
    " 'spans':[{'symbol':'dp_xmit','kind':'call','ns':40000001},"
    "   {'symbol':'dp_wait','kind':'call','offset_ns':1500,'ns':39000000},"
    "   {'symbol':'dp_wait','kind':'sleep','offset_ns':1500,'ns':39000000}]},"
    SLOW_CALL("dp_wait", "dpCore", "1800000000000001500", "39000000")
    " 'spans':[{'symbol':'dp_wait','kind':'call','ns':39000000},"
    "   {'symbol':'dp_wait','kind':'sleep','ns':39000000}]}],"
    "'slow_functions':[{'symbol':'dp_xmit','image':'dpNic','threshold_ns':5000000,'slow_calls':3,"
    "  'other_calls':10,'others':[{'depth':0,'symbol':'dp_xmit','calls':10,'cpu_ns':4000},"
    "   {'depth':1,'symbol':'dp_map','calls':25,'cpu_ns':6000}]},"
    " {'symbol':'dp_wait','image':'dpCore','slow_calls':1}]}";
/* clang-format on */

static char *render(const char *text, enum kp_output_format format)
{
    KP_AUTO_CALLS_RESULT struct kp_calls_result result = {0};
    char *output;
    size_t size;
    FILE *out = open_memstream(&output, &size);

    assert_ok(kp_calls_result_decode(text, &result));
    kp_calls_write(out, &result, format, true);
    fclose(out);
    return output;
}

static void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in:\n%s", part, text);
}

TEST(the_table_is_sorted_by_cost_and_marks_what_is_too_short)
{
    KP_AUTO_FREE char *text = render(document, KP_FORMAT_TEXT);
    KP_AUTO_FREE char *csv = render(document, KP_FORMAT_CSV);

    assert_has(text, "Calls in dpNic (build aa), dpCore (build unknown) for 1.000 s");
    assert_has(text, "added about 20.0 ms of CPU time, as much as 2.0%");
    assert_has(text, "\nNote: plain\nWarning: slowed\n");
    assert_has(text, "softirq  dp_xmit [dpNic] (too short to trust)\n");
    assert_string_equal(csv, "calls,total_ns,self_ns,mean_ns,p99_ns,max_ns,away_ns,context,symbol,"
                             "image,elapsed_p50_ns,elapsed_p99_ns,elapsed_max_ns,too_short\n"
                             "10,0,900,0,0,0,0,process,dp_xmit,dpNic,,,,\n"
                             "1,0,500,0,0,0,0,process,dp_wait,dpCore,,,,\n"
                             "4,0,100,0,0,0,0,softirq,dp_xmit,dpNic,,,,total\n");
}

TEST(a_histogram_shows_its_empty_buckets)
{
    KP_AUTO_FREE char *text = render(document, KP_FORMAT_TEXT);

    assert_has(text, "1.00us   2.00us   40.0ms   dp_xmit [dpNic]\n");
    assert_has(text, "512ns    1.02us   10        ########################################\n"
                     "1.02us   2.05us   0\n"
                     "2.05us   4.10us   0\n"
                     "4.10us   8.19us   4         ################\n");
}

TEST(the_slowest_call_stands_beside_the_typical_one)
{
    KP_AUTO_FREE char *text = render(document, KP_FORMAT_TEXT);

    assert_has(text, "3 of 13 calls of dp_xmit took longer than 5.00 ms");
    assert_has(text, "1 of 1 call of dp_wait");
    assert_has(text, "The slowest 2 are kept, and 2 more only counted");
    assert_has(text, "asleep in dp_wait (98%)");
    assert_has(text, "pi\\x1bng/7");
    assert_has(text, "slowest   calls  typical   calls    where the time went\n"
                     "40.0ms    1      1.00us    1        dp_xmit\n"
                     "1.00ms           400ns                (running)\n"
                     "39.0ms    1      -                    dp_wait\n"
                     "39.0ms           -                      (asleep)\n"
                     "-                600ns     2.5        dp_map\n");
}

TEST(a_document_reads_back_as_it_was_written)
{
    KP_AUTO_FREE char *first = render(document, KP_FORMAT_JSON);
    KP_AUTO_FREE char *second = render(first, KP_FORMAT_JSON);
    KP_AUTO_FREE char *old = render("{'rows':[{'calls':3}]}", KP_FORMAT_JSON);

    assert_string_equal(first, second);
    assert_has(first, "\"start_ns\": 1800000000000001500");
    assert_has(first, "\"symbol\": \"dp_xmit\"\n        }"); /* a flow's call that has no time */
    assert_has(old, "\"calls\": 3");
    assert_null(strstr(old, "elapsed")); /* format 1 has no such time, not a time of zero */
}

TEST(a_result_of_format_1_has_the_same_columns)
{
    KP_AUTO_FREE char *csv = render(
        "{'module':'dp','rows':[{'symbol':'f','contexts':[{'context':'process','calls':3}]}]}",
        KP_FORMAT_CSV);

    assert_has(csv, "too_short\n3,0,0,0,0,0,0,process,f,dp,,,,\n");
}

TEST(sentences_are_made_from_the_stored_codes)
{
    KP_AUTO_FREE char *json =
        render("{'notes':['older words'],'remarks':[{'code':'never-loaded','arguments':['dp']},"
               "{'code':'too-deep'},{'code':'yet-to-come'}]}",
               KP_FORMAT_JSON);

    assert_has(json, "\"dp was never loaded\"");
    assert_has(json, "\"? calls were nested");
    assert_has(json, "a newer kprof");
    assert_null(strstr(json, "older words"));
}

static bool was_looked_at(const char *text, const char *module)
{
    KP_CLEANUP(kp_scratch_release) struct kp_scratch scratch;
    KP_AUTO_CALLS_RESULT struct kp_calls_result result = {0};
    KP_AUTO(kp_session) session = NULL;
    KP_AUTO_SLOW_CALLS struct kp_stored_slow_calls slow = {0};
    KP_AUTO_STRINGS struct kp_strings modules = {0};

    assert_ok(kp_scratch_open(&scratch));
    assert_ok(kp_calls_result_decode(text, &result));
    assert_ok(kp_calls_result_save(&result, scratch.path));
    assert_ok(kp_session_open(scratch.path, KP_CURRENT, &session));
    kp_strings_add(&modules, module);
    kp_stored_slow_calls_add(&slow, session, &modules, NULL);
    assert_int_equal(slow.calls.count, 0);
    return slow.looked;
}

TEST(a_trace_that_found_no_slow_call_has_still_looked)
{
    static const char clean[] = "{'module':'a,b','remarks':[],"
                                "'modules':[{'name':'a','slow_calls_sought':true},{'name':'b'}]}";
    static const char format_2[] = "{'module':'a','modules':[{'name':'a'}],"
                                   "'slow_functions':[{'image':'a','other_calls':5}]}";

    assert_true(was_looked_at(clean, "a"));
    assert_false(was_looked_at(clean, "b"));
    assert_true(was_looked_at(format_2, "a"));
}

TEST(a_document_that_is_damaged_anywhere_is_refused_or_shown)
{
    static const char *const junk[] = {"null", "-1", "18446744073709551615", "[[]]", "{}", "'x'"};
    size_t shown = 0;

    assert_refused(kp_calls_result_decode("[]", &(struct kp_calls_result){0}), "no sense");
    for (const char *colon = document; (colon = strchr(colon + 1, ':'));) {
        for (size_t i = 0; i < KP_COUNT(junk); i++, shown++) {
            KP_AUTO_FREE char *damaged =
                kp_format("%.*s:%s,'was'%s", (int)(colon - document), document, junk[i], colon);
            KP_AUTO_FREE char *text = render(damaged, KP_FORMAT_TEXT);

            assert_has(text, "Calls in ");
        }
    }
    assert_true(shown > 500);
}

static char *describe_slices(const struct kp_stored_slow_calls *slow)
{
    KP_AUTO_FREE char *output = NULL;
    size_t size;
    FILE *out = open_memstream(&output, &size);
    struct kp_buf text = {0};

    kp_chrome_trace_write(out, slow, &(struct kp_stalls){0});
    fclose(out);
    struct json_object *trace = json_tokener_parse(output);
    struct json_object *events = json_object_object_get(trace, "traceEvents");

    for (size_t i = 0; i < json_object_array_length(events); i++) {
        struct json_object *event = json_object_array_get_idx(events, i);

        for (const char *const *key = (const char *[]){"name", "cat", "ts", "dur", NULL};
             *key && json_object_object_get(event, "dur"); key++)
            kp_buf_printf(&text, "%s%s",
                          json_object_get_string(json_object_object_get(event, *key)),
                          key[1] ? " " : ";");
    }
    json_object_put(trace);
    return kp_buf_text(&text);
}

TEST(stored_slow_calls_are_listed_and_written_for_perfetto)
{
    char path[] = "/tmp/kprof-calls-XXXXXX";
    KP_AUTO_FD int parent = open("/tmp", O_RDONLY | O_DIRECTORY);
    KP_AUTO_CALLS_RESULT struct kp_calls_result result = {0};
    KP_AUTO(kp_session) session = NULL;
    KP_AUTO_SLOW_CALLS struct kp_stored_slow_calls all = {0};
    KP_AUTO_SLOW_CALLS struct kp_stored_slow_calls core = {0};
    KP_AUTO_STRINGS struct kp_strings modules = {0};

    assert_non_null(mkdtemp(path));
    assert_ok(kp_calls_result_decode(document, &result));
    assert_ok(kp_calls_result_save(&result, path));
    assert_ok(kp_session_open(path, KP_CURRENT, &session));
    kp_strings_add(&modules, "./dpCore.ko");
    kp_stored_slow_calls_add(&all, session, NULL, NULL);
    kp_stored_slow_calls_add(&core, session, &modules, NULL);
    kp_dir_remove(parent, kp_basename(path));
    KP_AUTO_FREE char *slices = describe_slices(&all);

    assert_string_equal(slices, "dp_xmit slow 0.000 40000.001;dp_wait slow 1.500 39000.000;"
                                "sleep sleep 1.500 39000.000;");
    assert_int_equal(all.dropped, 2);
    assert_int_equal(core.calls.count, 1);
    assert_int_equal(core.dropped, 0);
    assert_string_equal(core.calls.at[0]->symbol, "dp_wait");
}

TEST(the_summary_of_slow_calls_alone_has_no_duration_and_shows_each_result)
{
    char path[] = "/tmp/kprof-calls-XXXXXX";
    KP_AUTO_FD int parent = open("/tmp", O_RDONLY | O_DIRECTORY);
    KP_AUTO_CALLS_RESULT struct kp_calls_result result = {0}, later = {0};
    struct kp_selection selection = {.options = &(struct kp_selection_options){.since = NULL},
                                     .session_dir = mkdtemp(path)};
    KP_AUTO_SUMMARY struct kp_summary summary = {0};

    assert_ok(kp_calls_result_decode(document, &result));
    assert_ok(
        kp_calls_result_decode("{'module':'dpCore','start_ns':9000000000,'rows':[]}", &later));
    assert_ok(kp_calls_result_save(&result, path));
    assert_ok(kp_calls_result_save(&later, path));
    assert_ok(kp_summary_compute(&summary, &selection));
    kp_dir_remove(parent, kp_basename(path));
    assert_int_equal(summary.header.setup.count, 0);
    assert_null(summary.header.totals);
    assert_int_equal(summary.findings.count, 2);
    assert_has(summary.findings.at[0].command, "kp_calls --show dpNic");
    assert_has(summary.findings.at[1].command,
               "kp_export --format=chrome -o slow-calls.json dpCore");
}

/* Its first finding, as "MILLISECONDS: TEXT". */
static char *summarize_counted_calls(const char *comm)
{
    /* clang-format off */
    static const char counted[] =
        "{'module':'dpNic','modules':[{'name':'dpNic'}],'start_ns':5,'slow':["
        SLOW_CALL("dp_xmit", "dpNic", "1800000000000000000", "40000000") "'cpu':0}],"
        "'slow_functions':[{'symbol':'dp_xmit','image':'dpNic','threshold_ns':5000000,"
        " 'slow_calls':300,'slow_ns':2000000000}]}";
    /* clang-format on */
    char path[] = "/tmp/kprof-calls-XXXXXX";
    KP_AUTO_FD int parent = open("/tmp", O_RDONLY | O_DIRECTORY);
    KP_AUTO_CALLS_RESULT struct kp_calls_result result = {0};
    KP_AUTO_STRINGS struct kp_strings comms = {0};
    struct kp_selection selection = {.options = &(struct kp_selection_options){.since = NULL},
                                     .session_dir = mkdtemp(path)};
    KP_AUTO_SUMMARY struct kp_summary summary = {0};

    if (comm)
        kp_strings_add(&comms, comm);
    selection.values[KP_TAG_COMM] = comms;
    assert_ok(kp_calls_result_decode(counted, &result));
    assert_ok(kp_calls_result_save(&result, path));
    KP_AUTO(kp_error) error = kp_summary_compute(&summary, &selection);

    kp_dir_remove(parent, kp_basename(path));
    if (!summary.findings.count)
        return kp_strdup("none");
    return kp_format("%ju: %s", (uintmax_t)(summary.findings.at->time / KP_MILLISECOND),
                     summary.findings.at->text);
}

TEST(the_summary_counts_slow_calls_whole_and_follows_the_selection)
{
    KP_AUTO_FREE char *all = summarize_counted_calls(NULL), *part = summarize_counted_calls("pi*"),
                      *other = summarize_counted_calls("nobody");

    assert_has(all, "2000: 300 calls were slow");
    assert_has(part, "40: 1 call was slow");
    assert_has(part, "the least that they took");
    assert_string_equal(other, "none");
}

RUN_TESTS(cmocka_unit_test(the_summary_counts_slow_calls_whole_and_follows_the_selection),
          cmocka_unit_test(the_table_is_sorted_by_cost_and_marks_what_is_too_short),
          cmocka_unit_test(a_histogram_shows_its_empty_buckets),
          cmocka_unit_test(the_slowest_call_stands_beside_the_typical_one),
          cmocka_unit_test(a_document_reads_back_as_it_was_written),
          cmocka_unit_test(a_result_of_format_1_has_the_same_columns),
          cmocka_unit_test(sentences_are_made_from_the_stored_codes),
          cmocka_unit_test(a_trace_that_found_no_slow_call_has_still_looked),
          cmocka_unit_test(a_document_that_is_damaged_anywhere_is_refused_or_shown),
          cmocka_unit_test(stored_slow_calls_are_listed_and_written_for_perfetto),
          cmocka_unit_test(the_summary_of_slow_calls_alone_has_no_duration_and_shows_each_result))
