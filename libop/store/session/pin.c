#include "store/session/pin.h"

#include "base/dir.h"

/* A length of 0 means "to the end", which is what KP_ANY_COMMIT relies on. */
static struct flock commits_before(short type, uint64_t sequence)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_len = (off_t)sequence};
}

/* Where this fails, a reader that loses a file finds out from the manifest, and says so. */
void kp_pin_all(int session)
{
    struct flock lock = commits_before(F_RDLCK, KP_ANY_COMMIT);

    fcntl(session, F_OFD_SETLK, &lock);
}

void kp_pin_from(int session, uint64_t sequence)
{
    struct flock lock = commits_before(F_UNLCK, sequence);

    if (sequence)
        fcntl(session, F_OFD_SETLK, &lock);
}

bool kp_is_pinned_before(int session, uint64_t sequence)
{
    struct flock lock = commits_before(F_WRLCK, sequence);

    return fcntl(session, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void kp_pin_writer(int lock)
{
    fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET});
}

bool kp_has_writer(int dir)
{
    KP_AUTO_FD int lock = kp_dir_open(dir, "lock", O_RDONLY);

    return lock < 0 ? errno != ENOENT : kp_is_pinned_before(lock, KP_ANY_COMMIT);
}
