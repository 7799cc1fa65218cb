/* For unit tests of the recorder and its sources: a stage in a scratch directory, with a fake root.
 */
#ifndef KP_TESTS_UNIT_STAGE_FIXTURE_H
#define KP_TESTS_UNIT_STAGE_FIXTURE_H

#include "base/dir.h"
#include "helpers/stage.h"
#include "unit/unit.h"

#define KERNEL(number) (STAGE_KERNEL + (number)*STAGE_FUNCTION_SIZE + 8)
#define STAGE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, stage_fixture_close)
#define FIXTURE ((struct stage_fixture *)*state)
#define STAGE (&FIXTURE->stage)
#define ADDRESSES(...) (const uint64_t[]){__VA_ARGS__}, KP_COUNT(((const uint64_t[]){__VA_ARGS__}))
/* Gives a sample, and then says what the recorder has. */
#define SAMPLE(...) (stage_sample(STAGE, ADDRESSES(__VA_ARGS__)), take_rows(FIXTURE, false))

struct stage_fixture {
    struct kp_scratch scratch; /* also the host's root */
    struct stage stage;
    struct kp_commit commit; /* the last one taken */
    struct kp_buf text;
};

static inline int stage_fixture_open(void **state, char **functions, size_t count)
{
    struct stage_fixture *fixture = *state = KP_NEW(struct stage_fixture);

    assert_ok(kp_scratch_open(&fixture->scratch));
    assert_ok(stage_open(&fixture->stage, fixture->scratch.path, 1000 * KP_SECOND,
                         &(struct kp_strings){functions, count, 0}));
    fixture->stage.host.root = fixture->scratch.path;
    return 0;
}

static inline int stage_fixture_close(void **state)
{
    kp_commit_release(&FIXTURE->commit);
    kp_buf_release(&FIXTURE->text);
    stage_close(STAGE);
    kp_scratch_release(&FIXTURE->scratch);
    free(*state);
    return 0;
}

static inline void put_file(const struct stage_fixture *fixture, const char *name, const char *text)
{
    KP_AUTO_FD int fd = kp_dir_open(fixture->scratch.dir, name, O_WRONLY | O_CREAT | O_TRUNC);

    assert_true(kp_write_all(fd, text, strlen(text)));
}

static inline void describe_stack(const struct kp_block *block, uint32_t node, struct kp_buf *text)
{
    for (; node != KP_NONE; node = block->nodes.at[node].parent)
        kp_buf_printf(text, " %s+%jx",
                      block->images.at[block->regions.at[block->nodes.at[node].region].image].name,
                      (uintmax_t)block->nodes.at[node].offset);
}

/*
 * Seals the batch, and gives its rows as "CONTEXT IMAGE+OFFSET...", innermost first, with "; "
 * between them. With `amounts` it adds "= DETAIL COUNT WEIGHT LONGEST", times in microseconds.
 */
static inline const char *take_rows(struct stage_fixture *fixture, bool amounts)
{
    struct kp_buf *text = &fixture->text;

    kp_commit_release(&fixture->commit);
    fixture->commit = kp_recorder_seal(fixture->stage.recorder, false);
    text->size = 0;
    KP_EACH(block, &fixture->commit.batch->blocks) {
        uint64_t unit = (*block)->kind == KP_STACK_ALLOCATIONS ? 1 : 1000;
        KP_EACH(row, &(*block)->rows) {
            const struct kp_group *group = &(*block)->groups.at[row->group];
            kp_buf_printf(text, "%s%s", text->size ? "; " : "",
                          kp_context_name((enum kp_context)group->context));
            describe_stack(*block, row->node, text);
            kp_buf_puts(text, row->waker == KP_NONE ? "" : " by");
            describe_stack(*block, row->waker, text);
            if (amounts)
                kp_buf_printf(text, " = %u %ju %ju %ju", group->detail, (uintmax_t)row->count,
                              (uintmax_t)(row->weight / unit), (uintmax_t)(row->longest / unit));
        }
    }
    return kp_buf_text(text);
}

static inline uint64_t taken_counter(const struct stage_fixture *fixture, enum kp_counter counter)
{
    return fixture->commit.batch->run.counters[counter];
}

/* Replaces a file with a copy of `source`, as a linker does: under a new inode. */
static inline void put_copy(int dir, const char *name, int source)
{
    KP_AUTO_STAGED struct kp_staged copy = {0};

    assert_ok(kp_staged_open(&copy, dir, name));
    assert_true(kp_copy_file(source, copy.fd));
    assert_ok(kp_staged_commit(&copy));
}

#endif
