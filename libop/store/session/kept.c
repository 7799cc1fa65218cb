#include "store/session/kept.h"

#include "base/dir.h"
#include "image/unpack.h"
#include "store/format/container.h"
#include "store/format/file_names.h"
#include "store/session/set_aside.h"

#define SNAPSHOT "symbols"
enum {
    SUFFIX_DIGITS = 8,
    MOST_SYMBOLS = 1 << 22
};

char *kp_kept_folder(const struct kp_image *image)
{
    return kp_format("images/%s", kp_build_id_text(&image->id).text);
}

/* A name for each kind: a program that forges a module's build id cannot displace its file. */
static const char *const file_names[KP_IMAGE_KINDS] = {[KP_IMAGE_KERNEL] = "vmlinux",
                                                       [KP_IMAGE_MODULE] = "module.ko",
                                                       [KP_IMAGE_USER] = "binary",
                                                       [KP_IMAGE_LABEL] = "none"};
static const char *const endings[KP_PARTS] = {
    [KP_PART_CODE] = "", [KP_PART_SYMBOLS] = ".symtab", [KP_PART_DWARF] = ".debug"};

char *kp_kept_name(const struct kp_image *image, enum kp_part part)
{
    return kp_format("images/%s/%s%s%s", kp_build_id_text(&image->id).text, file_names[image->kind],
                     kp_build_id_suffix(&image->id).text, endings[part]);
}

/* What follows `start` and any suffix of a build id, or NULL if the name begins otherwise. */
static const char *ending_after(const char *name, const char *start)
{
    if (!kp_starts_with(name, start))
        return NULL;
    const char *rest = name + strlen(start);

    if (*rest == '-' && strspn(rest + 1, KP_HEX_DIGITS) == SUFFIX_DIGITS)
        return rest + 1 + SUFFIX_DIGITS;
    return rest;
}

bool kp_is_kept_name(const char *last)
{
    for (enum kp_image_kind kind = 0; kind < KP_IMAGE_KINDS; kind++) {
        const char *ending = ending_after(last, file_names[kind]);

        for (enum kp_part part = 0; ending && part < KP_PARTS; part++)
            if (kp_equal(ending, endings[part]) || kp_equal(ending, "." SNAPSHOT))
                return true;
    }
    return kp_equal(last, SNAPSHOT);
}

bool kp_kept_may_be_copy(const char *last)
{
    KP_AUTO_FREE char *stem = kp_strndup(last, strcspn(last, "."));

    return kp_is_kept_name(stem) || strstr(last, file_names[KP_IMAGE_MODULE]) ||
           (*last == '.' && kp_starts_with(last + 1, file_names[KP_IMAGE_USER]));
}

bool kp_kept_is_program(const char *last)
{
    const char *ending = ending_after(last, file_names[KP_IMAGE_USER]);

    return ending && !*ending;
}

/* Samples of a program whose symbols were not known share a file with those from after they were.
 */
static void add_names_with_suffix(int dir, const char *folder, struct kp_strings *names)
{
    KP_AUTO_STRINGS struct kp_strings entries = {0}, suffixed = {0};
    KP_AUTO_FREE char *start = kp_format("%s-", file_names[KP_IMAGE_USER]);

    kp_dir_list(dir, folder, &entries);
    KP_EACH(entry, &entries) {
        if (!kp_starts_with(*entry, start))
            continue;
        kp_strings_add(&suffixed, *entry);
        /* Of several sets of symbols, none is known to be the right one. */
        if (strncmp(*entry, suffixed.at[0], strcspn(*entry, ".")) != 0)
            return;
    }
    KP_EACH(entry, &suffixed)
        if (!kp_ends_with(*entry, "." SNAPSHOT))
            kp_vec_push(names, kp_format("%s/%s", folder, *entry));
}

void kp_kept_list_names(int dir, const struct kp_image *image, struct kp_strings *names)
{
    KP_AUTO_FREE char *folder = kp_kept_folder(image);

    /* Nothing is kept of most programs. */
    if (faccessat(dir, folder, F_OK, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT)
        return;
    for (enum kp_part slot = KP_PART_CODE; slot < KP_PARTS; slot++)
        kp_vec_push(names, kp_kept_name(image, slot));
    if (image->kind == KP_IMAGE_USER && !image->id.symbol_hash)
        add_names_with_suffix(dir, folder, names);
}

/* Section headers come last in a file, so this finds a cut one that has no checksum. */
static bool is_whole(const struct kp_elf *file)
{
    return file->header.e_shoff + (uint64_t)file->header.e_shnum * file->header.e_shentsize <=
           kp_file_size(file->fd);
}

struct kp_error *kp_kept_load(int dir, const char *path, const struct kp_image *image,
                              enum kp_part slot, struct kp_elf **result)
{
    KP_AUTO_FREE char *name = kp_kept_name(image, slot), *full = kp_format("%s/%s", path, name);
    KP_AUTO(kp_elf) file = NULL;
    int fd = -1;

    KP_TRY(kp_kept_open_checked(dir, name, &fd));
    KP_AUTO(kp_error) error = kp_elf_adopt(fd, full, &file);

    if (error && (error->code == EMFILE || error->code == ENFILE || error->code == ENOMEM))
        return KP_TAKE(error);
    if (!file || !is_whole(file) || !kp_build_id_equal(&file->id, &image->id))
        return kp_error_with_code(
            kp_error_new("%s is damaged (it is cut short, or is not this build)", name),
            KP_DAMAGED);
    *result = KP_TAKE(file);
    return NULL;
}

struct kp_error *kp_kept_set_aside(int dir, const char *name)
{
    const char *inside = strchr(name + strlen("images/"), '/') + 1;
    KP_AUTO_FREE char *folder = kp_strndup(name, (size_t)(inside - name)),
                      *checksum = kp_checksum_name(inside);
    KP_AUTO_FD int image = kp_dir_enter(dir, folder, false);

    if (image < 0)
        return kp_error_os(errno, "cannot open %s", folder);
    KP_TRY(kp_set_aside(image, checksum));
    return kp_set_aside(image, inside);
}

static struct kp_error *put_copy(int dir, const char *name, const struct kp_elf *file,
                                 struct kp_readers readers)
{
    KP_AUTO_STAGED struct kp_staged copy = {.is_private = true};

    KP_TRY(kp_staged_open(&copy, dir, name));
    if (!kp_pack(file->fd, copy.fd))
        return kp_error_os(errno, "cannot write %s", name);
    if (kp_dir_is_shared(copy.parent, "."))
        kp_readers_let_in(readers, copy.fd);
    return kp_kept_commit(dir, &copy);
}

/*
 * Whether a module's copy is closed to some, and one as good can be had for more readers. Never for
 * a program, since any user can run one that has another's build id.
 */
static bool is_needlessly_closed(int dir, const char *name, const struct kp_elf *old,
                                 const struct kp_elf *file)
{
    return old->header.e_type == ET_REL && memcmp(old->has, file->has, sizeof old->has) == 0 &&
           kp_dir_is_shared(dir, "images") && !kp_readers_are_all_in(dir, name);
}

struct kp_error *kp_kept_add_for(int dir, const struct kp_image *image, const struct kp_elf *file,
                                 struct kp_readers readers)
{
    bool kept[KP_PARTS] = {0};

    for (enum kp_part slot = KP_PART_CODE; slot < KP_PARTS; slot++) {
        KP_AUTO_FREE char *name = kp_kept_name(image, slot);
        KP_AUTO(kp_elf) old = NULL;
        KP_AUTO(kp_error) error = kp_kept_load(dir, ".", image, slot, &old);

        if (error && !kp_error_is_damage(error))
            return KP_TAKE(error);
        if (old && readers.everyone && is_needlessly_closed(dir, name, old, file))
            return put_copy(dir, name, file, readers);
        for (enum kp_part part = slot; old && part < KP_PARTS; part++)
            kept[part] |= old->has[part];
        if (kept[slot] || !file->has[slot])
            continue;
        if (error && error->code == KP_DAMAGED)
            KP_TRY(kp_kept_set_aside(dir, name));
        return put_copy(dir, name, file, readers);
    }
    return NULL;
}

struct kp_error *kp_kept_add(int dir, const struct kp_image *image, const struct kp_elf *file)
{
    return kp_kept_add_for(dir, image, file, kp_readers_of_path(file->path));
}

char *kp_snapshot_name(const struct kp_image *image)
{
    if (image->kind != KP_IMAGE_USER)
        return kp_format("images/%s/" SNAPSHOT, kp_build_id_text(&image->id).text);
    KP_AUTO_FREE char *program = kp_kept_name(image, KP_PART_CODE);

    return kp_format("%s." SNAPSHOT, program);
}

bool kp_snapshot_exists(int dir, const struct kp_image *image)
{
    KP_AUTO_FREE char *name = kp_snapshot_name(image);

    return kp_dir_has(dir, name);
}

void kp_snapshot_encode(const struct kp_symtab *table, struct kp_buf *body)
{
    uint64_t end = 0;

    kp_buf_varint(body, table->sections.list.count);
    KP_EACH(section, &table->sections.list)
        kp_buf_string(body, *section);
    kp_buf_varint(body, table->symbols.count);
    KP_EACH(symbol, &table->symbols) {
        kp_buf_varint(body, symbol->section);
        kp_buf_delta(body, symbol->offset - end);
        kp_buf_varint(body, symbol->size);
        kp_buf_string(body, kp_symtab_string(table, symbol->name));
        kp_buf_string(body, kp_symtab_string(table, symbol->file));
        end = symbol->offset + symbol->size;
    }
}

struct kp_error *kp_snapshot_save(int dir, const struct kp_image *image,
                                  const struct kp_symtab *table)
{
    KP_AUTO_FREE char *name = kp_snapshot_name(image);
    KP_AUTO_BUF struct kp_buf body = {0};

    kp_snapshot_encode(table, &body);
    return kp_container_save(dir, name, KP_FILE_SYMBOLS, &body);
}

static uint32_t get_text(struct kp_cursor *cursor, struct kp_symtab *table)
{
    struct kp_cursor text = kp_cursor_blob(cursor);
    uint32_t position = (uint32_t)table->text.size;
    size_t length = KP_MIN(text.left, (size_t)KP_LONGEST_KEPT_NAME);

    if (!length)
        return 0;
    *(char *)mempcpy(kp_buf_reserve(&table->text, length), text.at, length) = '\0';
    table->text.size += length + 1;
    return position;
}

bool kp_snapshot_decode(const struct kp_buf *body, struct kp_symtab *table)
{
    struct kp_cursor cursor = kp_cursor_over(body->data, body->size);
    uint64_t end = 0;

    kp_buf_reserve(&table->text, body->size);
    kp_buf_u8(&table->text, 0);
    for (uint32_t left = kp_cursor_count(&cursor, MOST_SYMBOLS); left; left--) {
        KP_AUTO_FREE char *section = kp_cursor_string(&cursor);
        kp_names_add(&table->sections, section);
    }
    uint32_t count = kp_cursor_count(&cursor, MOST_SYMBOLS);

    kp_vec_reserve(&table->symbols, count);
    for (uint32_t left = count; left && !cursor.failed; left--) {
        struct kp_symbol *symbol = kp_vec_add(&table->symbols);
        symbol->section = kp_cursor_below(&cursor, table->sections.list.count);
        symbol->offset = end + kp_cursor_delta(&cursor);
        symbol->size = kp_cursor_below(&cursor, UINT32_MAX + 1ULL);
        symbol->name = get_text(&cursor, table);
        symbol->file = get_text(&cursor, table);
        end = symbol->offset + symbol->size;
    }
    kp_symtab_finish(table);
    return !cursor.failed;
}

struct kp_error *kp_snapshot_load(int dir, const struct kp_image *image, struct kp_symtab *table)
{
    KP_AUTO_FREE char *name = kp_snapshot_name(image);
    KP_AUTO_BUF struct kp_buf body = {0};

    KP_TRY(kp_container_load(dir, name, KP_FILE_SYMBOLS, &body));
    if (kp_snapshot_decode(&body, table))
        return NULL;
    kp_symtab_release(table);
    return kp_error_os(KP_DAMAGED, "%s: its contents make no sense", name);
}
