#include "render/folded.h"

#include "base/unicode.h"
#include "profile/query/call_tree.h"
#include "view/figures.h"

static char *frame_text(const struct kp_profile *profile, const struct kp_function *function)
{
    const struct kp_profile_image *image = profile->images.at[function->image];
    KP_AUTO_FREE char *qualified = kp_format("%s`%s", image->label, function->label);
    char *text = kp_printable(image->image.kind == KP_IMAGE_LABEL ? function->label : qualified);

    for (char *at = text; (at = strchr(at, ';'));)
        *at = ':';
    return text;
}

void kp_folded_write(FILE *out, struct kp_symbolizer *symbolizer)
{
    const struct kp_profile *profile = symbolizer->profile;
    KP_AUTO_TREE struct kp_tree tree = {0};
    KP_AUTO_STRINGS struct kp_strings frames = {0};
    uint32_t path[KP_DEEPEST_STACK], column = kp_profile_single_column(profile);

    kp_tree_build(&tree, symbolizer, column, NULL);
    uint64_t one = kp_tree_unit_weight(&tree, profile, column);
    KP_AUTO_FREE char *unit = kp_format(", in units of %ju", (uintmax_t)one);

    if (one * tree.total.count != tree.total.weight)
        kp_note(profile->selection->notes, "the values are not sample counts: they are %s%s",
                kp_column_unit_name(profile, &profile->columns.at[column]), one == 1 ? "" : unit);
    KP_EACH(function, &symbolizer->functions)
        kp_vec_push(&frames, frame_text(profile, function));
    for (uint32_t i = 0; i < tree.branches.count && frames.at; i++) {
        struct kp_amount self = tree.branches.at[i].self;
        uint64_t value = one ? self.weight / one : self.count;
        size_t depth = value ? kp_tree_path(&tree, i, path) : 0;

        for (size_t level = 0; level < depth; level++)
            fprintf(out, "%s%c", frames.at[path[level]], level + 1 < depth ? ';' : ' ');
        if (depth)
            fprintf(out, "%ju\n", (uintmax_t)value);
    }
}
