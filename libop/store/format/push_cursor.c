#include "store/format/push_cursor.h"

#include <inttypes.h>
#include <sys/file.h>
#include <zlib.h>

#include "base/file.h"
#include "base/numbers.h"

#define HEADING "kprof push cursor, version 2, last sent at "
enum {
    LINE_SIZE = 64,
    USUAL_POSITIONS = 1024,
    MOST_POSITIONS = 1 << 16
};

static bool scan_number(char **line, uint64_t *value)
{
    char *word = strsep(line, " ");

    return word && kp_parse_number(word, value);
}

bool kp_push_cursor_decode(struct kp_push_cursor *cursor, struct kp_buf *text)
{
    char *rest = kp_buf_text(text);

    if (strlen(rest) != text->size)
        return false;
    cursor->fresh = !kp_starts_with(rest, HEADING);
    if (cursor->fresh)
        return !text->size || kp_parse_number(rest, &cursor->last_sent);
    if (text->size % LINE_SIZE ||
        !kp_parse_number(kp_next_line(&rest) + strlen(HEADING), &cursor->last_sent))
        return false;
    for (char *line; (line = kp_next_line(&rest));) {
        struct kp_push_position *position = kp_vec_add(&cursor->positions);

        if (!scan_number(&line, &position->timebase) || !scan_number(&line, &position->host) ||
            !scan_number(&line, &position->sent_until))
            return false;
    }
    return true;
}

struct kp_error *kp_push_cursor_open(struct kp_push_cursor *cursor, int fd, const char *name)
{
    KP_AUTO_BUF struct kp_buf text = {0};

    cursor->fd = fd;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0)
        return kp_error_new("another kp_push is sending this profile there; stop it first");
    bool whole = kp_read_rest(fd, (size_t)LINE_SIZE * (MOST_POSITIONS + 1), &text);

    if (!whole && errno != EFBIG)
        return kp_error_advise(kp_error_os(errno, "cannot read %s", name),
                               "name another file with --cursor");
    if (!whole || !kp_push_cursor_decode(cursor, &text))
        return kp_error_new(
            "%s is no cursor; remove it to send everything again, or name another with --cursor",
            name);
    return NULL;
}

/* Once there are many, the oldest that belongs to no session in sight makes room. */
static size_t find_room(struct kp_push_cursor *cursor)
{
    struct kp_push_position *oldest = NULL;

    if (cursor->positions.count >= USUAL_POSITIONS)
        KP_EACH(position, &cursor->positions)
            if (!position->used && (!oldest || position->sent_until < oldest->sent_until))
                oldest = position;
    if (oldest)
        return (size_t)(oldest - cursor->positions.at);
    return kp_vec_push(&cursor->positions, (struct kp_push_position){0});
}

size_t kp_push_cursor_find(struct kp_push_cursor *cursor, uint64_t timebase, const char *host,
                           uint64_t otherwise)
{
    uint64_t hash = crc32_z(0, (const Bytef *)host, strlen(host));

    KP_EACH(position, &cursor->positions) {
        if (position->timebase == timebase && position->host == hash) {
            position->used = true;
            return (size_t)(position - cursor->positions.at);
        }
    }
    size_t room = find_room(cursor);

    cursor->positions.at[room] = (struct kp_push_position){
        .timebase = timebase, .host = hash, .sent_until = otherwise, .used = true};
    return room;
}

struct kp_error *kp_push_cursor_save(struct kp_push_cursor *cursor)
{
    KP_AUTO_BUF struct kp_buf text = {0};

    _Static_assert(sizeof HEADING + 20 == LINE_SIZE, "the heading is one line");
    kp_buf_printf(&text, HEADING "%020" PRIu64 "\n", cursor->last_sent);
    KP_EACH(position, &cursor->positions)
        kp_buf_printf(&text, "%020" PRIu64 " %021" PRIu64 " %020" PRIu64 "\n", position->timebase,
                      position->host, position->sent_until);
    if (lseek(cursor->fd, 0, SEEK_SET) != 0 || !kp_write_all(cursor->fd, text.data, text.size) ||
        fdatasync(cursor->fd) != 0)
        return kp_error_advise(kp_error_os(errno, "cannot write the cursor"),
                               "name another file with --cursor");
    cursor->fresh = false;
    return NULL;
}

void kp_push_cursor_release(struct kp_push_cursor *cursor)
{
    kp_close(&cursor->fd);
    kp_vec_release(&cursor->positions);
}
