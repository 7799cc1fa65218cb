#include "daemon/source/request_layouts.h"

#include <sys/stat.h>

#include "base/map.h"
#include "base/text.h"

static const char *const modules[] = {"usbcore", "scsi_mod", "virtio", "hid"};

static const struct {
    const char *type, *name;
} members[SPAN_MEMBERS] = {
    [SPAN_HOST_TAG_SET] = {"Scsi_Host", "tag_set"},
    [SPAN_HOST_TEMPLATE] = {"Scsi_Host", "hostt"},
    [SPAN_TEMPLATE_QUEUECOMMAND] = {"scsi_host_template", "queuecommand"},
    [SPAN_URB_DEVICE] = {"urb", "dev"},
    [SPAN_URB_PIPE] = {"urb", "pipe"},
    [SPAN_URB_UNLINKED] = {"urb", "unlinked"},
    [SPAN_URB_COMPLETE] = {"urb", "complete"},
    [SPAN_USB_DEVICE_BUS] = {"usb_device", "bus"},
    [SPAN_USB_DEVICE_DEV] = {"usb_device", "dev"},
    [SPAN_HCD_DRIVER] = {"usb_hcd", "driver"},
    [SPAN_HC_DRIVER_ENQUEUE] = {"hc_driver", "urb_enqueue"},
};

/* By the name of the bus, or of the type of device where a bus has two structs for drivers. */
static const struct {
    const char *name, *type;
} buses[SPAN_BUSES] = {
    {"pci", "pci_driver"},
    {"platform", "platform_driver"},
    {"i2c", "i2c_driver"},
    {"spi", "spi_driver"},
    {"virtio", "virtio_driver"},
    {"hid", "hid_driver"},
    {"usb_interface", "usb_driver"},
    {"pnp", "pnp_driver"},
    {"auxiliary", "auxiliary_driver"},
    {"serial", "serdev_device_driver"},
};

/* In bytes, or -1. */
static int offset_of(const struct btf *btf, const struct btf_type *type, const char *name)
{
    for (uint32_t i = 0; i < btf_vlen(type); i++)
        if (kp_equal(btf__name_by_offset(btf, btf_members(type)[i].name_off), name))
            return (int)(btf_member_bit_offset(type, i) / 8);
    return -1;
}

static void read_bus(struct span_bus *bus, const struct btf *btf, const struct btf_type *type,
                     const char *name)
{
    int probe = offset_of(btf, type, "probe"), driver = offset_of(btf, type, "driver");

    /* As usb_driver has it before Linux 6.8. It starts with the device_driver. */
    if (probe >= 0 && driver < 0)
        driver = offset_of(btf, type, "drvwrap");
    if (probe < 0 || driver < 0)
        return;
    kp_copy_string((char *)&bus->name, sizeof bus->name, name);
    bus->to_probe = probe - driver;
}

/* `known` has a bit for each member. */
static void read_struct(struct request_layouts *layouts, const struct btf *btf,
                        const struct btf_type *type, uint32_t *known)
{
    const char *name = btf__name_by_offset(btf, type->name_off);

    for (enum span_member member = 0; member < SPAN_MEMBERS; member++) {
        if (*known >> member & 1 || !kp_equal(name, members[member].type))
            continue;
        int offset = offset_of(btf, type, members[member].name);

        if (offset < 0)
            continue;
        layouts->members[member] = (uint32_t)offset;
        *known |= 1U << member;
    }
    for (size_t i = 0; i < SPAN_BUSES; i++)
        if (!layouts->buses[i].name && kp_equal(name, buses[i].type))
            read_bus(&layouts->buses[i], btf, type, buses[i].name);
}

/* A module's types are numbered on from the kernel's. */
static void read_from(struct request_layouts *layouts, const struct btf *btf, uint32_t *known)
{
    const struct btf *kernel = btf__base_btf(btf);

    for (uint32_t id = kernel ? btf__type_cnt(kernel) : 1, end = btf__type_cnt(btf); id < end;
         id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);

        if (btf_is_struct(type) && type->name_off)
            read_struct(layouts, btf, type, known);
    }
}

/* A module that is loaded again gets a new file. */
static uint64_t identify(const char *module)
{
    KP_AUTO_FREE char *path = kp_format("/sys/kernel/btf/%s", module);
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static uint64_t present_modules(void)
{
    uint64_t hash = 1;

    for (size_t i = 0; i < KP_COUNT(modules); i++)
        hash = kp_hash_mix(hash, identify(modules[i]));
    return hash;
}

bool request_layouts_are_stale(const struct request_layouts *layouts)
{
    return layouts->source != present_modules();
}

void request_layouts_read(struct request_layouts *layouts, struct btf *kernel)
{
    uint32_t known = 0;

    *layouts = (struct request_layouts){.source = present_modules(), .usb = identify("usbcore")};
    read_from(layouts, kernel, &known);
    for (size_t i = 0; i < KP_COUNT(modules); i++) {
        struct btf *module = btf__load_module_btf(modules[i], kernel);

        if (module)
            read_from(layouts, module, &known);
        btf__free(module);
    }
    layouts->has_usb = known >> SPAN_URB_DEVICE == (1U << (SPAN_MEMBERS - SPAN_URB_DEVICE)) - 1;
}
