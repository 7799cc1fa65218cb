#include "store/format/result_file.h"

#include "base/dir.h"

static const char *const folders[] = {KP_CALLS_FOLDER, KP_STALLS_FOLDER};

static void list_folder(int session, const struct kp_manifest *manifest, const char *folder,
                        struct kp_strings *names)
{
    KP_AUTO_STRINGS struct kp_strings entries = {0};

    kp_dir_list(session, folder, &entries);
    KP_EACH(entry, &entries) {
        KP_AUTO_FREE char *name = kp_format("%s/%s", folder, *entry);

        if (**entry != '.' && strchr(*entry, '-') && kp_ends_with(*entry, KP_RESULT_ENDING) &&
            !kp_manifest_is_retired(manifest, name))
            kp_vec_push(names, KP_TAKE(name));
    }
}

void kp_results_list(int session, const struct kp_manifest *manifest, const char *folder,
                     struct kp_strings *names)
{
    for (size_t i = 0; i < KP_COUNT(folders); i++)
        if (!folder || kp_equal(folder, folders[i]))
            list_folder(session, manifest, folders[i], names);
}

void kp_results_list_missing(int session, const struct kp_manifest *manifest,
                             struct kp_strings *names)
{
    for (size_t i = 0; i < KP_COUNT(folders); i++) {
        KP_AUTO_STRINGS struct kp_strings entries = {0};

        kp_dir_list(session, folders[i], &entries);
        KP_EACH(entry, &entries) {
            KP_AUTO_FREE char *path = kp_format("%s/%s", folders[i], *entry),
                              *name = kp_checksum_subject(path);

            if (name && !kp_strings_contain(&entries, kp_basename(name)) &&
                !kp_manifest_is_retired(manifest, name))
                kp_vec_push(names, KP_TAKE(name));
        }
    }
}
