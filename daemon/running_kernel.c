#include "daemon/running_kernel.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "board/shelf.h"
#include "image/builtin_list.h"
#include "image/proc_text.h"
#include "record/builtin_drivers.h"
#include "store/format/container.h"

#define KALLSYMS "/proc/kallsyms"

static struct kp_error *check_vmlinux(const char *path, const struct kp_notes *notes,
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
    return running_kernel_check_files(options, notes, kernel);
}

struct kp_error *running_kernel_check_files(const struct kp_recording_options *options,
                                            const struct kp_notes *notes, struct kp_image *kernel)
{
    KP_AUTO_FD int map = options->map_file ? kp_open_regular(options->map_file) : -1;

    if (options->map_file && map < 0)
        return kp_error_advise(
            kp_error_os(errno, "cannot read the map file %s", options->map_file),
            "correct the path, or leave --map-file out and kallsyms gives the names");
    if (!options->vmlinux || options->no_vmlinux)
        return NULL;
    return check_vmlinux(options->vmlinux, notes, kernel);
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

/* One kernel's tables, and where the files are that tell more of it. It owns only `builtin`. */
struct tables {
    const struct kp_image *kernel;
    struct kp_search *search;
    const struct kp_notes *notes;
    struct kp_shelf shelf;
    struct kp_symtab *functions, builtin;
    size_t kept; /* how many symbols of both the shelf has */
};

static void tables_release(struct tables *tables)
{
    kp_symtab_release(&tables->builtin);
}

static bool load_tables(struct tables *tables)
{
    if (!kp_succeeded(kp_shelf_load_names(tables->shelf, tables->kernel, tables->functions)))
        return false;
    tables->kept = tables->functions->symbols.count;
    kp_builtin_list_take(&tables->builtin, tables->functions);
    return true;
}

static void read_builtin_files(struct tables *tables)
{
    KP_AUTO_STRINGS struct kp_strings folders = {0};

    kp_builtin_list_folders(tables->search, tables->kernel->path, &folders);
    kp_builtin_list_read(&tables->builtin, &folders, tables->functions, tables->notes);
}

/* Both tables are kept in one snapshot. */
static struct kp_error *save_tables(const struct tables *tables)
{
    KP_AUTO_SYMTAB struct kp_symtab both = {0};

    if (tables->functions->symbols.count + tables->builtin.symbols.count == tables->kept)
        return NULL;
    kp_symtab_put_all(&both, tables->functions);
    kp_symtab_put_all(&both, &tables->builtin);
    kp_symtab_finish(&both);
    return kp_error_advise(kp_shelf_save_names(tables->shelf, tables->kernel, &both),
                           "free some space, or name another --session-dir");
}

static struct kp_error *read_tables(struct tables *tables)
{
    if (!load_tables(tables))
        KP_TRY(kp_kallsyms_kernel_table(KALLSYMS, tables->functions));
    read_builtin_files(tables);
    kp_builtin_list_add_running(&tables->builtin);
    return save_tables(tables);
}

static struct kp_error *apply_options(const struct kp_recording_options *options,
                                      const struct tables *tables, struct kp_builtin_choice *choice)
{
    if (options->map_file)
        check_map_file(options->map_file, tables->functions, tables->notes);
    return kp_builtin_drivers_find(&(struct kp_builtin_request){.options = options,
                                                                .search = tables->search,
                                                                .kernel = tables->kernel,
                                                                .functions = tables->functions,
                                                                .list = &tables->builtin},
                                   choice);
}

static void choice_release(struct kp_builtin_choice *choice)
{
    free(choice->offsets);
}

struct kp_error *running_kernel_ask_desktop(const struct sources *sources,
                                            const struct kp_image *kernel)
{
    KP_CLEANUP(choice_release) struct kp_builtin_choice choice = {0};
    KP_AUTO_BUF struct kp_buf question = {0}, answer = {0};

    kp_put_image(&question, kernel);
    KP_TRY(kp_link_ask(sources->desktop, KP_MESSAGE_FIND_DRIVERS, &question, &answer));
    struct kp_cursor cursor = kp_cursor_of(&answer);

    if (!cursor.left)
        return NULL;
    choice.is_filter = kp_cursor_varint(&cursor);
    choice.offsets = kp_cursor_string(&cursor);
    return kp_builtin_drivers_set(&choice, sources->recorder);
}

struct kp_error *running_kernel_answer_board(const struct board_kernel *board,
                                             struct kp_buf *answer)
{
    KP_CLEANUP(choice_release) struct kp_builtin_choice choice = {0};
    KP_AUTO_SYMTAB struct kp_symtab functions = {0};
    KP_CLEANUP(tables_release)
    struct tables tables = {.kernel = board->kernel,
                            .search = board->search,
                            .notes = board->notes,
                            .shelf.dir = board->dir,
                            .functions = &functions};

    if (load_tables(&tables)) {
        read_builtin_files(&tables);
        KP_TRY(save_tables(&tables));
    }
    KP_TRY(apply_options(board->options, &tables, &choice));
    if (!choice.offsets)
        return NULL;
    kp_buf_varint(answer, choice.is_filter);
    kp_buf_string(answer, choice.offsets);
    return NULL;
}

static void search_this_machine(struct kp_search *search,
                                const struct kp_recording_options *options)
{
    struct utsname names;

    uname(&names);
    kp_strings_add(&search->releases, names.release);
    KP_EACH(directory, &options->image_paths)
        kp_strings_add(&search->directories, *directory);
}

static void warn_of_hidden_kernel(const struct sources *sources)
{
    KP_AUTO_FREE char *warning = kp_run_note_text(KP_PLAIN_NOTE(KP_NOTE_KERNEL_HIDDEN));

    kp_warn(sources->notes, "%s", warning);
    kp_recorder_note(sources->recorder, KP_PLAIN_NOTE(KP_NOTE_KERNEL_HIDDEN));
}

struct kp_error *running_kernel_read_symbols(const struct sources *sources,
                                             const struct kp_recording_options *options,
                                             const struct kp_image *kernel, int dir,
                                             struct kp_symtab *table)
{
    uint64_t text_start = kp_kallsyms_text_start(KALLSYMS);
    KP_CLEANUP(choice_release) struct kp_builtin_choice choice = {0};
    KP_CLEANUP(kp_search_release) struct kp_search search = {0};
    KP_CLEANUP(tables_release)
    struct tables tables = {.kernel = kernel,
                            .search = &search,
                            .notes = sources->notes,
                            .shelf = {.dir = dir, .desktop = sources->desktop},
                            .functions = table};

    search_this_machine(&search, options);
    if (text_start)
        KP_TRY(read_tables(&tables));
    if (!table->symbols.count &&
        (kp_recorder_run(sources->recorder)->events.at[0].flags & KP_EVENT_KERNEL))
        warn_of_hidden_kernel(sources);
    kp_recorder_set_kernel(sources->recorder, kernel, text_start, table);
    if (sources->desktop)
        return running_kernel_ask_desktop(sources, kernel);
    KP_TRY(apply_options(options, &tables, &choice));
    return kp_builtin_drivers_set(&choice, sources->recorder);
}
