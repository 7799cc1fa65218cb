#include "daemon/running_kernel.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "board/shelf.h"
#include "image/builtin_list.h"
#include "image/proc_text.h"
#include "record/builtin_drivers.h"

#define KALLSYMS "/proc/kallsyms"

struct kp_error *running_kernel_check_vmlinux(const char *path, const struct kp_notes *notes,
                                              struct kp_image *kernel)
{
    KP_AUTO(kp_elf) file = NULL;
    int fd = kp_open_regular(path);

    if (fd < 0)
        return kp_error_advise(
            kp_error_os(errno, "cannot open the vmlinux %s", path),
            "correct the path, or leave --vmlinux out and kallsyms gives the names");
    if (!kp_succeeded(kp_elf_adopt(fd, path, &file)) || !file)
        kp_warn(notes, "%s is no ELF vmlinux (a vmlinuz has no symbols); using kallsyms", path);
    else if (!kp_build_id_equal(&file->id, &kernel->id))
        return kp_error_new(
            "%s is from another build (its build id is %s, the running kernel's is %s); name the "
            "running kernel's vmlinux, or leave --vmlinux out and kallsyms gives the names",
            path, kp_build_id_text(&file->id).text, kp_build_id_text(&kernel->id).text);
    else if (!file->has[KP_PART_SYMBOLS])
        kp_warn(notes, "%s is stripped of its symbols; using kallsyms", path);
    if (file)
        kp_replace_string(&kernel->path, kp_absolute_path(path));
    return NULL;
}

struct kp_error *running_kernel_identify(const struct kp_recording_options *options,
                                         const struct kp_notes *notes, struct kp_image *kernel)
{
    struct kp_build_id id = kp_build_id_in_file("/sys/kernel/notes");

    if (!id.size) {
        KP_AUTO_FREE char *version = kp_file_text("/proc/version");

        id = kp_build_id_made_up(kp_hash_string(0, kp_text_or(version, "")));
    }
    *kernel = kp_image_make(KP_IMAGE_KERNEL, &id, "vmlinux", NULL);
    KP_AUTO_FD int map = options->map_file ? kp_open_regular(options->map_file) : -1;

    if (options->map_file && map < 0)
        return kp_error_advise(
            kp_error_os(errno, "cannot read the map file %s", options->map_file),
            "correct the path, or leave --map-file out and kallsyms gives the names");
    if (!options->vmlinux || options->no_vmlinux)
        return NULL;
    return running_kernel_check_vmlinux(options->vmlinux, notes, kernel);
}

/* A map that fits says what kallsyms says, so it is checked and has no more to give. */
static void check_map_file(const char *path, const struct kp_symtab *running,
                           const struct kp_notes *notes)
{
    KP_AUTO_SYMTAB struct kp_symtab map = {0};
    size_t agreeing = 0;

    kp_error_destroy(kp_kallsyms_kernel_table(path, &map));
    KP_EACH(symbol, &running->symbols) {
        const struct kp_symbol *listed = kp_symtab_find(&map, "", symbol->offset);
        agreeing += listed && kp_equal(kp_symtab_string(&map, listed->name),
                                       kp_symtab_string(running, symbol->name));
    }
    if (agreeing * 100 < running->symbols.count * 99)
        kp_warn(notes, "%s does not fit the running kernel; using kallsyms", path);
}

static void read_builtin_list(const struct kp_recording_options *options,
                              const struct kp_image *kernel, const struct kp_symtab *functions,
                              const struct kp_notes *notes, struct kp_symtab *list)
{
    KP_AUTO_STRINGS struct kp_strings releases = {0}, folders = {0};
    struct utsname names;

    uname(&names);
    kp_strings_add(&releases, names.release);
    kp_builtin_list_folders(
        &(struct kp_search){.directories = options->image_paths, .releases = releases},
        kernel->path, &folders);
    kp_builtin_list_read(list, &folders, functions, notes);
    kp_builtin_list_add_running(list);
}

/* Fills both tables, and keeps them in one snapshot. */
static struct kp_error *read_tables(const struct kp_recording_options *options,
                                    const struct kp_image *kernel, struct kp_shelf shelf,
                                    const struct kp_notes *notes, struct kp_symtab *functions,
                                    struct kp_symtab *builtin)
{
    KP_AUTO_SYMTAB struct kp_symtab both = {0};
    bool is_kept = kp_succeeded(kp_shelf_load_names(shelf, kernel, functions));

    if (!is_kept)
        KP_TRY(kp_kallsyms_kernel_table(KALLSYMS, functions));
    kp_builtin_list_take(builtin, functions);
    size_t known = builtin->symbols.count;

    read_builtin_list(options, kernel, functions, notes, builtin);
    if (is_kept && builtin->symbols.count == known)
        return NULL;
    kp_symtab_put_all(&both, functions);
    kp_symtab_put_all(&both, builtin);
    kp_symtab_finish(&both);
    return kp_error_advise(kp_shelf_save_names(shelf, kernel, &both),
                           "free some space, or name another --session-dir");
}

struct kp_error *running_kernel_read_symbols(const struct sources *sources,
                                             const struct kp_recording_options *options,
                                             const struct kp_image *kernel, int dir,
                                             struct kp_symtab *table)
{
    const struct kp_shelf shelf = {.dir = dir, .desktop = sources->desktop};
    uint64_t text_start = kp_kallsyms_text_start(KALLSYMS);
    KP_AUTO_SYMTAB struct kp_symtab builtin = {0};

    if (text_start)
        KP_TRY(read_tables(options, kernel, shelf, sources->notes, table, &builtin));
    if (!table->symbols.count &&
        (kp_recorder_run(sources->recorder)->events.at[0].flags & KP_EVENT_KERNEL)) {
        KP_AUTO_FREE char *warning = kp_run_note_text(KP_PLAIN_NOTE(KP_NOTE_KERNEL_HIDDEN));

        kp_warn(sources->notes, "%s", warning);
        kp_recorder_note(sources->recorder, KP_PLAIN_NOTE(KP_NOTE_KERNEL_HIDDEN));
    }
    if (options->map_file)
        check_map_file(options->map_file, table, sources->notes);
    kp_recorder_set_kernel(sources->recorder, kernel, text_start, table);
    return kp_builtin_drivers_choose(
        &(struct kp_builtin_request){
            .options = options, .kernel = kernel, .functions = table, .list = &builtin},
        sources->recorder);
}
