#include "recorder/control.h"

#include "base/file.h"

#define FOLDER "/run/kprof"

/* The directory stays open for good, as its inode's number lasts only that long. */
static bool bind_in_run(struct control *control, int listener)
{
    KP_AUTO_FREE char *stand_in = kp_format("/proc/%d", getpid());

    if (geteuid() != 0 || open(stand_in, O_PATH | O_CLOEXEC) < 0 ||
        kp_control_address(stand_in, 0, &control->address) != 0)
        return false;
    control->made_folder = mkdir(FOLDER, 0755) == 0;
    if (bind(listener, (struct sockaddr *)&control->address, sizeof control->address) != 0)
        return false;
    setenv("KPROF_SESSION_DIR", stand_in, 1);
    return true;
}

int control_listen(struct control *control)
{
    KP_AUTO_FD int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const struct sockaddr unnamed = {.sa_family = AF_UNIX}; /* see "Autobind" in unix(7) */

    if (!bind_in_run(control, listener) && bind(listener, &unnamed, sizeof(sa_family_t)) != 0)
        return -1;
    control->address_size = sizeof control->address;
    if (getsockname(listener, (struct sockaddr *)&control->address, &control->address_size) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        return -1;
    return kp_take_fd(&listener);
}

/* An empty text says that the daemon has gone. `file` may be -1. */
static void put_reply(struct kp_buf *out, uint64_t number, const char *text, int file)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    kp_buf_varint(&body, number);
    kp_buf_string(&body, text);
    if (file >= 0 && lseek(file, 0, SEEK_SET) == 0)
        kp_read_rest(file, KP_LARGEST_MESSAGE / 2, &body);
    kp_message_put(out, KP_MESSAGE_REPLY, &body);
}

void control_ask(struct control *control, const struct kp_buf *request, struct kp_buf *out)
{
    struct kp_cursor cursor = kp_cursor_of(request);
    uint64_t number = kp_cursor_varint(&cursor);
    KP_AUTO_FREE char *text = kp_cursor_string(&cursor);
    KP_AUTO_FD int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (connect(fd, (struct sockaddr *)&control->address, control->address_size) != 0 ||
        send(fd, text, strlen(text), MSG_NOSIGNAL) < 0)
        put_reply(out, number, "", -1);
    else
        kp_vec_push(&control->requests,
                    (struct open_request){.fd = kp_take_fd(&fd), .number = number});
}

static bool collect(const struct open_request *request, struct kp_buf *out)
{
    char text[KP_CONTROL_MESSAGE_SIZE] = "";
    KP_AUTO_FD int file = -1;

    if (kp_control_receive(request->fd, text, &file) == -EAGAIN)
        return false;
    put_reply(out, request->number, text, file);
    return true;
}

void control_collect(struct control *control, struct kp_buf *out)
{
    size_t left = 0;

    KP_EACH(request, &control->requests) {
        if (collect(request, out))
            kp_close(&request->fd);
        else
            control->requests.at[left++] = *request;
    }
    control->requests.count = left;
}

void control_close(struct control *control)
{
    if (control->address_size && *control->address.sun_path)
        unlink(control->address.sun_path);
    if (control->made_folder)
        rmdir(FOLDER);
    control->address_size = 0;
    control->made_folder = false;
}
