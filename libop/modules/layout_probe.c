#include "modules/layout_probe.h"

#include <link.h>
#include <stdio.h>

#include "event/kprobe.h"

#define GROUP "kprofd"
#define EVENT "module_layout"
#define ELF_HEADER KP_KPROBE_ARGUMENT_1
#define SECTION_HEADERS KP_KPROBE_ARGUMENT_2

/* What is fetched of each section: if it is a build id's note, all of that but its two sizes. */
struct note_tail {
    uint32_t type;
    char owner[4];
    uint8_t id[20];
};

struct kp_error *kp_layout_probe_define(struct kp_tracepoint *probe)
{
    KP_AUTO_BUF struct kp_buf command = {0};

    kp_buf_printf(&command, "p:" GROUP "/" EVENT " module_finalize count=+%zu(%s):u16",
                  offsetof(ElfW(Ehdr), e_shnum), ELF_HEADER);
    for (size_t i = 1; i < KP_LAYOUT_SECTIONS; i++) {
        size_t address_at = i * sizeof(ElfW(Shdr)) + offsetof(ElfW(Shdr), sh_addr);
        kp_buf_printf(&command, " a%zu=+%zu(%s) n%zu=+%zu(+%zu(%s)):x8[%zu]", i, address_at,
                      SECTION_HEADERS, i, offsetof(ElfW(Nhdr), n_type), address_at, SECTION_HEADERS,
                      sizeof(struct note_tail));
    }
    kp_buf_puts(&command, "\n");
    KP_TRY(kp_kprobe_command("module_finalize", kp_buf_text(&command)));
    return kp_tracepoint_read(GROUP ":" EVENT, probe);
}

void kp_layout_probe_remove(void)
{
    kp_error_destroy(kp_kprobe_command("module_finalize", "-:" GROUP "/" EVENT "\n"));
}

static const struct kp_tracepoint_field *field_of(const struct kp_tracepoint *probe, char letter,
                                                  uint32_t section)
{
    char name[16];

    snprintf(name, sizeof name, "%c%u", letter, section);
    return kp_tracepoint_field(probe, name);
}

/*
 * A fetch that faults leaves in the record whatever an earlier event had there. So nothing beyond
 * the last section is looked at, and with two build ids neither is believed.
 */
struct kp_module_layout kp_layout_probe_decode(const struct kp_tracepoint *probe,
                                               struct kp_cursor record)
{
    struct kp_module_layout layout = {.section_count = (uint32_t)kp_tracepoint_number(
                                          kp_tracepoint_field(probe, "count"), record)};

    for (uint32_t i = 1; i < KP_MIN(layout.section_count, KP_LAYOUT_SECTIONS); i++) {
        struct kp_cursor bytes = kp_tracepoint_bytes(field_of(probe, 'n', i), record);
        struct note_tail note;
        kp_cursor_copy(&bytes, &note, sizeof note);
        layout.addresses[i] = kp_tracepoint_number(field_of(probe, 'a', i), record);
        if (note.type != NT_GNU_BUILD_ID ||
            memcmp(note.owner, ELF_NOTE_GNU, sizeof note.owner) != 0)
            continue;
        if (layout.id_section)
            return (struct kp_module_layout){0};
        layout.id_section = i;
        layout.id = kp_build_id_from(note.id, sizeof note.id);
    }
    return layout;
}
