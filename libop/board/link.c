#include "board/link.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zstd.h>

enum {
    HEAD_SIZE = 9,
    SMALLEST_PACKED = 256,
    READ_SIZE = 64 << 10
};

struct head {
    uint8_t type;
    uint32_t size, unpacked_size;
};

struct kp_link kp_link_over(int fd)
{
    return (struct kp_link){
        .fd = fd, .sending = PTHREAD_MUTEX_INITIALIZER, .asking = PTHREAD_MUTEX_INITIALIZER};
}

void kp_link_release(struct kp_link *link)
{
    kp_buf_release(&link->incoming);
}

static bool pack(const struct kp_buf *body, struct kp_buf *packed)
{
    if (body->size < SMALLEST_PACKED)
        return false;
    size_t size =
        ZSTD_compress(kp_buf_reserve(packed, body->size), body->size, body->data, body->size, 1);

    if (ZSTD_isError(size)) /* it would not be smaller */
        return false;
    packed->size = size;
    return true;
}

void kp_message_put(struct kp_buf *out, enum kp_message_type type, const struct kp_buf *body)
{
    static const struct kp_buf nothing;
    KP_AUTO_BUF struct kp_buf packed = {0};
    const struct kp_buf *sent = body ? body : &nothing;
    size_t unpacked_size = 0;

    if (pack(sent, &packed)) {
        unpacked_size = sent->size;
        sent = &packed;
    }
    kp_buf_u8(out, (uint8_t)type);
    kp_buf_u32(out, (uint32_t)sent->size);
    kp_buf_u32(out, (uint32_t)unpacked_size);
    kp_buf_append(out, sent->data, sent->size);
}

bool kp_link_send_bytes(struct kp_link *link, const void *bytes, size_t size)
{
    const uint8_t *at = bytes;

    pthread_mutex_lock(&link->sending);
    while (size) {
        ssize_t sent = send(link->fd, at, size, MSG_NOSIGNAL);

        if (sent < 0 && errno == EINTR)
            continue;
        if (sent < 0) {
            shutdown(link->fd, SHUT_WR); /* nothing may follow half a message */
            break;
        }
        at += sent;
        size -= (size_t)sent;
    }
    pthread_mutex_unlock(&link->sending);
    return !size;
}

bool kp_link_send(struct kp_link *link, enum kp_message_type type, const struct kp_buf *body)
{
    KP_AUTO_BUF struct kp_buf bytes = {0};

    kp_message_put(&bytes, type, body);
    return kp_link_send_bytes(link, bytes.data, bytes.size);
}

static void send_text(struct kp_link *link, enum kp_message_type type, const char *text)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    kp_buf_puts(&body, text);
    kp_link_send(link, type, &body);
}

static void send_note(void *link, const char *text)
{
    send_text(link, KP_MESSAGE_NOTE, text);
}

static void send_log_line(void *link, const char *text)
{
    send_text(link, KP_MESSAGE_LOG, text);
}

struct kp_notes kp_link_notes(struct kp_link *link)
{
    return (struct kp_notes){.emit = send_note, .context = link};
}

struct kp_notes kp_link_log(struct kp_link *link)
{
    return (struct kp_notes){.emit = send_log_line, .context = link};
}

int kp_link_fail(struct kp_link *link, struct kp_error *error)
{
    KP_AUTO_BUF struct kp_buf body = {0};
    int status = error->usage ? 2 : 1;

    kp_put_error(&body, error);
    kp_link_send(link, KP_MESSAGE_FAILURE, &body);
    kp_error_destroy(error);
    return status;
}

bool kp_link_fill(struct kp_link *link)
{
    ssize_t got = read(link->fd, kp_buf_reserve(&link->incoming, READ_SIZE), READ_SIZE);

    if (got <= 0)
        return got < 0 && (errno == EINTR || errno == EAGAIN);
    link->incoming.size += (size_t)got;
    return true;
}

static struct head read_head(struct kp_cursor *cursor)
{
    struct head head = {.type = kp_cursor_u8(cursor)};

    head.size = kp_cursor_u32(cursor);
    head.unpacked_size = kp_cursor_u32(cursor);
    return head;
}

static void drop_start(struct kp_buf *buf, size_t size)
{
    buf->size -= size;
    if (buf->size)
        memmove(buf->data, buf->data + size, buf->size);
    else if (buf->capacity > 4UL * READ_SIZE)
        kp_buf_release(buf);
}

static bool unpack(struct head head, const uint8_t *bytes, struct kp_buf *body)
{
    if (!head.unpacked_size) {
        kp_buf_append(body, bytes, head.size);
        return true;
    }
    if (ZSTD_decompress(kp_buf_reserve(body, head.unpacked_size), head.unpacked_size, bytes,
                        head.size) != head.unpacked_size)
        return false;
    body->size = head.unpacked_size;
    return true;
}

struct kp_error *kp_link_take(struct kp_link *link, struct kp_message *message)
{
    struct kp_cursor cursor = kp_cursor_of(&link->incoming);
    struct head head = read_head(&cursor);

    message->type = KP_MESSAGE_NONE;
    message->body.size = 0;
    if (cursor.failed)
        return NULL;
    if (!head.type || head.type >= KP_MESSAGE_TYPES || head.size > KP_LARGEST_MESSAGE ||
        head.unpacked_size > KP_LARGEST_MESSAGE)
        return kp_link_nonsense();
    if (cursor.left < head.size)
        return NULL;
    if (!unpack(head, cursor.at, &message->body))
        return kp_link_nonsense();
    message->type = head.type;
    drop_start(&link->incoming, HEAD_SIZE + head.size);
    return NULL;
}

void kp_link_pass_on(struct kp_link *link, struct kp_buf *out)
{
    struct kp_cursor cursor = kp_cursor_of(&link->incoming);
    size_t whole = 0;

    while (cursor.left) {
        kp_cursor_take(&cursor, read_head(&cursor).size);
        if (!cursor.failed)
            whole = link->incoming.size - cursor.left;
    }
    if (!whole)
        return;
    kp_buf_append(out, link->incoming.data, whole);
    drop_start(&link->incoming, whole);
}

static struct kp_error *converse(struct kp_link *link, enum kp_message_type type,
                                 const struct kp_buf *question, struct kp_message *answer)
{
    for (bool works = kp_link_send(link, type, question); works; works = kp_link_fill(link)) {
        KP_TRY(kp_link_take(link, answer));
        if (answer->type)
            return NULL;
    }
    return kp_error_with_code(kp_error_new("the link to the desktop is broken"), EPIPE);
}

struct kp_error *kp_link_ask(struct kp_link *link, enum kp_message_type type,
                             const struct kp_buf *question, struct kp_buf *answer)
{
    KP_AUTO_MESSAGE struct kp_message message = {0};

    if (question && question->size > KP_LARGEST_MESSAGE)
        return kp_error_os(EFBIG, "cannot send that much to the desktop at once");
    pthread_mutex_lock(&link->asking);
    struct kp_error *failure = converse(link, type, question, &message);

    pthread_mutex_unlock(&link->asking);
    KP_TRY(failure);
    struct kp_cursor cursor = kp_cursor_of(&message.body);

    KP_TRY(kp_get_error(&cursor));
    if (answer)
        kp_buf_append(answer, cursor.at, cursor.left);
    return NULL;
}

void kp_link_answer(struct kp_link *link, struct kp_error *error, const struct kp_buf *answer)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    kp_put_error(&body, error);
    if (!error && answer)
        kp_buf_append(&body, answer->data, answer->size);
    kp_error_destroy(error);
    kp_link_send(link, KP_MESSAGE_ANSWER, &body);
}

struct kp_error *kp_link_nonsense(void)
{
    return kp_error_with_code(
        kp_error_new("a message on the link makes no sense; build the recorder from the same "
                     "sources as this kprof, with ./quickstart recorder"),
        EPROTO);
}

/* 0 for none, 1 for an error, and 2 for one of usage. */
void kp_put_error(struct kp_buf *out, const struct kp_error *error)
{
    kp_buf_varint(out, error ? 1U + error->usage : 0);
    if (!error)
        return;
    kp_buf_varint(out, (unsigned)error->code);
    kp_buf_string(out, error->message);
}

struct kp_error *kp_get_error(struct kp_cursor *cursor)
{
    uint32_t sort = kp_cursor_below(cursor, 3);

    if (!sort)
        return NULL;
    int code = (int)kp_cursor_below(cursor, INT32_MAX);
    KP_AUTO_FREE char *message = kp_cursor_string(cursor);

    if (sort == 2)
        return kp_error_usage("%s", message);
    return kp_error_with_code(kp_error_new("%s", message), code);
}
