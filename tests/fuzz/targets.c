#include "fuzz/targets.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/dir.h"
#include "base/unicode.h"
#include "board/batch_codec.h"
#include "control/config_file.h"
#include "daemon/board/remote_store.h"
#include "daemon/control/requests.h"
#include "daemon/source/device_counters.h"
#include "daemon/source/kernel_messages.h"
#include "image/proc_text.h"
#include "profile/select/selection.h"
#include "store/archive/bundle.h"
#include "store/format/block_codec.h"
#include "store/format/block_projection.h"
#include "store/format/manifest_file.h"
#include "store/format/push_cursor.h"
#include "store/format/rollup.h"
#include "store/repair/recovery.h"
#include "store/retention/retention_plan.h"
#include "store/session/kept.h"
#include "view/stalls/activity.h"

static const struct kp_image module = {KP_IMAGE_MODULE, {2, {1, 2}}, "dpNic", "/x/dpNic.ko"};

static void seed_file(struct kp_buf *input)
{
    const struct kp_region region = kp_region_make(&module, ".text");
    const struct kp_frame frames[] = {{&region, 5}, {&region, 300}};
    KP_AUTO(kp_block) block = kp_block_create();

    for (uint32_t i = 0; i < 2; i++)
        kp_block_add(block, &(struct kp_sample){frames + i,
                                                2 - i,
                                                &(struct kp_task){i, i, "t", "p"},
                                                &(struct kp_event_info){"e", .period = 9},
                                                {i, i + 1},
                                                i,
                                                KP_CONTEXT_SOFTIRQ,
                                                3,
                                                27});
    kp_container_put_file_header(input, KP_FILE_SAMPLES);
    kp_block_encode(block, input);
}

static int memory_file(const struct kp_buf *input)
{
    KP_AUTO_FD int fd = memfd_create("fuzz", 0);

    return kp_write_all(fd, input->data, input->size) ? kp_take_fd(&fd) : -1;
}

static bool parse_file(struct kp_buf *input)
{
    KP_AUTO_FD int fd = memory_file(input);
    KP_AUTO_CONTAINER struct kp_container_reader reader = {0};
    bool sound = kp_succeeded(kp_container_open(&reader, fd, KP_FILE_SAMPLES, input->size));

    while (kp_container_more(&reader)) {
        KP_AUTO(kp_block) block = kp_block_create();
        sound &= kp_succeeded(kp_block_read_head(block, &reader)) &&
                 kp_succeeded(kp_block_read_body(block, &reader));
    }
    return sound;
}

/* Checksums stop a fuzzer, so a block is also given as its head and body. */
static void seed_block(struct kp_buf *input)
{
    KP_AUTO_BUF struct kp_buf file = {0};
    KP_AUTO_CONTAINER struct kp_container_reader reader = {0};

    seed_file(&file);
    KP_AUTO_FD int fd = memory_file(&file);
    if (!kp_succeeded(kp_container_open(&reader, fd, KP_FILE_SAMPLES, file.size)) ||
        !kp_succeeded(kp_container_next(&reader)) || !kp_succeeded(kp_container_read_body(&reader)))
        abort();
    kp_buf_blob(input, reader.head.data, reader.head.size);
    kp_buf_append(input, reader.body.data, reader.body.size);
}

static bool parse_block(struct kp_buf *input)
{
    struct kp_cursor body = kp_cursor_over(input->data, input->size), head = kp_cursor_blob(&body);
    KP_AUTO(kp_block) block = kp_block_create();
    KP_AUTO(kp_block) copy = kp_block_create();
    KP_AUTO_BUF struct kp_buf encoded = {0};

    if (!kp_block_decode_head(block, &(struct kp_buf){(uint8_t *)head.at, head.left, 0}) ||
        !kp_block_decode_body(block, &(struct kp_buf){(uint8_t *)body.at, body.left, 0}))
        return false;
    kp_block_project(copy, block, &(struct kp_block_key){0});
    if (copy->samples != block->samples)
        abort();
    kp_block_encode(copy, &encoded);
    return true;
}

static void seed_journal(struct kp_buf *input)
{
    kp_journal_put(
        input, &(struct kp_journal_entry){KP_JOURNAL_LOAD, 5, 0, "dpNic", module.id, {1, 2, 3, 4}});
    kp_journal_put(input, &(struct kp_journal_entry){KP_JOURNAL_SLICE, 9, 7, .values = {300}});
}

static void check_journal_entry(void *context __attribute__((unused)),
                                const struct kp_journal_entry *entry)
{
    if (entry->type >= KP_JOURNAL_TYPES || !memchr(entry->text, 0, sizeof entry->text))
        abort();
}

static bool parse_journal(struct kp_buf *input)
{
    return kp_journal_decode(input, check_journal_entry, NULL);
}

static void seed_rollup(struct kp_buf *input)
{
    KP_AUTO_ROLLUP struct kp_rollup rollup = {0};

    kp_names_add(&rollup.files, "a.s1.kps");
    kp_names_add(&rollup.files, "b.s1.kps");
    for (int i = 0; i < 2; i++)
        kp_vec_push(&rollup.items, (struct kp_rollup_item){900, 9, {1, 2}, {{24, 50, 7}}});
    kp_rollup_encode(&rollup, input);
}

static bool parse_rollup(struct kp_buf *input)
{
    KP_AUTO_ROLLUP struct kp_rollup rollup = {0};
    KP_AUTO_BUF struct kp_buf encoded = {0};

    if (!kp_rollup_decode(&rollup, input, 100))
        return false;
    KP_EACH(item, &rollup.items)
        for (size_t i = 0; i < KP_ROLLUP_LEVELS; i++)
            if (item->levels[i].size > 100 || item->levels[i].offset > 100 - item->levels[i].size)
                abort();
    kp_rollup_encode(&rollup, &encoded);
    return true;
}

static void seed_manifest(struct kp_buf *input)
{
    KP_AUTO_MANIFEST struct kp_manifest manifest = {.sequence = 3, .next_segment = 4};

    kp_vec_push(&manifest.segments,
                (struct kp_session_segment){0, 2, 1, {1, 2}, 1, KP_SEGMENT_CLOSED});
    kp_vec_push(&manifest.segments, (struct kp_session_segment){3, 3, 1, {2, 3}, 1});
    kp_vec_push(&manifest.journal, (struct kp_stored_file){0, 2, 2, 90, 1});
    kp_vec_push(&kp_manifest_entry(&manifest, &module)->files,
                (struct kp_stored_file){3, 3, 0, 90, 9});
    kp_manifest_retire(&manifest, kp_strdup("journal.s1"));
    kp_manifest_add_run(
        &manifest,
        &(struct kp_run){1, 2, "host", .events = {&(struct kp_event_info){"e"}, 1, 0},
                         .notes = {.at = KP_RUN_NOTE(KP_NOTE_MISSED_LOAD, "n"), .count = 1}});
    kp_manifest_encode(&manifest, input);
}

static bool parse_manifest(struct kp_buf *input)
{
    KP_AUTO_MANIFEST struct kp_manifest manifest = {0};
    bool sound = kp_manifest_decode(&manifest, input);

    KP_EACH(entry, &manifest.entries) {
        KP_AUTO_FREE char *name = kp_stored_file_name(&entry->image, &(struct kp_stored_file){0});
        if (strchr(name, '/') != strrchr(name, '/') || strstr(name, "/."))
            abort();
    }
    /* Whatever is accepted, retention can plan on it. */
    if (sound && kp_retention_plan(&(struct kp_retention_state){.limit = 200}, &manifest).last >
                     manifest.segments.count)
        abort();
    return sound;
}

static bool parse_file_name(struct kp_buf *input)
{
    struct kp_stored_file file, again;

    if (!kp_stored_file_parse_name((char *)input->data, &file))
        return false;
    KP_AUTO_FREE char *name = kp_stored_file_name(&module, &file);

    if (!kp_stored_file_parse_name(name, &again) || memcmp(&file, &again, sizeof file) != 0)
        abort();
    return true;
}

static bool parse_push_cursor(struct kp_buf *input)
{
    KP_CLEANUP(kp_push_cursor_release) struct kp_push_cursor cursor = {.fd = -1};

    return kp_push_cursor_decode(&cursor, input) && !cursor.fresh;
}

/* The input is the only file of a session that has lost its manifest. */
static bool parse_lone_file(struct kp_buf *input)
{
    static struct kp_scratch scratch; /* it is removed when the process ends */
    KP_AUTO_FREE char *name = kp_stored_file_name(&module, &(struct kp_stored_file){0}),
                      *warning = NULL;
    KP_AUTO_MANIFEST struct kp_manifest manifest = {0};
    KP_AUTO_MANIFEST struct kp_manifest again = {0};
    KP_AUTO_BUF struct kp_buf encoded = {0};

    if (!scratch.path && !kp_succeeded(kp_scratch_open(&scratch)))
        abort();
    KP_AUTO_FD int fd = kp_dir_open(scratch.dir, name, O_WRONLY | O_CREAT);

    if (!kp_write_all(fd, input->data, input->size) || ftruncate(fd, (off_t)input->size) != 0)
        abort();
    if (!kp_succeeded(kp_manifest_recover(scratch.dir, &manifest, &warning)))
        return false;
    kp_manifest_encode(&manifest, &encoded);
    if (!kp_manifest_decode(&again, &encoded))
        abort();
    return manifest.entries.count;
}

static bool parse_snapshot(struct kp_buf *input)
{
    KP_AUTO_SYMTAB struct kp_symtab table = {0};

    return kp_snapshot_decode(input, &table) && kp_symtab_find(&table, ".text", 9);
}

static bool parse_request(struct kp_buf *input)
{
    struct request request;
    bool from_owner = input->size % 2;
    bool sound = kp_succeeded(request_parse((char *)input->data, from_owner, &request));

    if (sound && request.verb >= REQUEST_SAVE && !from_owner)
        abort();
    return sound &&
           (request.verb != REQUEST_SAVE || kp_succeeded(kp_check_session_name(request.argument)));
}

static bool parse_event(struct kp_buf *input)
{
    struct kp_event event;
    bool sound = kp_succeeded(kp_event_parse((char *)input->data, &event));

    if (sound && !event.info.period && !event.info.rate)
        abort();
    return sound;
}

static bool parse_selection(struct kp_buf *input)
{
    KP_AUTO_SELECTION struct kp_selection selection = {
        .options = &(struct kp_selection_options){.no_idle = true}};
    bool sound = true;
    KP_AUTO_VEC kp_moments moments = {0};

    for (char *rest = (char *)input->data, *word; (word = strsep(&rest, "\n"));)
        sound &= kp_succeeded(kp_selection_add(&selection, word));
    KP_EACH(text, &selection.values[KP_TAG_SINCE])
        sound &= kp_parse_moment(*text, 1800000000 * KP_SECOND, 1800000000 * KP_SECOND, &moments);
    KP_EACH(text, &selection.values[KP_TAG_IMAGE])
        sound &= kp_image_matches(&module, *text);
    return sound && kp_selection_takes_cpu(&selection, 3) &&
           kp_selection_takes_task(&selection, &(struct kp_task){1, 1, "t", "p"}) &&
           kp_selection_takes_event(&selection, &(struct kp_event_info){"e"});
}

static bool parse_proc_text(struct kp_buf *input)
{
    struct kp_ksym symbol;
    struct kp_listed_module listed;
    struct kp_listed_mapping mapping;
    char *rest = (char *)input->data, *first = strsep(&rest, "\n"), *second = strsep(&rest, "\n");
    struct kp_host host = kp_host_live(NULL, NULL);
    struct device_counters devices = {.interfaces = {memory_file(input)},
                                      .disks = {memory_file(input)},
                                      .namespaces = {.host = &host, .search_at = KP_FOREVER}};
    KP_AUTO_BUF struct kp_buf journal = {0};

    device_counters_read(&devices, &journal, (struct kp_slice){0});
    device_counters_close(&devices);
    bool sound = kp_parse_ksym(first, &symbol);
    sound &= second && kp_parse_listed_module(second, &listed);
    return rest && kp_parse_listed_mapping(rest, &mapping) && sound;
}

static bool parse_config(struct kp_buf *input)
{
    struct kp_recording_options options = kp_recording_options_defaults();
    struct kp_cli cli = {.groups = {{kp_recording_options_table(), &options}}};
    KP_AUTO_STRINGS struct kp_strings specs = {0};
    bool sound = kp_buf_to_utf8(input) &&
                 kp_succeeded(kp_config_apply(&cli, kp_buf_text(input), "conf")) &&
                 kp_succeeded(kp_recording_options_events(&options, &specs));

    kp_cli_release(&cli);
    return sound;
}

static void seed_commit(struct kp_buf *input)
{
    KP_AUTO_BUF struct kp_buf block = {0}, body = {0};
    KP_AUTO(kp_batch) batch = kp_batch_create();

    seed_block(&block);
    struct kp_cursor rest = kp_cursor_of(&block), head = kp_cursor_blob(&rest);

    kp_vec_push(&batch->blocks, kp_block_create());
    kp_block_decode_head(*batch->blocks.at, &(struct kp_buf){(uint8_t *)head.at, head.left, 0});
    kp_block_decode_body(*batch->blocks.at, &(struct kp_buf){(uint8_t *)rest.at, rest.left, 0});
    seed_journal(&batch->journal);
    kp_batch_add_load(batch, &module, 1);
    KP_PUT_NUMBERS(&body, 0, 0, 1, SESSION_GOES_ON, 0, 0, 0);
    kp_batch_encode(&body, batch);
    kp_buf_u8(input, KP_MESSAGE_COMMIT);
    kp_buf_u32(input, (uint32_t)body.size);
    kp_buf_u32(input, 0);
    kp_buf_append(input, body.data, body.size);
}

/* From a board. Encoding the batch again splits its blocks, as the writer would. */
static bool parse_commit(struct kp_buf *input)
{
    KP_CLEANUP(kp_link_release) struct kp_link link = kp_link_over(-1);
    KP_CLEANUP(store_job_release) struct store_job job = {0};
    KP_AUTO_MESSAGE struct kp_message message = {0};
    KP_AUTO_BUF struct kp_buf again = {0};

    kp_buf_append(&link.incoming, input->data, input->size);
    if (!kp_succeeded(kp_link_take(&link, &message)) || !remote_store_get_job(&message.body, &job))
        return false;
    if (job.commit.batch)
        kp_batch_encode(&again, job.commit.batch);
    return true;
}

static void seed_stretch(struct kp_buf *input)
{
    const struct kp_region region = kp_region_make(&module, ".text");
    KP_AUTO(kp_stretch) stretch = kp_stretch_create();

    kp_block_add_image(stretch->tables, kp_kinds[KP_STACK_STALLS].file);
    stretch->task = kp_block_add_task(stretch->tables, &(struct kp_task){1, 1, "t", "p"});
    stretch->owner = kp_stretch_add_stack(stretch, &(struct kp_frame){&region, 5}, 1);
    stretch->slow = (struct kp_subject){.start = 100, .elapsed = 900, .request = 1};
    for (unsigned type = 0; type < KP_HAPPENINGS; type++)
        kp_vec_push(&stretch->events, (struct kp_stretch_event){.time = 100U + 50U * type,
                                                                .value = 1,
                                                                .type = (uint8_t)type});
    kp_stretch_encode(stretch, input);
}

static bool parse_stretch(struct kp_buf *input)
{
    KP_AUTO(kp_stretch) stretch = kp_stretch_decode(input);

    if (!stretch)
        return false;
    KP_AUTO_ACTIVITY struct kp_activity slow = kp_activity_make(stretch, &stretch->slow),
                                        typical = kp_activity_make(stretch, &stretch->typical);

    return true;
}

static bool parse_kernel_message(struct kp_buf *input)
{
    KP_AUTO_FREE char *label = kernel_message_label(kp_buf_text(input));

    return label;
}

const struct fuzz_target fuzz_targets[] = {
    {"stretch", parse_stretch, NULL, seed_stretch},
    {"kernel_message", parse_kernel_message,
     "4,339,5140900,-;eth0: transmit timed out\n SUBSYSTEM=net\n"},
    {"commit", parse_commit, NULL, seed_commit},
    {"file", parse_file, NULL, seed_file},
    {"block", parse_block, NULL, seed_block},
    {"journal", parse_journal, NULL, seed_journal},
    {"manifest", parse_manifest, NULL, seed_manifest},
    {"rollup", parse_rollup, NULL, seed_rollup},
    {"recovery", parse_lone_file, NULL, seed_file},
    {"file_name", parse_file_name, "modules/dpNic-0102.s3-5.g812.kps"},
    {"push_cursor", parse_push_cursor,
     "kprof push cursor, version 2, last sent at 01800000003000000000\n"
     "01800000000000000000 000000000003267914345 01800000003000000000\n"},
    {"snapshot", parse_snapshot, "\1\5.text\1\200\200\200\200\200\200\200\200\200\2\20\40\1f\1c"},
    {"request", parse_request, "mark a label"},
    {"event", parse_event, "CPU_CLK_UNHALTED:997hz:0:1:1"},
    {"selection", parse_selection,
     "dpNic.ko\ncpu:0,2-3\ntid:1\ncomm:t*\nevent:e\nbuild:0102\nsince:2027-01-15 "
     "07:00:01.5+01:00\nsince:1h2m ago"},
    {"proc", parse_proc_text,
     "ffffffffc0000000 t f\t[eth0:] 1 2\nm 1 0 - Live 0xffffffffc0000000 (O)\n400000-401000 r-xp "
     "00000000 08:01 12 /bin/x"},
    {"config", parse_config,
     "# c\r\n--event = \"cycles:100,000\" # c\nMAX_SIZE: 1.5 GiB\nflush-interval "
     "2s\nctr0-event=cs\nkernel-only\n"},
    {0},
};

void fuzz_seed(const struct fuzz_target *target, struct kp_buf *input)
{
    if (target->seed)
        kp_buf_puts(input, target->seed);
    else
        target->make_seed(input);
}

bool fuzz_parse(const struct fuzz_target *target, const uint8_t *bytes, size_t size)
{
    /* No spare capacity, so that a sanitizer sees a read past the end. */
    KP_AUTO_BUF struct kp_buf input = {kp_alloc(size + 1, 1), size, size + 1};

    if (size)
        memcpy(input.data, bytes, size);
    return target->parse(&input);
}
