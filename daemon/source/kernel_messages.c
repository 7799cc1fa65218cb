#include "daemon/source/kernel_messages.h"

#include <syslog.h>

#include "base/file.h"

/* A WARN is some fifty messages, of which the first says what it is. */
#define SAME_REPORT (50 * KP_MILLISECOND)
/* Each mark splits a slice, so a driver that never stops printing gets one a second. */
#define MARK_COST KP_SECOND
#define MOST_SAVED (20 * MARK_COST)
enum {
    LONGEST_RECORD = 8192, /* CONSOLE_EXT_LOG_MAX */
    RECORDS_A_TURN = 256
};

struct kernel_messages {
    struct source base;
    const struct sources *sources;
    int fd;
    uint64_t last_seen, last_marked; /* by the log's clock */
    uint64_t paid_until;             /* the marks so far have used up the time until then */
};

/* These come with every driver under development, or tell only of sampling itself. */
static bool is_routine(const char *text)
{
    static const char *const phrases[] = {"[ cut here ]",       "taints kernel",
                                          "tainting kernel",    "due to kernel taint",
                                          "hrtimer: interrupt", "perf: interrupt took"};

    for (size_t i = 0; i < KP_COUNT(phrases); i++)
        if (strstr(text, phrases[i]))
            return true;
    return false;
}

char *kernel_message_label(const char *record)
{
    const char *start = strchr(record, ';');
    char *end;
    unsigned long priority = strtoul(record, &end, 10);

    /* The facility lies above the level, and only the kernel's own is 0. */
    if (!start || end == record || priority > LOG_WARNING)
        return NULL;
    KP_AUTO_FREE char *line = kp_strndup(start + 1, strcspn(start + 1, "\n"));
    const char *text = kp_trim(line);

    return *text && !is_routine(text) ? kp_format("kernel: %s", text) : NULL;
}

static void take_record(struct kernel_messages *source, const char *record, uint64_t now)
{
    KP_AUTO_FREE char *label = kernel_message_label(record);

    if (!label)
        return;
    const char *stamp = strchr(record, ',') ? strchr(strchr(record, ',') + 1, ',') : NULL;
    uint64_t printed = stamp ? strtoull(stamp + 1, NULL, 10) * 1000 : 0;
    bool follows = source->last_seen && printed < source->last_seen + SAME_REPORT &&
                   printed < source->last_marked + MARK_COST;

    source->last_seen = printed;
    if (follows || source->paid_until > now + MOST_SAVED)
        return;
    source->last_marked = printed;
    source->paid_until = KP_MAX(source->paid_until, now) + MARK_COST;
    /* The log has a clock of its own, but a message wakes the daemon at once. */
    kp_recorder_schedule(source->sources->recorder, KP_JOURNAL_MARK, now, label);
}

static uint64_t read_messages(struct source *base, uint64_t until)
{
    struct kernel_messages *source = (struct kernel_messages *)base;
    char record[LONGEST_RECORD];

    for (int i = 0; i < RECORDS_A_TURN; i++) {
        ssize_t size = read(source->fd, record, sizeof record - 1);

        if (size < 0 && errno == EPIPE) /* some were overwritten */
            continue;
        if (size <= 0)
            return KP_FOREVER;
        record[size] = '\0';
        take_record(source, record, until);
    }
    return until;
}

static void destroy(struct source *base)
{
    kp_close(&((struct kernel_messages *)base)->fd);
    free(base);
}

void kernel_messages_add(struct sources *sources)
{
    KP_AUTO_FD int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 || lseek(fd, 0, SEEK_END) < 0 ||
        !kp_succeeded(poller_watch(sources->poller, fd, EPOLLET, NULL)))
        return;
    struct kernel_messages *source = KP_NEW(struct kernel_messages);

    *source = (struct kernel_messages){.base = {.read = read_messages, .destroy = destroy},
                                       .sources = sources,
                                       .fd = kp_take_fd(&fd)};
    sources_add(sources, &source->base);
}
