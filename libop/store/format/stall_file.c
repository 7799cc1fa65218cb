#include "store/format/stall_file.h"

#include <inttypes.h>

#include "base/dir.h"
#include "store/format/result_file.h"

struct candidate {
    char *name;
    uint64_t size;
    struct kp_buf bytes; /* empty if it is on the disk already */
};

/* The two are in the same order. */
struct contest {
    KP_VEC(struct candidate) files;
    KP_VEC(struct kp_stall_rank) ranks;
    uint64_t size;
};

static char *name_of(struct kp_stall_rank rank)
{
    return kp_format(KP_STALLS_FOLDER "/%0*" PRIu64 "-%08" PRIx32 "-%" PRIu64 KP_RESULT_ENDING,
                     KP_RESULT_TIME_DIGITS, rank.time, rank.class, rank.rank);
}

/* False for any name that name_of() does not make. */
static bool parse_name(const char *name, struct kp_stall_rank *rank)
{
    char *end;

    rank->time = strtoull(kp_basename(name), &end, 10);
    rank->class = (uint32_t)strtoul(end + (*end == '-'), &end, 16);
    rank->rank = strtoull(end + (*end == '-'), NULL, 10);
    KP_AUTO_FREE char *made = name_of(*rank);

    return kp_equal(made, name);
}

void kp_stall_files_release(kp_stall_files *files)
{
    KP_EACH(file, files)
        kp_buf_release(&file->body);
    kp_vec_release(files);
}

size_t kp_stall_least_missed(const struct kp_stall_rank *ranks, size_t count)
{
    size_t least = 0, most_alike = 0;

    for (size_t i = 0; i < count; i++) {
        size_t alike = 0;

        for (size_t j = 0; j < count; j++)
            alike += ranks[j].class == ranks[i].class;
        if (alike > most_alike || (alike == most_alike && ranks[i].rank <= ranks[least].rank)) {
            most_alike = alike;
            least = i;
        }
    }
    return least;
}

static void enter(struct contest *contest, const char *name, struct candidate file)
{
    struct kp_stall_rank rank;

    if (!parse_name(name, &rank)) {
        kp_buf_release(&file.bytes);
        return;
    }
    file.name = kp_strdup(name);
    kp_vec_push(&contest->files, file);
    kp_vec_push(&contest->ranks, rank);
    contest->size += file.size;
}

static void enter_all(struct contest *contest, int session, const struct kp_manifest *manifest,
                      const kp_stall_files *added)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    kp_results_list(session, manifest, KP_STALLS_FOLDER, &names);
    KP_EACH(name, &names)
        enter(contest, *name, (struct candidate){.size = kp_dir_size(session, *name)});
    KP_EACH(file, added) {
        KP_AUTO_FREE char *name = name_of(file->rank);
        struct kp_buf bytes = {0};

        kp_container_put_file(&bytes, KP_FILE_RESULT, &file->body);
        enter(contest, name, (struct candidate){.size = bytes.size, .bytes = bytes});
    }
}

static void give_up(struct contest *contest, struct kp_manifest *manifest, size_t position)
{
    struct candidate *file = &contest->files.at[position];

    if (!file->bytes.size)
        kp_manifest_retire(manifest, KP_TAKE(file->name));
    free(file->name);
    kp_buf_release(&file->bytes);
    contest->size -= file->size;
    kp_vec_erase(&contest->files, position, 1);
    kp_vec_erase(&contest->ranks, position, 1);
}

static void contest_release(struct contest *contest)
{
    KP_EACH(file, &contest->files) {
        free(file->name);
        kp_buf_release(&file->bytes);
    }
    free(contest->files.at);
    free(contest->ranks.at);
}

struct kp_error *kp_stall_files_keep(int session, struct kp_manifest *manifest,
                                     const kp_stall_files *added, uint64_t *bytes)
{
    KP_CLEANUP(contest_release) struct contest contest = {0};

    enter_all(&contest, session, manifest, added);
    for (size_t i = contest.ranks.count; i--;)
        if (contest.ranks.at[i].time < manifest->expired_before)
            give_up(&contest, manifest, i);
    while (contest.files.count &&
           (contest.size > *bytes || contest.files.count > KP_MOST_STALL_FILES))
        give_up(&contest, manifest, kp_stall_least_missed(contest.ranks.at, contest.ranks.count));
    *bytes = contest.size;
    KP_EACH(file, &contest.files)
        if (file->bytes.size)
            KP_TRY(kp_kept_put_bytes(session, file->name, file->bytes.data, file->bytes.size));
    return NULL;
}
