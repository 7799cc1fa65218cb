/*
 * What every command's main() shares: options through popt, --help, --version, --session-dir,
 * and the one place where errors and notes are printed and turned into an exit status.
 */
#ifndef KP_CLI_OPTIONS_H
#define KP_CLI_OPTIONS_H

#include "base/string_list.h"
#include "base/vec.h"
#include "cli/session_dir.h"

enum kp_option_type {
    KP_OPTION_FLAG,     /* bool; in the long form it takes an optional "=0" or "=1" */
    KP_OPTION_TEXT,     /* char *, owned by the settings */
    KP_OPTION_LIST,     /* struct kp_strings, from comma lists */
    KP_OPTION_PLACES,   /* the same, of paths that must exist */
    KP_OPTION_REPEATED, /* struct kp_strings, one for each use */
    KP_OPTION_NUMBER,   /* uint64_t */
    KP_OPTION_SIZE,     /* uint64_t, in bytes */
    KP_OPTION_DURATION, /* uint64_t, in nanoseconds */
    KP_OPTION_PERCENT,  /* double */
    KP_OPTION_IGNORED,  /* accepted for the sake of OProfile's command lines */
    KP_OPTION_REPLACED, /* one of OProfile's that is refused; `help` is what to use instead */
};

/*
 * A table ends with a zeroed entry. It is constant, and lasts as long as the process. No two
 * options of a command have the same name or letter.
 */
struct kp_option {
    const char *name;
    char letter;
    enum kp_option_type type;
    size_t offset;        /* of the value in the settings */
    const char *argument; /* its name in --help; "[NAME]" if it is optional, after '=' only */
    const char *help;     /* NULL hides the option */
};

/* It borrows both. The options' offsets are into `settings`. */
struct kp_option_group {
    const struct kp_option *options;
    void *settings;
};

/* How a command behaves when stdout is a terminal. */
enum kp_cli_manner {
    KP_CLI_DIRECT,  /* it shares the terminal with others, or runs until it is stopped */
    KP_CLI_PATIENT, /* it shows progress while it works, and its output when it ends */
    KP_CLI_PAGED    /* the same, and long output goes through a pager */
};

/*
 * main() owns it, on the main thread, and it must not move. It owns what kp_cli_parse() sets, here
 * and in the groups' settings.
 */
struct kp_cli {
    /* Set by the command. */
    const char *name, *usage, *summary;
    struct kp_option_group groups[4];
    bool takes_words;   /* arguments other than options are allowed */
    bool takes_command; /* options end at the first such argument */
    enum kp_cli_manner manner;

    /* Set by kp_cli_parse(). */
    char *session_dir; /* NULL unless given, or set in the environment */
    struct kp_strings words;
    struct kp_strings given; /* every option, as "--name" or "--name=value" */
    struct kp_notes notes;
    bool finished; /* --help or --version was answered */
    int status;    /* the exit status when there is no error */
};

KP_RESULT kp_cli_parse(struct kp_cli *cli, int argc, char **argv);
/* Sets one option by its long name, in any letter case. `value` may be NULL. */
KP_RESULT kp_cli_set(struct kp_cli *cli, const char *name, const char *value);
/* Whether the option with this long name was given. */
bool kp_cli_gave(const struct kp_cli *cli, const char *name);
/* Whether an entry of `given` is of this table. */
bool kp_option_table_has(const struct kp_option *table, const char *given);
const char *kp_cli_session_dir(const struct kp_cli *cli);
/* Frees the values of all options. */
void kp_cli_release(struct kp_cli *cli);
/* Prints the error if there is one, releases everything and returns the exit status. */
int kp_cli_finish(struct kp_cli *cli, struct kp_error *error);
/* Parses, calls `run` with `settings` and finishes: the whole of a main(). */
int kp_cli_main(struct kp_cli *cli, int argc, char **argv,
                struct kp_error *(*run)(struct kp_cli *, void *), void *settings);

#endif
