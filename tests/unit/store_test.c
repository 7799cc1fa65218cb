#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "base/dir.h"
#include "helpers/stage.h"
#include "image/unpack.h"
#include "store/archive/bundle.h"
#include "store/format/block_codec.h"
#include "store/format/block_projection.h"
#include "store/format/calls_file.h"
#include "store/format/manifest_file.h"
#include "store/repair/repair.h"
#include "store/repair/verify.h"
#include "unit/unit.h"

/* A sum over samples that depends on every dimension and frame, but on no order. */
static uint64_t digest(const struct kp_block *block)
{
    uint64_t sum = 0;

    KP_EACH(row, &block->rows) {
        const struct kp_group *group = &block->groups.at[row->group];
        uint64_t hash = kp_hash_bytes(kp_hash_pair(group->cpu, group->context),
                                      &block->tasks.at[group->task], sizeof(struct kp_task));
        hash = kp_hash_bytes(hash, &block->slices.at[group->slice], sizeof(struct kp_slice));
        hash = kp_hash_bytes(hash, &block->events.at[group->event], sizeof(struct kp_event_info));
        for (uint32_t node = row->node; node != KP_NONE; node = block->nodes.at[node].parent)
            hash =
                kp_hash_mix(kp_hash_mix(hash, block->regions.at[block->nodes.at[node].region].hash),
                            block->nodes.at[node].offset);
        sum += hash * row->count + kp_hash_mix(hash, 1) * row->weight;
    }
    return sum;
}

/* Innermost frames lie in the first `hit` regions, of which the third is another image's. */
static struct kp_block *random_block(uint64_t seed, size_t depth_limit, size_t hit)
{
    static const struct kp_image images[] = {{KP_IMAGE_MODULE, {1, {1}}, "m", ""},
                                             {KP_IMAGE_KERNEL, {1, {2}}, "k", ""}};
    const struct kp_region regions[] = {kp_region_make(images, ".text"),
                                        kp_region_make(images, ".init.text"),
                                        kp_region_make(images + 1, "")};
    const struct kp_event_info events[] = {{"a", .period = 1000}, {"b", .rate = 997}};
    struct kp_block *block = kp_block_create();
    struct kp_frame frames[KP_DEEPEST_STACK + 1];

    for (uint64_t left = 1 + random_below(&seed, 300); left; left--) {
        size_t depth =
            depth_limit > KP_DEEPEST_STACK ? depth_limit : 1 + random_below(&seed, depth_limit);
        struct kp_task task = {(uint32_t)random_below(&seed, 3),
                               UINT32_MAX - (uint32_t)random_below(&seed, 3), "t", "p"};
        uint64_t start = random_below(&seed, 4) << 60;

        for (size_t i = 0; i < depth; i++)
            frames[i] = (struct kp_frame){&regions[random_below(&seed, i ? 3 : hit)],
                                          random_below(&seed, 3) << random_below(&seed, 2) * 62};
        kp_block_add(block, &(struct kp_sample){frames,
                                                depth,
                                                &task,
                                                &events[random_below(&seed, 2)],
                                                {start, start + 5},
                                                (uint32_t)random_below(&seed, 2) * 4095,
                                                (enum kp_context)random_below(&seed, KP_CONTEXTS),
                                                1 + (random_below(&seed, 2) << 40),
                                                random_below(&seed, 5000)});
    }
    return block;
}

static int memory_file(const struct kp_buf *bytes)
{
    int fd = memfd_create("test", 0);

    assert_true(kp_write_all(fd, bytes->data, bytes->size));
    return fd;
}

static struct kp_error *read_back(const struct kp_buf *file, struct kp_block *block)
{
    KP_AUTO_FD int fd = memory_file(file);
    KP_AUTO_CONTAINER struct kp_container_reader reader = {0};

    KP_TRY(kp_container_open(&reader, fd, KP_FILE_SAMPLES, file->size));
    KP_TRY(kp_block_read_head(block, &reader));
    return kp_block_read_body(block, &reader);
}

static struct kp_buf file_of(uint64_t seed, size_t depth_limit, uint64_t *sum)
{
    KP_AUTO(kp_block) block = random_block(seed, depth_limit, 2);
    struct kp_buf file = {0};

    *sum = digest(block);
    kp_container_put_file_header(&file, KP_FILE_SAMPLES);
    kp_block_encode(block, &file);
    return file;
}

TEST(any_block_comes_back_whole)
{
    for (uint64_t seed = 1, sum; seed <= 300; seed++) {
        KP_AUTO_BUF struct kp_buf file = file_of(seed, seed % 50 ? 6 : KP_DEEPEST_STACK, &sum);
        KP_AUTO(kp_block) block = kp_block_create();

        assert_ok(read_back(&file, block));
        assert_int_equal(digest(block), sum);
    }
}

struct parts {
    uint64_t sum, samples;
    unsigned images; /* a bit for each kind that has a part */
};

/* Reading refuses a block in which a sample has hit another image than the first. */
static void add_part(void *context, const struct kp_block *part)
{
    struct parts *parts = context;
    KP_AUTO_BUF struct kp_buf file = {0};
    KP_AUTO(kp_block) block = kp_block_create();

    kp_container_put_file_header(&file, KP_FILE_SAMPLES);
    kp_block_encode(part, &file);
    assert_ok(read_back(&file, block));
    assert_false(parts->images >> block->images.at->kind & 1);
    parts->images |= 1U << block->images.at->kind;
    parts->sum += digest(block);
    parts->samples += block->samples;
}

TEST(a_batch_is_split_into_one_block_for_each_image_that_was_hit)
{
    for (uint64_t seed = 1; seed <= 300; seed++) {
        KP_AUTO(kp_block) whole = random_block(seed, seed % 50 ? 6 : KP_DEEPEST_STACK, 3);
        struct parts parts = {0};

        kp_block_split(whole, whole->rows.at, whole->rows.count, add_part, &parts);
        assert_int_equal(parts.sum, digest(whole));
        assert_int_equal(parts.samples, whole->samples);
    }
}

static void add_call(struct kp_block *block, const struct kp_image *callee,
                     const struct kp_image *caller, uint32_t tid)
{
    const struct kp_region regions[] = {kp_region_make(callee, ""), kp_region_make(caller, "")};

    kp_block_add(block, &(struct kp_sample){(struct kp_frame[]){{regions, 1}, {regions + 1, 2}}, 2,
                                            &(struct kp_task){tid, tid},
                                            &(struct kp_event_info){"e"}, .count = 1});
}

static void describe_part(void *text, const struct kp_block *part)
{
    KP_EACH(image, &part->images)
        kp_buf_printf(text, "%s ", image->name);
    kp_buf_printf(text, "%zu nodes %zu tasks; ", part->nodes.count, part->tasks.count);
}

TEST(a_part_has_only_what_its_stacks_pass_through)
{
    const struct kp_image a = {KP_IMAGE_MODULE, {1, {1}}, "a", ""},
                          b = {KP_IMAGE_MODULE, {1, {2}}, "b", ""},
                          c = {KP_IMAGE_MODULE, {1, {3}}, "c", ""};
    KP_AUTO(kp_block) whole = kp_block_create();
    KP_AUTO_BUF struct kp_buf text = {0};

    add_call(whole, &a, &c, 1);
    add_call(whole, &b, &a, 2);
    add_call(whole, &a, &c, 3);
    kp_block_split(whole, whole->rows.at, whole->rows.count, describe_part, &text);
    assert_string_equal(kp_buf_text(&text), "a c 2 nodes 2 tasks; b a 2 nodes 1 tasks; ");
}

/* The three programs share a build id. */
static const struct kp_image vmlinux = {KP_IMAGE_KERNEL, {1, {1}}, "k", ""},
                             unknown = {KP_IMAGE_USER, {1, {2}}, "unknown", ""},
                             original = {KP_IMAGE_USER, {1, {2}, 5, 1}, "old", ""},
                             renamed = {KP_IMAGE_USER, {1, {2}, 5, 3}, "renamed", ""};

TEST(callers_that_share_a_build_id_but_not_their_symbols_stay_apart)
{
    KP_AUTO(kp_block) whole = kp_block_create();
    KP_AUTO(kp_block) merged = kp_block_create();
    KP_AUTO_BUF struct kp_buf text = {0};

    add_call(whole, &vmlinux, &original, 1);
    add_call(whole, &vmlinux, &renamed, 1);
    kp_block_project(merged, whole, &(struct kp_block_key){0});
    describe_part(&text, merged);
    assert_string_equal(kp_buf_text(&text), "k old renamed 4 nodes 1 tasks; ");
}

TEST(a_caller_whose_symbols_are_not_known_joins_no_two_programs)
{
    KP_AUTO(kp_block) whole = kp_block_create();
    KP_AUTO_BUF struct kp_buf text = {0};

    add_call(whole, &vmlinux, &unknown, 1);
    add_call(whole, &original, &original, 1);
    add_call(whole, &renamed, &renamed, 1);
    kp_block_split(whole, whole->rows.at, whole->rows.count, describe_part, &text);
    assert_string_equal(
        kp_buf_text(&text),
        "k unknown 2 nodes 1 tasks; old 2 nodes 1 tasks; renamed 2 nodes 1 tasks; ");
}

/* Changes a 32-bit field, and mends the checksum that follows the first 20 bytes at `start`. */
static void forge(struct kp_buf *file, size_t start, size_t field, uint32_t value, size_t head_size)
{
    value = htole32(value);
    memcpy(file->data + start + field, &value, sizeof value);
    uint32_t sum = htole32(
        (uint32_t)crc32_z(crc32_z(0, file->data + start, 20), file->data + start + 24, head_size));
    memcpy(file->data + start + 20, &sum, sizeof sum);
}

static void assert_forgery(size_t start, size_t field, uint32_t value, const char *refusal)
{
    uint64_t sum;
    KP_AUTO_BUF struct kp_buf file = file_of(1, 3, &sum);
    KP_AUTO(kp_block) block = kp_block_create();
    struct kp_cursor head_size = kp_cursor_over(file.data + KP_FILE_HEADER_SIZE + 4, 4);

    forge(&file, start, field, value, start ? kp_cursor_u32(&head_size) : 0);
    if (refusal)
        assert_refused(read_back(&file, block), refusal);
    else
        assert_ok(read_back(&file, block));
}

TEST(a_newer_format_is_refused_but_a_compatible_feature_is_not)
{
    assert_forgery(0, 8, KP_FORMAT_VERSION + 1, "upgrade kprof");
    assert_forgery(0, 16, 1, "upgrade kprof");
    assert_forgery(0, 12, 1, NULL);
}

TEST(what_exceeds_the_limits_is_refused)
{
    KP_AUTO(kp_block) deepened = random_block(1, 1, 2);
    KP_AUTO(kp_block) block = kp_block_create();
    KP_AUTO_BUF struct kp_buf deep = {0};

    for (uint32_t node = 0; node < KP_DEEPEST_STACK; node++)
        kp_vec_push(&deepened->nodes, (struct kp_node){(uint32_t)deepened->nodes.count - 1});
    kp_container_put_file_header(&deep, KP_FILE_SAMPLES);
    kp_block_encode(deepened, &deep);

    assert_refused(read_back(&deep, block), "exceed the limits");
    assert_forgery(KP_FILE_HEADER_SIZE, 12, KP_BODY_LIMIT + 1, "over the limit");
    assert_forgery(KP_FILE_HEADER_SIZE, 12, 10, "does not unpack");
}

TEST(a_compressed_module_cannot_unpack_without_end)
{
    static const char zeroes[1 << 16];
    KP_AUTO_FD int fd = memfd_create("bomb", 0);
    gzFile file = gzdopen(dup(fd), "w");

    for (int i = 0; i < 64; i++)
        gzwrite(file, zeroes, sizeof zeroes);
    gzclose(file);
    assert_refused(kp_unpack(&fd, 1 << 20), "limit");
}

struct reading {
    uint64_t digests[8];
    size_t blocks, damaged;
};

static void take_block(void *context, const struct kp_block *block)
{
    struct reading *reading = context;

    reading->digests[reading->blocks++ % KP_COUNT(reading->digests)] = digest(block);
}

static void take_damage(void *context, const char *message)
{
    assert_non_null(strstr(message, ".kps: damaged block at byte"));
    ((struct reading *)context)->damaged++;
}

static struct reading read_file(const struct kp_session *session, const struct kp_entry *entry)
{
    struct reading reading = {0};

    assert_ok(kp_session_read_file(
        session, entry,
        &(struct kp_block_visitor){NULL, take_block, &reading,
                                   &(struct kp_notes){take_damage, &reading}}));
    return reading;
}

/* Damage is named, and every block that is read is one that was written. */
static size_t surviving_blocks(const struct kp_session *session, const struct reading *sound)
{
    struct reading reading = read_file(session, session->manifest.entries.at);

    assert_true(reading.damaged > 0 && reading.blocks <= sound->blocks);
    for (size_t i = 0; i < reading.blocks; i++)
        assert_non_null(
            memmem(sound->digests, sizeof sound->digests, &reading.digests[i], sizeof(uint64_t)));
    return reading.blocks;
}

static void record_three_blocks(const char *directory)
{
    struct stage stage;

    assert_ok(
        stage_open(&stage, directory, KP_SECOND, &(struct kp_strings){(char *[]){"a", "b"}, 2, 0}));
    for (uint64_t i = 0; i < 9; i++) {
        stage_sample(&stage, (uint64_t[]){STAGE_KERNEL + i * 50, STAGE_KERNEL + 9}, 2);
        stage_wait(&stage, KP_SECOND / 2);
        if (i % 3 == 2)
            assert_ok(stage_flush(&stage));
    }
    stage_close(&stage);
}

TEST(every_flipped_bit_and_every_truncation_is_noticed)
{
    KP_AUTO_SCRATCH struct kp_scratch scratch = {0};
    KP_AUTO(kp_session) session = NULL;
    KP_AUTO_BUF struct kp_buf bytes = {0};

    assert_ok(kp_scratch_open(&scratch));
    record_three_blocks(scratch.path);
    assert_ok(kp_session_open(scratch.path, KP_CURRENT, &session));
    if (!session)
        return;
    KP_AUTO_FREE char *name = kp_stored_file_name(&session->manifest.entries.at->image,
                                                  session->manifest.entries.at->files.at);
    KP_AUTO_FD int fd = kp_dir_open(session->fd, name, O_RDWR);
    const struct reading sound = read_file(session, session->manifest.entries.at);

    assert_true(sound.blocks == 3 && !sound.damaged && kp_read_rest(fd, 1 << 20, &bytes));
    for (size_t at = 0; at < bytes.size; at++) {
        for (unsigned bit = 0; bit < 8; bit++) {
            assert_int_equal(
                pwrite(fd, &(uint8_t){(uint8_t)(bytes.data[at] ^ 1U << bit)}, 1, (off_t)at), 1);
            assert_int_equal(surviving_blocks(session, &sound), at < KP_FILE_HEADER_SIZE ? 3 : 2);
        }
        assert_int_equal(pwrite(fd, &bytes.data[at], 1, (off_t)at), 1);
    }
    for (size_t size = bytes.size; size--;) {
        assert_int_equal(ftruncate(fd, (off_t)size), 0);
        assert_true(surviving_blocks(session, &sound) >= (size * 4 > bytes.size * 3 ? 2U : 0U));
    }
}

TEST(no_name_of_an_image_leaves_its_folder)
{
    KP_AUTO_FREE char *name = kp_stored_file_name(
        &(struct kp_image){KP_IMAGE_USER, {1, {0xab}}, "../../etc/pass wd\n", ""},
        &(struct kp_stored_file){0});

    assert_string_equal(name, "user/_._.._etc_pass_wd_-ab.kps");
}

TEST(a_slice_finds_its_run_though_the_clock_went_back_between_runs)
{
    struct kp_run runs[] = {{500, 600}, {700, 800}, {100, 200}};
    struct kp_manifest manifest = {.runs = {runs, KP_COUNT(runs)}};

    assert_ptr_equal(kp_manifest_run_until(&manifest, 150), &runs[2]);
    assert_ptr_equal(kp_manifest_run_until(&manifest, 600), &runs[0]);
    assert_ptr_equal(kp_manifest_run_until(&manifest, 750), &runs[1]);
    assert_ptr_equal(kp_manifest_run_until(&manifest, 801), &runs[1]);
    assert_null(kp_manifest_run_until(&(struct kp_manifest){0}, 150));
}

/* The message of the session's one fault, or NULL. */
static char *only_fault(const char *path)
{
    KP_AUTO(kp_session) session = NULL;
    KP_AUTO_VERIFICATION struct kp_verification found = {0};

    assert_ok(kp_session_open(path, KP_CURRENT, &session));
    assert_ok(kp_session_verify(session, &found));
    assert_in_range(found.faults.count, 0, 1);
    return found.faults.count ? kp_strdup(found.faults.at->message) : NULL;
}

TEST(a_deleted_result_of_kp_calls_is_noticed_until_it_is_repaired)
{
    KP_AUTO_SCRATCH struct kp_scratch scratch = {0};

    assert_ok(kp_scratch_open(&scratch));
    assert_ok(kp_calls_save(scratch.path, "dpNic", 7, "{}"));
    KP_AUTO_FREE char *before = only_fault(scratch.path);

    assert_true(kp_dir_remove(scratch.dir, "samples/current/calls/00000000000000000007-dpNic.kpc"));
    KP_AUTO_FREE char *deleted = only_fault(scratch.path);

    assert_ok(kp_session_repair(scratch.path, KP_CURRENT, NULL, NULL));
    KP_AUTO_FREE char *repaired = only_fault(scratch.path);

    assert_true(!before && !repaired && deleted && kp_ends_with(deleted, "7-dpNic.kpc is missing"));
}

TEST(allocations_and_frees_that_take_turns_fill_no_memory)
{
    const struct kp_image module = {KP_IMAGE_MODULE, {1, {1}}, "m", ""};
    const struct kp_region text = kp_region_make(&module, ".text");
    KP_AUTO(kp_block) block = kp_block_create();

    for (unsigned i = 0; i < 100; i++)
        kp_block_add(block, &(struct kp_sample){&(struct kp_frame){&text, 1}, 1,
                                                &(struct kp_task){0}, &(struct kp_event_info){"e"},
                                                .count = 1, .kind = KP_STACK_ALLOCATIONS,
                                                .detail = i % 2 ? KP_FREED : KP_ALLOCATED});
    assert_int_equal(block->rows.count, 2);
    assert_int_equal(block->rows.at[0].count + block->rows.at[1].count, 100);
}

static void put_format_2_run(struct kp_buf *body, const char *note)
{
    KP_AUTO_BUF struct kp_buf record = {0};

    KP_PUT_NUMBERS(&record, 100, 200, 4, 0, 0, 0, 0, 0, 0, 0, 0); /* up to the filters */
    KP_PUT_NUMBERS(&record, 1);
    kp_buf_string(&record, note);
    KP_PUT_NUMBERS(&record, 2, 70, 70, KP_RECORDED_WAITS);
    kp_put_record(body, 2, &record);
}

TEST(what_format_2_says_of_losses_and_notes_lasts_into_format_3)
{
    KP_AUTO_BUF struct kp_buf record = {0}, old = {0}, new = {0};
    KP_AUTO_MANIFEST struct kp_manifest converted = {0};
    KP_AUTO_MANIFEST struct kp_manifest manifest = {0};

    KP_PUT_NUMBERS(&record, 9, 1, 0, 150, 70, 50, 0, 0, 0, 0, 0); /* 70 samples in 50 ns expired */
    kp_put_record(&old, 4, &record);
    KP_PUT_NUMBERS(&record, KP_STACK_SAMPLES, 0, 0, 0, 0);
    kp_put_record(&old, 5, &record);
    KP_PUT_NUMBERS(&record, KP_STACK_WAITS, 8, 150, 100, 0);
    kp_put_record(&old, 5, &record);
    KP_PUT_NUMBERS(&record, 0, 0, 100, 150, 200, 50, KP_SEGMENT_CLOSED);
    kp_put_record(&old, 6, &record);
    put_format_2_run(&old, "allocations are not recorded, as there is no BPF");
    assert_true(kp_manifest_decode(&converted, &old));
    kp_manifest_encode(&converted, &new);
    assert_true(kp_manifest_decode(&manifest, &new));

    assert_int_equal(manifest.losses[KP_STACK_SAMPLES].expired, 70);
    assert_int_equal(manifest.expired_time, 50);
    assert_int_equal(kp_manifest_counter(&manifest, kp_book(KP_STACK_WAITS, KP_STORED)), 8);
    assert_true(manifest.segments.at[0].flags & KP_SEGMENT_ESTIMATED);
    assert_int_equal(manifest.runs.at[0].recorded, KP_RECORDED_WAITS);
    assert_non_null(kp_run_find_failure(manifest.runs.at, KP_RECORDED_ALLOCATIONS));
}

static uint64_t start_of_function(void *size,
                                  const struct kp_region *region __attribute__((unused)),
                                  uint64_t offset)
{
    return offset - offset % *(uint64_t *)size;
}

TEST(a_projection_sums_the_rows_that_its_key_makes_equal)
{
    uint64_t function_size = 16;
    const struct kp_block_key key = {.drops_callers = true,
                                     .drops_tasks = true,
                                     .offset = start_of_function,
                                     .context = &function_size};
    KP_AUTO(kp_block) whole = kp_block_create();
    KP_AUTO(kp_block) sum = kp_block_create();
    KP_AUTO_BUF struct kp_buf text = {0};

    add_call(whole, &vmlinux, &original, 1);
    add_call(whole, &vmlinux, &renamed, 2);
    kp_block_project(sum, whole, &key);
    kp_block_project(sum, whole, &key);
    describe_part(&text, sum);
    assert_string_equal(kp_buf_text(&text), "k 1 nodes 1 tasks; ");
    assert_int_equal(sum->nodes.at[0].offset, 0);
    assert_int_equal(sum->rows.count, 1);
    assert_int_equal(sum->rows.at[0].count, 4);
    assert_int_equal(sum->samples, 4);
}

RUN_TESTS(cmocka_unit_test(what_format_2_says_of_losses_and_notes_lasts_into_format_3),
          cmocka_unit_test(a_projection_sums_the_rows_that_its_key_makes_equal),
          cmocka_unit_test(allocations_and_frees_that_take_turns_fill_no_memory),
          cmocka_unit_test(a_deleted_result_of_kp_calls_is_noticed_until_it_is_repaired),
          cmocka_unit_test(a_slice_finds_its_run_though_the_clock_went_back_between_runs),
          cmocka_unit_test(any_block_comes_back_whole),
          cmocka_unit_test(a_batch_is_split_into_one_block_for_each_image_that_was_hit),
          cmocka_unit_test(a_part_has_only_what_its_stacks_pass_through),
          cmocka_unit_test(callers_that_share_a_build_id_but_not_their_symbols_stay_apart),
          cmocka_unit_test(a_caller_whose_symbols_are_not_known_joins_no_two_programs),
          cmocka_unit_test(a_newer_format_is_refused_but_a_compatible_feature_is_not),
          cmocka_unit_test(what_exceeds_the_limits_is_refused),
          cmocka_unit_test(a_compressed_module_cannot_unpack_without_end),
          cmocka_unit_test(every_flipped_bit_and_every_truncation_is_noticed),
          cmocka_unit_test(no_name_of_an_image_leaves_its_folder))
