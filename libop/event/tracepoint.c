#include "event/tracepoint.h"

#include <assert.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <traceevent/event-parse.h>

#include "base/dir.h"
#include "base/suggestion.h"

enum {
    LARGEST_FORMAT = 1 << 20,
    LARGEST_LIST = 16 << 20
};

/* A mount that is attached nowhere (fsmount(2), Linux 5.2). It goes with its last descriptor. */
static int mount_privately(void)
{
    KP_AUTO_FD int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    KP_AUTO_FD int mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);

    if (mount < 0)
        return -1;
    return openat(mount, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

struct kp_error *kp_tracefs_open(int *dir)
{
    static const char *const mount_points[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    struct statfs status;

    for (size_t i = 0; i < KP_COUNT(mount_points); i++) {
        *dir = open(mount_points[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (*dir >= 0 && fstatfs(*dir, &status) == 0 && status.f_type == TRACEFS_MAGIC)
            return NULL;
        kp_close(dir);
    }
    if ((*dir = mount_privately()) >= 0)
        return NULL;
    int code = errno;
    struct kp_error *error = kp_error_os(code, "cannot open tracefs");

    if (code == ENODEV)
        return kp_error_advise(error, "use a kernel built with CONFIG_EVENT_TRACING");
    if (geteuid())
        return kp_error_advise(error, "run it as root, with sudo");
    return kp_error_advise(error, "run 'mount -t tracefs tracefs /sys/kernel/tracing'");
}

static struct kp_error *read_tracefs(const char *name, size_t limit, struct kp_buf *contents)
{
    KP_AUTO_FD int dir = -1;

    KP_TRY(kp_tracefs_open(&dir));
    KP_AUTO_FD int fd = kp_dir_open(dir, name, O_RDONLY);

    if (fd >= 0 && kp_read_rest(fd, limit, contents))
        return NULL;
    int code = errno;
    struct kp_error *error = kp_error_os(code, "cannot read %s in tracefs", name);

    if (code != EACCES && code != EPERM)
        return error;
    if (geteuid())
        return kp_error_advise(error, "run it as root, with sudo");
    return kp_error_advise(error, "lockdown=confidentiality on the kernel's command line "
                                  "blocks it, and so may a container");
}

struct kp_error *kp_tracepoint_list(struct kp_strings *names)
{
    KP_AUTO_BUF struct kp_buf list = {0};

    KP_TRY(read_tracefs("available_events", LARGEST_LIST, &list));
    for (char *rest = kp_buf_text(&list), *line; (line = kp_next_line(&rest));)
        if (strchr(line, ':'))
            kp_strings_add(names, line);
    kp_strings_sort(names);
    return NULL;
}

bool kp_tracepoint_has_subsystem(const char *subsystem)
{
    KP_AUTO_STRINGS struct kp_strings subsystems = {0};
    KP_AUTO_FD int dir = -1;

    if (kp_succeeded(kp_tracefs_open(&dir)))
        kp_dir_list(dir, "events", &subsystems);
    return kp_find_word((const char *const *)subsystems.at, subsystems.count, subsystem) >= 0;
}

static void add_fields(struct kp_tracepoint *tracepoint, const struct tep_format_field *field)
{
    for (; field; field = field->next) {
        struct kp_tracepoint_field *copy = kp_vec_add(&tracepoint->fields);

        kp_copy_string(copy->name, sizeof copy->name, field->name);
        copy->offset = (uint32_t)field->offset;
        copy->size = (uint32_t)field->size;
        copy->dynamic = field->flags & TEP_FIELD_IS_DYNAMIC;
        copy->relative = field->flags & TEP_FIELD_IS_RELATIVE;
        copy->is_signed = field->flags & TEP_FIELD_IS_SIGNED;
        copy->is_text = (field->flags & TEP_FIELD_IS_STRING) && strstr(field->type, "char") &&
                        !strstr(field->type, "unsigned");
        copy->is_opaque =
            !copy->is_text && (field->flags & (TEP_FIELD_IS_POINTER | TEP_FIELD_IS_ARRAY));
    }
}

static void add_names(struct kp_tracepoint *tracepoint, const struct tep_print_arg_symbol *symbolic)
{
    const struct tep_print_arg *subject = symbolic->field;

    while (subject && subject->type == TEP_PRINT_TYPE)
        subject = subject->typecast.item;
    KP_EACH(field, &tracepoint->fields) {
        if (!subject || subject->type != TEP_PRINT_FIELD ||
            !kp_equal(field->name, subject->field.name))
            continue;
        for (const struct tep_print_flag_sym *entry = symbolic->symbols; entry;
             entry = entry->next) {
            char *end = NULL;
            uint64_t value = entry->value ? strtoull(entry->value, &end, 0) : 0;

            /* An enumerator that the kernel has not turned into its number tells nothing. */
            if (entry->str && end && end != entry->value)
                kp_vec_push(&field->names,
                            (struct kp_value_name){.value = value, .name = kp_strdup(entry->str)});
        }
    }
}

static void find_names(struct kp_tracepoint *tracepoint, const struct tep_print_arg *argument)
{
    for (; argument; argument = argument->next) {
        if (argument->type == TEP_PRINT_SYMBOL) {
            add_names(tracepoint, &argument->symbol);
        } else if (argument->type == TEP_PRINT_OP) {
            find_names(tracepoint, argument->op.left);
            find_names(tracepoint, argument->op.right);
        }
    }
}

struct kp_error *kp_tracepoint_parse(const char *name, const char *format,
                                     struct kp_tracepoint *tracepoint)
{
    assert(!tracepoint->name);
    struct tep_handle *parser = kp_allocated(tep_alloc());
    struct tep_event *event = NULL;

    tep_parse_format(parser, &event, format, strlen(format), "");
    if (event) {
        tracepoint->name = kp_strdup(name);
        tracepoint->id = (uint64_t)event->id;
        add_fields(tracepoint, event->format.common_fields);
        add_fields(tracepoint, event->format.fields);
        if (!((unsigned)event->flags & TEP_EVENT_FL_FAILED))
            find_names(tracepoint, event->print_fmt.args);
    }
    tep_free(parser);
    if (!event)
        return kp_error_new("the format of the tracepoint %s makes no sense", name);
    return NULL;
}

static struct kp_error *read_exact(const char *name, struct kp_tracepoint *tracepoint)
{
    size_t length = strcspn(name, ":");
    KP_AUTO_FREE char *path =
        kp_format("events/%.*s/%s/format", (int)length, name, name + length + !!name[length]);
    KP_AUTO_BUF struct kp_buf format = {0};

    KP_TRY(read_tracefs(path, LARGEST_FORMAT, &format));
    return kp_tracepoint_parse(name, kp_buf_text(&format), tracepoint);
}

static struct kp_error *unknown_tracepoint(const char *name, const struct kp_strings *known)
{
    struct kp_suggestion suggestion = {.typed = name};

    KP_EACH(candidate, known)
        kp_suggestion_offer(&suggestion, *candidate);
    if (suggestion.best[0])
        return kp_error_usage(
            "unknown event '%s'; did you mean %s? kp_events lists what works here", name,
            suggestion.best);
    return kp_error_usage("unknown event or unit mask '%s'; kp_events lists what works here, and a "
                          "module's tracepoints once it is loaded",
                          name);
}

struct kp_error *kp_tracepoint_read(const char *name, struct kp_tracepoint *tracepoint)
{
    KP_AUTO_STRINGS struct kp_strings known = {0};

    if (!strchr(name, '/') && kp_succeeded(read_exact(name, tracepoint)))
        return NULL;
    KP_TRY(kp_error_prefix(kp_tracepoint_list(&known), "cannot look up the tracepoint '%s'", name));
    int found = kp_find_word((const char *const *)known.at, known.count, name);

    if (!known.count || found < 0)
        return kp_error_with_code(unknown_tracepoint(name, &known), ENOENT);
    return read_exact(known.at[found], tracepoint);
}

void kp_tracepoint_release(struct kp_tracepoint *tracepoint)
{
    kp_replace_string(&tracepoint->name, NULL);
    KP_EACH(field, &tracepoint->fields) {
        KP_EACH(known, &field->names)
            free(known->name);
        kp_vec_release(&field->names);
    }
    kp_vec_release(&tracepoint->fields);
}

const struct kp_tracepoint_field *kp_tracepoint_field(const struct kp_tracepoint *tracepoint,
                                                      const char *name)
{
    KP_EACH(field, &tracepoint->fields)
        if (kp_equal(field->name, name))
            return field;
    return NULL;
}

static struct kp_cursor part_of(struct kp_cursor record, uint64_t offset, uint64_t size)
{
    kp_cursor_take(&record, offset);
    const uint8_t *bytes = kp_cursor_take(&record, size);

    if (record.failed)
        return record;
    return kp_cursor_over(bytes, (size_t)size);
}

struct kp_cursor kp_tracepoint_bytes(const struct kp_tracepoint_field *field,
                                     struct kp_cursor record)
{
    if (!field)
        return (struct kp_cursor){.failed = true};
    struct kp_cursor own = part_of(record, field->offset, field->size);
    uint32_t extent;

    if (!field->dynamic)
        return own;
    kp_cursor_copy(&own, &extent, sizeof extent);
    /* The offset is in the low half and the length in the high one: see __get_dynamic_array(). */
    uint64_t base = field->relative ? (uint64_t)field->offset + field->size : 0;

    if (own.failed)
        return own;
    return part_of(record, base + (extent & 0xffff), extent >> 16);
}

uint64_t kp_tracepoint_number(const struct kp_tracepoint_field *field, struct kp_cursor record)
{
    struct kp_cursor bytes = kp_tracepoint_bytes(field, record);
    size_t size = bytes.left;
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
    } value = {.u64 = 0};

    if (size != 1 && size != 2 && size != 4 && size != 8)
        return 0;
    kp_cursor_copy(&bytes, &value, size);
    switch (size) {
    case 1:
        return value.u8;
    case 2:
        return value.u16;
    case 4:
        return value.u32;
    default:
        return value.u64;
    }
}

const char *kp_tracepoint_value_name(const struct kp_tracepoint_field *field, uint64_t value)
{
    uint64_t mask = field->size < sizeof value ? (UINT64_C(1) << 8 * field->size) - 1 : UINT64_MAX;

    KP_EACH(known, &field->names)
        if (((known->value ^ value) & mask) == 0)
            return known->name;
    return NULL;
}
