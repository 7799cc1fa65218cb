#include "action/machine_checks.h"
#include "action/repair.h"
#include "render/checks_text.h"
#include "store/session/writer.h"
#include "view/doctor/session_checks.h"

struct settings {
    struct kp_selection_options selection;
    bool verify, repair;
};

static const struct kp_option options[] = {
    {"verify", 0, KP_OPTION_FLAG, offsetof(struct settings, verify), NULL,
     "read all of a session and check its checksums and books"},
    {"repair", 0, KP_OPTION_FLAG, offsetof(struct settings, repair), NULL,
     "the same, after mending what can be; nothing is deleted"},
    {0},
};

static struct kp_error *check(const struct kp_cli *cli, const struct settings *settings,
                              const struct kp_selection *selection, struct kp_check_list *checks)
{
    if (settings->repair) {
        kp_restrict_new_files();
        return kp_repair_sessions(selection, checks);
    }
    if (settings->verify)
        return kp_check_sessions(selection, checks);
    if (cli->words.count)
        return kp_check_binaries(selection, checks);
    kp_check_machine(kp_cli_session_dir(cli), checks);
    return NULL;
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    struct settings *settings = context;
    KP_AUTO_SELECTION struct kp_selection selection = kp_selection_make(cli, &settings->selection);
    KP_AUTO_CHECK_LIST struct kp_check_list checks = {0};

    KP_TRY(kp_selection_add_all(&selection, &cli->words));
    struct kp_error *error = check(cli, settings, &selection, &checks);

    kp_checks_write_text(stdout, &checks);
    cli->status = kp_check_list_has_problem(&checks);
    return error;
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    struct kp_cli cli = {
        .name = "kp_doctor",
        .manner = KP_CLI_PATIENT,
        .usage = "[OPTION]... [MODULE | TAG:VALUE]...",
        .summary = "Check this machine, or say why a driver shows nothing. Changes no setting.",
        .groups = {{options, &settings}, {kp_selection_option_table, &settings.selection}},
        .takes_words = true};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
