#include "store/retention/prune.h"

#include "base/clock.h"
#include "cli/command.h"
#include "store/session/cleanup.h"
#include "store/session/own_files.h"
#include "store/session/pin.h"

struct pruning {
    struct kp_writer *writer;
    const struct kp_prune_options *options;
    struct kp_inventory inventory;
};

static bool is_in_use(const struct pruning *pruning, uint32_t build)
{
    const struct kp_names *in_use = pruning->options->in_use;

    return in_use && kp_names_find(in_use, pruning->inventory.ids.list.at[build]) != KP_NONE;
}

/* All that the limit is for. */
static uint64_t counted_size(const struct pruning *pruning)
{
    const struct kp_inventory *inventory = &pruning->inventory;
    uint64_t size = 0;

    KP_EACH(session, &inventory->sessions)
        if (!session->gone && (session->automatic || kp_equal(session->name, KP_CURRENT)))
            size += session->size;
    for (uint32_t i = 0; i < inventory->builds.count; i++) {
        const struct kp_inventory_build *build = &inventory->builds.at[i];

        if (!build->named_sessions && (build->sessions || is_in_use(pruning, i)))
            size += build->size;
    }
    return size;
}

static struct kp_inventory_session *oldest_automatic(const struct kp_inventory *inventory,
                                                     const char *spared)
{
    KP_EACH(session, &inventory->sessions)
        if (session->automatic && !session->gone && !(spared && kp_equal(session->name, spared)))
            return session;
    return NULL;
}

void kp_note_dropped_sessions(const struct kp_notes *notes, const char *directory,
                              const struct kp_strings *dropped,
                              const struct kp_inventory *remaining)
{
    const struct kp_inventory_session *next = oldest_automatic(remaining, NULL);

    if (!dropped->count)
        return;
    KP_AUTO_FREE char *session = kp_shell_word(next ? next->name : "SESSION");
    KP_AUTO_FREE char *words = kp_format("kp_control --save=NAME --from=%s", session);
    KP_AUTO_FREE char *command = kp_cli_command(words, directory);

    if (dropped->count == 1)
        kp_note(notes, "session:%s was dropped, to stay within --max-size", dropped->at[0]);
    else
        kp_note(notes, "%zu sessions, from %s to %s, were dropped, to stay within --max-size",
                dropped->count, dropped->at[0], *kp_vec_last(dropped));
    kp_note(notes, "a session with a name of yours stays. To keep the one that is next: %s",
            command);
}

/* Returns how many more bytes fit before another session must go. */
static uint64_t drop_sessions(struct pruning *pruning)
{
    const struct kp_prune_options *options = pruning->options;
    struct kp_writer *writer = pruning->writer;
    KP_AUTO_STRINGS struct kp_strings dropped = {0};
    uint64_t room = UINT64_MAX;

    for (struct kp_inventory_session *oldest;
         options->limit && (oldest = oldest_automatic(&pruning->inventory, options->spared));) {
        uint64_t size = counted_size(pruning);

        if (size <= options->limit) {
            room = options->limit - size;
            break;
        }
        if (!kp_note_error(writer->notes, kp_writer_change(writer, &(struct kp_session_change){
                                                                       .from = oldest->name})))
            break;
        kp_inventory_forget(&pruning->inventory, oldest);
        kp_strings_add(&dropped, oldest->name);
    }
    kp_note_dropped_sessions(writer->notes, writer->path, &dropped, &pruning->inventory);
    return room;
}

/* Whether to leave unused builds for now, since a reader's moment may lie before they became so. */
static bool is_put_off(const struct pruning *pruning)
{
    struct kp_writer *writer = pruning->writer;
    uint64_t now = kp_monotonic();

    writer->discarded_remain = !kp_succeeded(kp_cleanup_discarded(writer->dir));
    bool pinned = pruning->inventory.pinned || writer->discarded_remain ||
                  (writer->session >= 0 && writer->forgot_at &&
                   kp_is_pinned_before(writer->session, writer->forgot_at));

    if (pinned && !writer->prune_put_off)
        writer->prune_put_off = now;
    if (!pinned || now - writer->prune_put_off >= KP_LONGEST_PIN)
        writer->prune_put_off = 0;
    return writer->prune_put_off;
}

static void remove_unneeded_builds(const struct pruning *pruning)
{
    const struct kp_inventory *inventory = &pruning->inventory;
    int dir = pruning->writer->dir;

    if (!pruning->options->in_use || is_put_off(pruning))
        return;
    for (uint32_t i = 0; i < inventory->builds.count; i++)
        if (!is_in_use(pruning, i) && !kp_inventory_needs(inventory, dir, i))
            kp_build_remove_own(dir, inventory->ids.list.at[i]);
}

static struct kp_images_size measure_images(const struct pruning *pruning)
{
    const struct kp_inventory *inventory = &pruning->inventory;
    const struct kp_inventory_session *current = kp_inventory_find(inventory, KP_CURRENT);
    struct kp_images_size size = {0};

    for (uint32_t i = 0; i < inventory->builds.count; i++)
        if (!inventory->builds.at[i].named_sessions && is_in_use(pruning, i))
            size.in_use += inventory->builds.at[i].size;
    if (!current)
        return size;
    KP_EACH(build, &current->builds)
        if (!inventory->builds.at[*build].named_sessions && !is_in_use(pruning, *build))
            size.others += inventory->builds.at[*build].size;
    return size;
}

struct kp_pruned kp_prune(struct kp_writer *writer, const struct kp_prune_options *options)
{
    struct pruning pruning = {.writer = writer, .options = options};
    struct kp_pruned result = {.room = UINT64_MAX};
    const struct kp_manifest *current = NULL;

    if (writer->session >= 0 && !writer->stale)
        current = &writer->manifest;
    if (kp_succeeded(kp_inventory_take(&pruning.inventory, writer->dir, current))) {
        if (pruning.inventory.has_retired_files)
            kp_cleanup_saved_sessions(writer->dir, &pruning.inventory);
        uint64_t room = drop_sessions(&pruning);

        if (room != UINT64_MAX)
            result.room = kp_manifest_files_size(&writer->manifest) + room;
        remove_unneeded_builds(&pruning);
        result.images = measure_images(&pruning);
    }
    kp_inventory_release(&pruning.inventory);
    return result;
}
