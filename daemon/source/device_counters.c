#include "daemon/source/device_counters.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include "base/file.h"

/* Documentation/admin-guide/iostats.rst: sectors are of 512 bytes, whatever the device's are. */
enum {
    SECTOR_SIZE = 512
};

static void scan_numbers(char **text, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtoull(*text, text, 10);
}

static bool parse_interface(char *line, struct device_totals *device)
{
    uint64_t columns[10];
    char *numbers = strrchr(line, ':');

    if (!numbers)
        return false;
    *numbers++ = '\0';
    scan_numbers(&numbers, columns, KP_COUNT(columns));
    *device = (struct device_totals){.values = {columns[1], columns[9], columns[0], columns[8]}};
    kp_copy_string(device->name, sizeof device->name, line + strspn(line, " "));
    return true;
}

static bool parse_disk(char *line, struct device_totals *device)
{
    uint64_t number[2], columns[7];

    scan_numbers(&line, number, KP_COUNT(number));
    line += strspn(line, " ");
    const char *name = strsep(&line, " ");

    if (!line)
        return false;
    scan_numbers(&line, columns, KP_COUNT(columns));
    *device = (struct device_totals){
        .number = number[0] << 32 | number[1],
        .values = {columns[0], columns[4], columns[2] * SECTOR_SIZE, columns[6] * SECTOR_SIZE}};
    kp_copy_string(device->name, sizeof device->name, name);
    return true;
}

/* `guess` is where it stood last time, unless devices have come or gone. */
static const struct device_totals *find_by_name(const struct device_list *list, const char *name,
                                                size_t guess)
{
    for (size_t i = 0; i < list->devices.count; i++) {
        const struct device_totals *known = &list->devices.at[(guess + i) % list->devices.count];
        if (kp_equal(known->name, name))
            return known;
    }
    return NULL;
}

static const struct device_totals *find_last_totals(const struct device_list *list,
                                                    struct device_totals *device, size_t guess)
{
    const struct device_totals *known = find_by_name(list, device->name, guess);

    if (!device->number && known && known->values[0] <= device->values[0])
        device->number = known->number;
    else if (!device->number)
        device->number = if_nametoindex(device->name);
    for (size_t i = 0; !known && device->number && i < list->devices.count; i++)
        if (list->devices.at[i].number == device->number)
            known = &list->devices.at[i];
    return known;
}

static void journal_work(struct kp_buf *journal, struct kp_journal_entry entry,
                         const struct device_totals *now, const struct device_totals *before)
{
    /* Totals that went down belong to a new device of the same name: a reloaded driver's. */
    for (size_t i = 0; i < KP_COUNT(now->values); i++)
        if (before && before->values[i] > now->values[i])
            before = NULL;
    for (size_t i = 0; i < KP_COUNT(now->values); i++)
        entry.values[i] = now->values[i] - (before ? before->values[i] : 0);
    entry.id = now->bound;
    kp_copy_string(entry.text, sizeof entry.text, now->name);
    if (entry.values[0] || entry.values[1])
        kp_journal_put(journal, &entry);
}

/* Adds the devices of the list's own file to `current`. */
static bool read_list(const struct device_list *list,
                      bool (*parse)(char *line, struct device_totals *device),
                      struct device_list *current)
{
    KP_AUTO_BUF struct kp_buf text = {0};
    struct device_totals device;

    if (lseek(list->fd, 0, SEEK_SET) != 0 || !kp_read_rest(list->fd, 16 << 20, &text))
        return false;
    for (char *rest = kp_buf_text(&text), *line; (line = kp_next_line(&rest));)
        if (parse(line, &device))
            kp_vec_push(&current->devices, device);
    return true;
}

static void add_foreign(struct net_namespaces *namespaces, bool search, struct device_list *current)
{
    KP_AUTO_BUF struct kp_buf text = {0};
    struct device_totals device;

    net_namespaces_read(namespaces, search, &text);
    for (char *rest = kp_buf_text(&text), *line; (line = kp_next_line(&rest));)
        if (parse_interface(line, &device) && !find_by_name(current, device.name, 0))
            kp_vec_push(&current->devices, device);
}

static bool has_one_more(const struct device_list *list, const struct device_list *than)
{
    for (size_t i = 0; i < list->devices.count; i++)
        if (!find_by_name(than, list->devices.at[i].name, i))
            return true;
    return false;
}

/* The nearest device above the disk that has a driver; above its host, for SCSI and for MMC. */
static struct kp_build_id find_bound_module(const struct kp_host *host, const char *disk)
{
    KP_AUTO_FREE char *link = kp_host_path(host, "/sys/block/%s/device", disk);
    KP_AUTO_FREE char *path = realpath(link, NULL);

    if (!path)
        return (struct kp_build_id){0};
    char *target = strstr(path, "/target");

    if (!target)
        target = strstr(path, "/mmc_host/");

    for (char *end = target ? target : strchr(path, '\0'); end; end = strrchr(path, '/')) {
        *end = '\0';
        KP_AUTO_FREE char *driver = kp_format("%s/driver", path),
                          *note = kp_format("%s/module/notes/.note.gnu.build-id", driver);

        if (access(driver, F_OK) == 0)
            return kp_build_id_in_file(note);
    }
    return (struct kp_build_id){0};
}

/* sysfs is asked once for each disk that does any work, and again if its counters start anew. */
static void learn_bindings(const struct device_counters *counters, struct device_list *disks)
{
    for (size_t i = 0; i < disks->devices.count; i++) {
        struct device_totals *disk = &disks->devices.at[i];
        const struct device_totals *known = find_by_name(&counters->disks, disk->name, i);

        if (known && known->is_bound_known && known->values[0] <= disk->values[0]) {
            disk->bound = known->bound;
            disk->is_bound_known = true;
        } else if (!known || memcmp(known->values, disk->values, sizeof disk->values) != 0) {
            disk->bound = find_bound_module(counters->namespaces.host, disk->name);
            disk->is_bound_known = true;
        }
    }
}

/* False unless it tells of an interface that is no more; it may also have changed its namespace. */
static bool parse_removal(struct nlmsghdr *message, struct device_totals *device)
{
    struct ifinfomsg *link = NLMSG_DATA(message);
    struct rtnl_link_stats64 totals = {0};
    int64_t left = (int64_t)message->nlmsg_len - (int64_t)NLMSG_SPACE(sizeof *link);

    if (message->nlmsg_type != RTM_DELLINK || left < 0 || link->ifi_family != AF_UNSPEC)
        return false;
    *device = (struct device_totals){.number = (uint64_t)link->ifi_index};
    for (struct rtattr *field = IFLA_RTA(link); RTA_OK(field, left);
         field = RTA_NEXT(field, left)) {
        size_t size = RTA_PAYLOAD(field);

        if (field->rta_type == IFLA_NEW_IFINDEX)
            return false;
        if (field->rta_type == IFLA_IFNAME)
            memcpy(device->name, RTA_DATA(field), KP_MIN(size, sizeof device->name - 1));
        else if (field->rta_type == IFLA_STATS64)
            memcpy(&totals, RTA_DATA(field), KP_MIN(size, sizeof totals));
    }
    memcpy(device->values,
           (uint64_t[]){totals.rx_packets, totals.tx_packets, totals.rx_bytes, totals.tx_bytes},
           sizeof device->values);
    return true;
}

/* Takes its last reading out of the list, so that the next of its name starts from nothing. */
static bool take_out(struct device_list *list, const struct device_totals *gone,
                     struct device_totals *last)
{
    for (size_t i = 0; i < list->devices.count; i++) {
        const struct device_totals *known = &list->devices.at[i];

        if (known->number != gone->number && !kp_equal(known->name, gone->name))
            continue;
        *last = *known;
        kp_vec_erase(&list->devices, i, 1);
        return true;
    }
    return false;
}

/* An interface leaves /proc/net/dev some time before the message comes. */
static void read_removals(struct device_counters *counters, struct kp_buf *journal,
                          struct kp_journal_entry entry)
{
    union {
        struct nlmsghdr head;
        char bytes[8192];
    } message;
    struct device_totals gone, last;

    while (counters->removals > 0) {
        ssize_t size = recv(counters->removals, &message, sizeof message, 0);

        if (size < 0 && errno != ENOBUFS)
            return;
        if (size < (ssize_t)sizeof message.head || message.head.nlmsg_len > (size_t)size ||
            !parse_removal(&message.head, &gone))
            continue;
        bool is_known = take_out(&counters->interfaces, &gone, &last);

        if (is_known)
            take_out(&counters->departed, &gone, &(struct device_totals){0});
        else
            is_known = take_out(&counters->departed, &gone, &last);
        if (journal &&
            (!is_known || last.values[0] + last.values[1] <= gone.values[0] + gone.values[1]))
            journal_work(journal, entry, &gone, is_known ? &last : NULL);
    }
}

/* Takes `current` over, and returns the list as it was. */
static struct device_list update_list(struct device_list *list, struct device_list current,
                                      struct kp_buf *journal, struct kp_journal_entry entry)
{
    for (size_t i = 0; i < current.devices.count; i++) {
        const struct device_totals *before = find_last_totals(list, &current.devices.at[i], i);

        if (journal)
            journal_work(journal, entry, &current.devices.at[i], before);
    }
    struct device_list before = *list;

    list->devices = current.devices;
    return before;
}

void device_counters_read(void *context, struct kp_buf *journal, struct kp_slice slice)
{
    struct device_counters *counters = context;
    struct kp_journal_entry entry = {.time = slice.start, .duration = slice.end - slice.start};
    struct device_list interfaces = {0}, disks = {0};

    entry.type = KP_JOURNAL_TRAFFIC;
    read_removals(counters, journal, entry);
    if (read_list(&counters->interfaces, parse_interface, &interfaces)) {
        add_foreign(&counters->namespaces, false, &interfaces);
        /* One that has gone may be in a new namespace, and so may the twin of one that has come. */
        if (has_one_more(&counters->interfaces, &interfaces) ||
            has_one_more(&interfaces, &counters->interfaces))
            add_foreign(&counters->namespaces, true, &interfaces);
        free(counters->departed.devices.at);
        counters->departed = update_list(&counters->interfaces, interfaces, journal, entry);
    }
    entry.type = KP_JOURNAL_DISK_IO;
    if (read_list(&counters->disks, parse_disk, &disks)) {
        learn_bindings(counters, &disks);
        free(update_list(&counters->disks, disks, journal, entry).devices.at);
    }
}

static struct device_list open_list(const struct kp_host *host, const char *name)
{
    KP_AUTO_FREE char *path = kp_host_path(host, "%s", name);

    return (struct device_list){.fd = open(path, O_RDONLY | O_CLOEXEC)};
}

static int watch_removals(void)
{
    const struct sockaddr_nl links = {.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (fd >= 0 && bind(fd, (const struct sockaddr *)&links, sizeof links) != 0)
        kp_close(&fd);
    return fd;
}

void device_counters_open(struct device_counters *counters, const struct kp_host *host)
{
    counters->interfaces = open_list(host, "/proc/net/dev");
    counters->disks = open_list(host, "/proc/diskstats");
    counters->removals = *host->root ? -1 : watch_removals();
    counters->namespaces = (struct net_namespaces){.host = host};
}

void device_counters_close(struct device_counters *counters)
{
    kp_close(&counters->interfaces.fd);
    kp_close(&counters->disks.fd);
    kp_vec_release(&counters->interfaces.devices);
    kp_vec_release(&counters->disks.devices);
    kp_vec_release(&counters->departed.devices);
    if (counters->removals > 0)
        kp_close(&counters->removals);
    net_namespaces_release(&counters->namespaces);
}
