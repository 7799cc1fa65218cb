#include "store/format/file_reader.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/dir.h"
#include "store/format/block_codec.h"

static bool check(struct kp_file_reader *reader, struct kp_error *error)
{
    if (!error)
        return true;
    if (reader->damage)
        kp_error_destroy(error);
    else
        reader->damage = kp_error_prefix(error, "%s", reader->name);
    return false;
}

static struct kp_error *open_container(struct kp_file_reader *reader, int session, uint64_t length)
{
    int fd = kp_dir_open(session, reader->name, O_RDONLY);

    if (fd >= 0)
        return kp_container_open(&reader->container, fd,
                                 reader->image ? KP_FILE_SAMPLES : KP_FILE_JOURNAL, length);
    if (errno == EIO)
        reader->container.failure = EIO;
    return kp_error_os(errno, "cannot open it");
}

struct kp_error *kp_file_reader_open(struct kp_file_reader *reader, int session,
                                     const struct kp_image *image,
                                     const struct kp_stored_file *file)
{
    *reader = (struct kp_file_reader){
        .name = kp_stored_file_name(image, file), .image = image, .container.fd = -1};
    if (!file->length)
        return NULL;
    struct kp_error *error = open_container(reader, session, file->length);

    if (error && !kp_error_is_damage(error))
        return kp_error_prefix(error, "%s", reader->name);
    check(reader, error);
    return NULL;
}

void kp_file_reader_release(struct kp_file_reader *reader)
{
    if (reader->name)
        kp_close(&reader->container.fd);
    kp_container_release(&reader->container);
    kp_error_destroy(reader->damage);
    free(reader->name);
    *reader = (struct kp_file_reader){0};
}

bool kp_file_reader_head(struct kp_file_reader *reader, struct kp_block *block)
{
    return check(reader, kp_block_read_head(block, &reader->container)) &&
           (kp_image_same(&block->images.at[0], reader->image) ||
            check(reader, kp_container_damage(&reader->container, "it belongs to another file")));
}

bool kp_file_reader_body(struct kp_file_reader *reader, struct kp_block *block)
{
    return check(reader, kp_block_read_body(block, &reader->container));
}

bool kp_file_reader_journal(struct kp_file_reader *reader, kp_journal_visitor *visit, void *context)
{
    struct kp_container_reader *container = &reader->container;

    if (!check(reader, kp_container_next(container)) ||
        !check(reader, kp_container_read_body(container)))
        return false;
    if (!kp_journal_decode(&container->body, NULL, NULL))
        return check(reader, kp_container_damage(container, "its contents make no sense"));
    return kp_journal_decode(&container->body, visit, context);
}

static void add_slice_length(void *sum, const struct kp_journal_entry *entry)
{
    if (entry->type == KP_JOURNAL_SLICE)
        *(uint64_t *)sum += entry->duration;
}

bool kp_file_reader_count(struct kp_file_reader *reader, uint64_t *count)
{
    if (!reader->image)
        return kp_file_reader_journal(reader, add_slice_length, count);
    KP_AUTO(kp_block) block = kp_block_create();
    bool sound = kp_file_reader_head(reader, block) && kp_file_reader_body(reader, block);

    if (sound)
        *count += kp_block_count(block);
    return sound;
}

/*
 * A block that is cut short is filled up with zeroes. Its head may be sound, and would otherwise
 * claim the blocks that come to follow it.
 */
void kp_file_reader_copy(struct kp_file_reader *reader, struct kp_buf *out)
{
    struct kp_container_reader *container = &reader->container;
    size_t size = (size_t)KP_MIN(container->position - container->start, 2ULL * KP_BODY_LIMIT);
    uint8_t *bytes = memset(kp_buf_reserve(out, size), 0, size);

    if (!kp_read_at(container->fd, bytes, size, container->start) && errno != ENODATA)
        container->failure = errno;
    if (size >= 4 &&
        (memcmp(bytes, "\0\0\0", 4) != 0 || container->position <= kp_file_size(container->fd)))
        out->size += size;
}

struct kp_error *kp_file_reader_failure(const struct kp_file_reader *reader)
{
    if (reader->container.failure)
        return kp_error_os(reader->container.failure, "cannot read %s", reader->name);
    return NULL;
}

char *kp_kind_count_text(enum kp_stack_kind kind, uint64_t count)
{
    return kp_format("%" PRIu64 " %s%s", count, kp_kinds[kind].noun, kp_plural(count));
}

char *kp_count_text(const struct kp_image *image, uint64_t count)
{
    if (!image)
        return kp_format("%s of the journal", kp_duration_text((double)count).text);
    return kp_kind_count_text(kp_stack_kind_of(image), count);
}
