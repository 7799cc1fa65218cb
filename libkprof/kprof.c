#include "kprof.h"

#include <errno.h>
#include <unistd.h>

#include "cli/session_dir.h"
#include "control/socket.h"
#include "store/format/journal.h"

static int request(const char *verb, const char *argument)
{
    char reply[KP_CONTROL_MESSAGE_SIZE];
    const char *directory = secure_getenv("KPROF_SESSION_DIR");

    if (!directory || !*directory)
        directory =
            access(KP_SESSION_DIR_LINK, F_OK) == 0 ? KP_SESSION_DIR_LINK : KP_DEFAULT_SESSION_DIR;
    int result = kp_control_exchange(directory, verb, argument, reply);

    if (!result)
        return 0;
    errno = result < 0 ? -result : EIO;
    return -1;
}

int kp_pause(void)
{
    return request("pause", NULL);
}

int kp_resume(void)
{
    return request("resume", NULL);
}

int kp_mark(const char *label)
{
    if (label && *label && strlen(label) <= KP_LONGEST_LABEL)
        return request("mark", label);
    errno = EINVAL;
    return -1;
}

int kp_snapshot(const char *label)
{
    if (!label || strlen(label) <= KP_LONGEST_LABEL)
        return request("snapshot", label);
    errno = EINVAL;
    return -1;
}

int kp_dump(void)
{
    return request("dump", NULL);
}
