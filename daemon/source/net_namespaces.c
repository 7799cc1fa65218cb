#include "daemon/source/net_namespaces.h"

#include <glob.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/file.h"

enum {
    /* A host of containers has hundreds, whose interfaces all have one name. */
    MOST_NAMESPACES = 16,
    /* The search looks at every process, so it waits this many times as long as it took. */
    SEARCH_RARITY = 1000
};

#define OWN_NAMESPACE "/proc/thread-self/ns/net"

typedef KP_VEC(ino_t) inodes;

static bool is_new(inodes *seen, const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return false;
    KP_EACH(inode, seen)
        if (*inode == status.st_ino)
            return false;
    kp_vec_push(seen, status.st_ino);
    return true;
}

/* Those that ip-netns(8) has named come first: they were made for a test, and need no process. */
static void find_namespaces(struct net_namespaces *namespaces)
{
    static const char *const patterns[] = {"/run/netns/*", "/proc/[1-9]*/ns/net"};
    uint64_t began = kp_clock(CLOCK_THREAD_CPUTIME_ID);
    KP_AUTO_VEC inodes seen = {0};

    kp_strings_release(&namespaces->paths);
    is_new(&seen, OWN_NAMESPACE);
    for (size_t i = 0; i < KP_COUNT(patterns); i++) {
        KP_AUTO_FREE char *pattern = kp_host_path(namespaces->host, "%s", patterns[i]);
        glob_t found = {0};

        glob(pattern, GLOB_NOSORT, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc && seen.count <= MOST_NAMESPACES; j++)
            if (is_new(&seen, found.gl_pathv[j]))
                kp_strings_add(&namespaces->paths, found.gl_pathv[j]);
        globfree(&found);
    }
    namespaces->search_at =
        kp_host_now(namespaces->host) + SEARCH_RARITY * (kp_clock(CLOCK_THREAD_CPUTIME_ID) - began);
}

/* -1 if the namespace has gone, or may not be entered. */
static int open_list(const char *path)
{
    KP_AUTO_FD int own = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    KP_AUTO_FD int other = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    /* Without the right to come back, as in a user namespace, it must not leave. */
    if (own < 0 || other < 0 || setns(own, CLONE_NEWNET) != 0 || setns(other, CLONE_NEWNET) != 0)
        return -1;
    int list = open("/proc/thread-self/net/dev", O_RDONLY | O_CLOEXEC);

    setns(own, CLONE_NEWNET);
    return list;
}

void net_namespaces_read(struct net_namespaces *namespaces, bool search, struct kp_buf *text)
{
    if (search || kp_host_now(namespaces->host) >= namespaces->search_at)
        find_namespaces(namespaces);
    KP_EACH(path, &namespaces->paths) {
        KP_AUTO_FD int list = open_list(*path);

        if (list >= 0)
            kp_read_rest(list, 16 << 20, text);
    }
}

void net_namespaces_release(struct net_namespaces *namespaces)
{
    kp_strings_release(&namespaces->paths);
}
