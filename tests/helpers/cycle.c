/*
 * cycle COUNT PARAMETERS FILE...: loads and unloads modules in turn, as fast as it can. While it
 * does one, it has that module's name, which is the ground truth for the samples. Prints each
 * module's address.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void print_address(const char *name)
{
    char path[128], address[32];

    snprintf(path, sizeof path, "/sys/module/%s/sections/.text", name);
    FILE *file = fopen(path, "r");
    if (file && fgets(address, sizeof address, file))
        printf("%s %s", name, address);
    if (file)
        fclose(file);
}

static int cycle(const char *path, const char *parameters)
{
    char name[32];
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

    snprintf(name, sizeof name, "%.*s", (int)strcspn(file, "."), file);
    prctl(PR_SET_NAME, name);
    int fd = open(path, O_RDONLY);
    if (fd < 0 || syscall(SYS_finit_module, fd, parameters, 0) != 0)
        return -1;
    close(fd);
    print_address(name);
    return (int)syscall(SYS_delete_module, name, 0);
}

int main(int argc, char **argv)
{
    for (long round = argc > 3 ? strtol(argv[1], NULL, 10) : 0; round > 0; round--) {
        for (int i = 3; i < argc; i++) {
            if (cycle(argv[i], argv[2]) != 0) {
                perror(argv[i]);
                return 1;
            }
        }
    }
    return argc > 3 ? 0 : 2;
}
