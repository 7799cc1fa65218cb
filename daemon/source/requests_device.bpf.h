/*
 * The programs for transfers on USB, I2C and SPI, for a device's callbacks, and for the requests
 * that a driver marks itself. See requests.bpf.h.
 *
 * A transfer has two drivers. The controller's is its owner, and the client's is on the stack that
 * began it.
 */
#ifndef KP_DAEMON_SOURCE_REQUESTS_DEVICE_BPF_H
#define KP_DAEMON_SOURCE_REQUESTS_DEVICE_BPF_H

#include "daemon/source/requests.bpf.h"

/* include/linux/usb.h and pm.h */
#define PIPE_IN 0x80
#define PIPE_ISOCHRONOUS 0
#define PIPE_INTERRUPT 1
#define PIPE_CONTROL 2
#define PM_EVENT_SUSPEND 0x2
#define PM_EVENT_RESUME 0x10
#define RPM_RESUMING 1
#define RPM_SUSPENDING 3
/* include/uapi/asm-generic/errno-base.h and errno.h, and include/linux/errno.h */
#define ENOENT 2
#define ENXIO 6
#define ENODEV 19
#define ECONNRESET 104
#define ESHUTDOWN 108
#define EPROBE_DEFER 517
/* include/kprof_driver.h */
#define OWN_REQUEST 0x80000000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kobject {
    const char *name;
};

struct bus_type {
    const char *name;
    void *probe;
};

struct device_type {
    const char *name;
};

struct dev_pm_ops {
    void *suspend, *resume, *suspend_late, *resume_early, *suspend_noirq, *resume_noirq;
    void *runtime_suspend, *runtime_resume;
};

struct device_driver {
    const struct bus_type *bus;
    const struct dev_pm_ops *pm;
    void *probe;
};

enum rpm_status {
    RPM_ACTIVE
};

struct dev_pm_info {
    enum rpm_status runtime_status;
};

struct device {
    struct kobject kobj;
    const struct device_type *type;
    struct device_driver *driver;
    struct dev_pm_info power;
};

struct i2c_algorithm {
    void *master_xfer, *xfer, *smbus_xfer;
};

struct i2c_adapter {
    const struct i2c_algorithm *algo;
    struct device dev;
};

struct spi_controller {
    void *transfer_one, *transfer_one_message;
};

struct spi_device {
    struct device dev;
    struct spi_controller *controller;
};

struct spi_message {
    struct spi_device *spi;
    int status;
};
#pragma clang attribute pop

static __always_inline __u64 name_of(const struct device *device)
{
    return (__u64)BPF_CORE_READ(device, kobj.name);
}

/* The daemon may now have layouts to look up: see request_layouts.h. */
SEC("raw_tp/module_load")
int kp_request_module(void *context __attribute__((unused)))
{
    __sync_fetch_and_add(&shared.loads, 1);
    return 0;
}

/* URBs. usbcore may be a module, which the daemon attaches these to when it comes. */

static __always_inline enum kp_operation urb_operation(__u32 pipe)
{
    switch (pipe >> 30) {
    case PIPE_ISOCHRONOUS:
        return KP_REQUEST_ISOCHRONOUS;
    case PIPE_INTERRUPT:
        return KP_REQUEST_INTERRUPT;
    case PIPE_CONTROL:
        return KP_REQUEST_CONTROL;
    default:
        return pipe & PIPE_IN ? KP_REQUEST_BULK_IN : KP_REQUEST_BULK_OUT;
    }
}

static __always_inline int third_argument(const void *registers)
{
    if (is_x86())
        return (int)BPF_CORE_READ((struct pt_regs___x86 *)registers, dx);
    return (int)BPF_CORE_READ((struct pt_regs___arm64 *)registers, regs[2]);
}

/* The arguments: the controller, the URB and its status. To be taken back is no error. */
SEC("kprobe/usb_hcd_giveback_urb")
int kp_request_urb_end(void *registers)
{
    __u64 urb = register_argument(registers, 1);
    int status = (int)member(urb, SPAN_URB_UNLINKED) ?: third_argument(registers);

    return end_request(registers, SPAN_URB, urb,
                       (struct request_end){.caller = kprobe_caller(registers),
                                            .failed = status && status != -ENOENT &&
                                                      status != -ECONNRESET &&
                                                      status != -ESHUTDOWN});
}

SEC("kprobe/usb_hcd_submit_urb")
int kp_request_urb_begin(void *registers)
{
    __u64 urb = register_argument(registers, 0), device = member(urb, SPAN_URB_DEVICE);
    __u32 pipe = (__u32)member(urb, SPAN_URB_PIPE);
    /* A controller starts with its bus: bus_to_hcd(). */
    __u64 driver = member(member(device, SPAN_USB_DEVICE_BUS), SPAN_HCD_DRIVER);
    enum kp_operation operation = urb_operation(pipe);

    return begin_request(
        urb, &(struct request_span){
                 .owner = member(driver, SPAN_HC_DRIVER_ENQUEUE),
                 .device = name_of((void *)(device + shared.layout[SPAN_USB_DEVICE_DEV])),
                 .caller = unwind_like(registers, kprobe_caller(registers),
                                       mix(device, pipe) + member(urb, SPAN_URB_COMPLETE)),
                 .name = SPAN_URB,
                 .detail = operation,
                 .may_idle = pipe & PIPE_IN && operation != KP_REQUEST_CONTROL});
}

/* I2C. A transfer holds its adapter. An SMBus one that is made of messages counts once. */

static __always_inline int begin_i2c(__u64 *context, enum span_name name, __u64 owner)
{
    const struct i2c_adapter *adapter = (void *)context[0];

    if (!owner)
        return 0;
    return begin_request(context[0],
                         &(struct request_span){.owner = owner,
                                                .device = name_of(&adapter->dev),
                                                .caller = unwind_like(context, 0, context[0]),
                                                .name = name,
                                                .detail = KP_REQUEST_I2C});
}

/* The arguments: the adapter, the message, and its number in the transfer. */
static __always_inline int begin_i2c_message(__u64 *context)
{
    const struct i2c_algorithm *algorithm = BPF_CORE_READ((struct i2c_adapter *)context[0], algo);

    if ((int)context[2])
        return 0;
    /* The adapter's own SMBus function has passed it on. */
    forget_request(SPAN_SMBUS, context[0]);
    return begin_i2c(context, SPAN_I2C,
                     (__u64)(bpf_core_field_exists(algorithm->master_xfer)
                                 ? BPF_CORE_READ(algorithm, master_xfer)
                                 : BPF_CORE_READ(algorithm, xfer)));
}

static __always_inline int begin_smbus(__u64 *context)
{
    return begin_i2c(context, SPAN_SMBUS,
                     (__u64)BPF_CORE_READ((struct i2c_adapter *)context[0], algo, smbus_xfer));
}

SEC("raw_tp/i2c_result")
int kp_request_i2c_end(__u64 *context)
{
    return end_request(context, SPAN_I2C, context[0],
                       (struct request_end){.failed = (int)context[2] < 0, .has_no_ender = true});
}

SEC("raw_tp/i2c_write")
int kp_request_i2c_begin(__u64 *context)
{
    return begin_i2c_message(context);
}

SEC("raw_tp/i2c_read")
int kp_request_i2c_read(__u64 *context)
{
    return begin_i2c_message(context);
}

/* The first argument is the adapter, and the seventh the result. */
SEC("raw_tp/smbus_result")
int kp_request_smbus_end(__u64 *context)
{
    return end_request(context, SPAN_SMBUS, context[0],
                       (struct request_end){.failed = (int)context[6] < 0, .has_no_ender = true});
}

SEC("raw_tp/smbus_read")
int kp_request_smbus_read(__u64 *context)
{
    return begin_smbus(context);
}

SEC("raw_tp/smbus_write")
int kp_request_smbus_begin(__u64 *context)
{
    return begin_smbus(context);
}

/* SPI. A message is queued from its submission until the controller starts it. */

SEC("raw_tp/spi_message_done")
int kp_request_spi_end(__u64 *context)
{
    return end_request(context, SPAN_SPI, context[0],
                       (struct request_end){
                           .failed = BPF_CORE_READ((struct spi_message *)context[0], status) < 0});
}

SEC("raw_tp/spi_message_start")
int kp_request_spi_start(const __u64 *context)
{
    struct request_span *request = find_request(SPAN_SPI, context[0]);

    if (request)
        request->issued = bpf_ktime_get_ns();
    return 0;
}

SEC("raw_tp/spi_message_submit")
int kp_request_spi_begin(__u64 *context)
{
    const struct spi_device *device = BPF_CORE_READ((struct spi_message *)context[0], spi);
    const struct spi_controller *controller = BPF_CORE_READ(device, controller);

    return begin_request(
        context[0], &(struct request_span){
                        .owner = (__u64)(BPF_CORE_READ(controller, transfer_one)
                                             ?: BPF_CORE_READ(controller, transfer_one_message)),
                        .device = name_of(&device->dev),
                        .caller = unwind_like(context, 0, (__u64)device),
                        .name = SPAN_SPI,
                        .detail = KP_REQUEST_SPI});
}

/*
 * Probes. Each bus keeps the function beside its struct device_driver. Where that place is not
 * known, the bus's own function stands for it.
 */

static __always_inline __u64 start_of_name(const char *name)
{
    __u64 start = 0;

    bpf_probe_read_kernel_str(&start, sizeof start, name);
    return start;
}

static __always_inline __u64 probe_of(const struct device *device,
                                      const struct device_driver *driver)
{
    __u64 bus = start_of_name(BPF_CORE_READ(driver, bus, name));
    __u64 type = start_of_name(BPF_CORE_READ(device, type, name)), probe = 0;

    for (int i = 0; i < SPAN_BUSES; i++) {
        if (!shared.buses[i].name || (shared.buses[i].name != bus && shared.buses[i].name != type))
            continue;
        bpf_probe_read_kernel(&probe, sizeof probe, (char *)driver + shared.buses[i].to_probe);
        return probe;
    }
    return (__u64)(BPF_CORE_READ(driver, probe) ?: BPF_CORE_READ(driver, bus, probe));
}

/* The arguments: the device and the driver. To refuse a device, or put it off, is no error. */
SEC("fexit/really_probe")
int kp_request_probe_end(__u64 *context)
{
    /* Since Linux 5.14 it returns the error with a positive sign, and before that 1 for success. */
    bool bound = BPF_CORE_READ((struct device *)argument(context, 0), driver);
    int result = (int)context[2];

    if (result < 0)
        result = -result;
    return end_request(context, SPAN_PROBE, argument(context, 0),
                       (struct request_end){.failed = !bound && result != ENODEV &&
                                                      result != ENXIO && result != EPROBE_DEFER,
                                            .has_no_ender = true});
}

SEC("fentry/really_probe")
int kp_request_probe_begin(const __u64 *context)
{
    const struct device *device = (void *)argument(context, 0);
    __u64 owner = probe_of(device, (void *)argument(context, 1));

    if (!owner)
        return 0;
    return begin_request((__u64)device, &(struct request_span){.owner = owner,
                                                               .device = name_of(device),
                                                               .name = SPAN_PROBE,
                                                               .detail = KP_REQUEST_PROBE,
                                                               .may_idle = true});
}

/* System sleep. The kernel describes each phase: "bus ", "late bus ", or "" for none of these. */

static __always_inline __u64 sleep_callback(const struct dev_pm_ops *ops, __u64 phase, bool resumes)
{
    char first = (char)phase, second = (char)(phase >> 8);

    if (first == 'n')
        return (__u64)(resumes ? BPF_CORE_READ(ops, resume_noirq)
                               : BPF_CORE_READ(ops, suspend_noirq));
    if (first == 'e')
        return (__u64)BPF_CORE_READ(ops, resume_early);
    if (first == 'l' && second == 'a')
        return (__u64)BPF_CORE_READ(ops, suspend_late);
    return (__u64)(resumes ? BPF_CORE_READ(ops, resume) : BPF_CORE_READ(ops, suspend));
}

SEC("raw_tp/device_pm_callback_end")
int kp_request_sleep_end(__u64 *context)
{
    return end_request(context, SPAN_SLEEP, context[0],
                       (struct request_end){.failed = (int)context[1], .has_no_ender = true});
}

/* The arguments: the device, the phase and the event. */
SEC("raw_tp/device_pm_callback_start")
int kp_request_sleep_begin(const __u64 *context)
{
    const struct device *device = (void *)context[0];
    __u64 phase = start_of_name((void *)context[1]);
    bool resumes = (int)context[2] == PM_EVENT_RESUME;
    __u64 owner = sleep_callback(BPF_CORE_READ(device, driver, pm), phase, resumes);

    if (!phase || !owner || (!resumes && (int)context[2] != PM_EVENT_SUSPEND))
        return 0;
    return begin_request(context[0], &(struct request_span){.owner = owner,
                                                            .device = name_of(device),
                                                            .name = SPAN_SLEEP,
                                                            .detail = resumes ? KP_REQUEST_RESUME
                                                                              : KP_REQUEST_SUSPEND,
                                                            .may_idle = true});
}

/* Runtime PM. The tracepoints fire for every get and put, and only a callback is a request. */

/* Its result may be that of an idle check which a resume has made, so it goes by the status. */
SEC("raw_tp/rpm_return_int")
int kp_request_runtime_end(__u64 *context)
{
    const struct request_span *request = find_request(SPAN_RUNTIME_PM, context[0]);

    if (!request || request->tid != (__u32)bpf_get_current_pid_tgid())
        return 0;
    int status = BPF_CORE_READ((struct device *)context[0], power.runtime_status);

    if (status == RPM_RESUMING || status == RPM_SUSPENDING)
        return 0;
    bool failed = (status == RPM_ACTIVE) != (request->detail == KP_REQUEST_RUNTIME_RESUME);

    return end_request(context, SPAN_RUNTIME_PM, context[0],
                       (struct request_end){.failed = failed, .has_no_ender = true});
}

/* The arguments: the bus's callback, which calls the driver's, and the device. */
SEC("kprobe/__rpm_callback")
int kp_request_runtime_begin(void *registers)
{
    const struct device *device = (void *)register_argument(registers, 1);
    const struct dev_pm_ops *ops = BPF_CORE_READ(device, driver, pm);
    int status = BPF_CORE_READ(device, power.runtime_status);
    bool resumes = status == RPM_RESUMING;
    __u64 owner =
        (__u64)(resumes ? BPF_CORE_READ(ops, runtime_resume) : BPF_CORE_READ(ops, runtime_suspend))
            ?: register_argument(registers, 0);

    if (!owner || (!resumes && status != RPM_SUSPENDING))
        return 0;
    return begin_request(
        (__u64)device,
        &(struct request_span){
            .owner = owner,
            .device = name_of(device),
            .caller = unwind_like(registers, kprobe_caller(registers), (__u64)device + resumes),
            .name = SPAN_RUNTIME_PM,
            .detail = resumes ? KP_REQUEST_RUNTIME_RESUME : KP_REQUEST_RUNTIME_SUSPEND,
            .may_idle = true});
}

/* Each of a driver's files may have a copy of the name, so it goes by the text. */
static __noinline __u64 own_key(__u64 text, __u64 key)
{
    __u64 name[KP_DEVICE_NAME_SIZE / sizeof(__u64)] = {0};
    long size = bpf_probe_read_kernel_str(name, sizeof name, (void *)text);

    for (__u32 i = 0; i < sizeof name / sizeof *name; i++) {
        long left = size - (long)(i * sizeof *name);

        /* Older kernels leave bytes behind the end of a string that they copy. */
        if (left > 0)
            key = mix(key, left < 8 ? name[i] & ((1ULL << 8 * left) - 1) : name[i]);
    }
    return key;
}

/* kprof_begin() and kprof_end(). The arguments: the name, the key, and whether it begins. */
SEC("raw_tp/suspend_resume")
int kp_request_own(__u64 *context)
{
    if (!(context[1] & OWN_REQUEST))
        return 0;
    __u64 key = own_key(context[0], (__u32)context[1]);

    if (!(bool)context[2])
        return end_request(context, SPAN_OWN, key, (struct request_end){0});
    return begin_request(key, &(struct request_span){.device = context[0],
                                                     .caller = unwind_like(context, 0, context[0]),
                                                     .name = SPAN_OWN,
                                                     .detail = KP_REQUEST_OWN});
}

#endif
