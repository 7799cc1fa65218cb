#include "cli/session_dir.h"

#include <limits.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/config_text.h"

static struct kp_error *take_directory(void *directory, const char *name, const char *value)
{
    if (value && kp_same_word(name, "session-dir"))
        kp_replace_string(directory, kp_strdup(value));
    return NULL;
}

char *kp_configured_session_dir(const char *config)
{
    KP_AUTO_BUF struct kp_buf text = {0};
    char *directory = kp_strdup(KP_DEFAULT_SESSION_DIR);

    /* What is wrong with the file is for the daemon to tell. */
    if (kp_succeeded(kp_config_load(config, &text)))
        kp_error_destroy(kp_config_parse(kp_buf_text(&text), "", take_directory, &directory));
    return directory;
}

const char *kp_default_session_dir(void)
{
    static char directory[PATH_MAX];

    memset(directory, 0, sizeof directory);
    if (readlink(KP_SESSION_DIR_LINK, directory, sizeof directory - 1) > 0 &&
        (access(directory, F_OK) == 0 || errno == EACCES))
        return directory;
    KP_AUTO_FREE char *configured = kp_configured_session_dir(NULL);

    kp_copy_string(directory, sizeof directory, configured);
    return directory;
}

bool kp_session_dir_link(const char *directory)
{
    struct stat status;

    if (lstat(KP_SESSION_DIR_LINK, &status) == 0 && S_ISLNK(status.st_mode))
        unlink(KP_SESSION_DIR_LINK);
    return symlink(directory, KP_SESSION_DIR_LINK) == 0;
}
