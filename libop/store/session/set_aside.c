#include "store/session/set_aside.h"

#include <stdio.h>

#include "base/dir.h"
#include "store/format/file_names.h"

struct kp_error *kp_set_aside(int dir, const char *name)
{
    const char *last = kp_basename(name);
    KP_AUTO_FREE char *folder = kp_strndup(name, (size_t)(last - name)), *target = kp_strdup(last);
    KP_AUTO_FD int from = kp_dir_enter(dir, folder, false);
    struct stat status;

    if (from < 0 || fstatat(from, last, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno == ENOENT)
            return NULL;
        return kp_error_os(errno, "cannot set %s aside", name);
    }
    KP_AUTO_FD int to = kp_dir_enter(dir, KP_DAMAGED_FOLDER, true);

    for (unsigned copy = 2; to >= 0 && fstatat(to, target, &status, AT_SYMLINK_NOFOLLOW) == 0;
         copy++)
        kp_replace_string(&target, kp_format("%s.%u", last, copy));
    if (to < 0 || renameat(from, last, to, target) != 0)
        return kp_error_os(errno, "cannot set %s aside", name);
    return NULL;
}
