// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/*
 * A platform device with an I2C adapter, an SPI controller, runtime PM and requests of its own,
 * each of which takes a known time. `echo JOB ROUNDS >/sys/module/requests/parameters/run` returns
 * when they are done. The emulator must go by the instruction clock.
 */
#include <linux/delay.h>
#include <linux/i2c.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>
#include <linux/spi/spi.h>

#include "dp.h"
#include "kprof_driver.h"

#define ANSWERING_ADDRESS 0x50

static struct platform_device *board;
static struct spi_controller *controller;
static struct spi_device *chip;

static DP_DISTINCT int requests_i2c(struct i2c_adapter *adapter __always_unused,
                                    struct i2c_msg *messages, int count)
{
    mdelay(2);
    return messages->addr == ANSWERING_ADDRESS ? count : -ENXIO;
}

static u32 requests_functions(struct i2c_adapter *adapter __always_unused)
{
    return I2C_FUNC_I2C | I2C_FUNC_SMBUS_EMUL;
}

static const struct i2c_algorithm algorithm = {.master_xfer = requests_i2c,
                                               .functionality = requests_functions};
static struct i2c_adapter adapter = {.owner = THIS_MODULE, .algo = &algorithm, .name = "requests"};

static DP_DISTINCT int requests_spi(struct spi_controller *host __always_unused,
                                    struct spi_device *device __always_unused,
                                    struct spi_transfer *transfer __always_unused)
{
    mdelay(3);
    return 0;
}

static DP_DISTINCT int requests_runtime_resume(struct device *device __always_unused)
{
    mdelay(8);
    return 0;
}

static DP_DISTINCT int requests_runtime_suspend(struct device *device __always_unused)
{
    mdelay(1);
    return 0;
}

/* It refuses, so that the devices which the guest needs are never suspended. */
static DP_DISTINCT int requests_suspend(struct device *device __always_unused)
{
    mdelay(5);
    return -EBUSY;
}

static DP_DISTINCT int requests_probe(struct platform_device *device)
{
    mdelay(20);
    pm_runtime_enable(&device->dev);
    return 0;
}

static const struct dev_pm_ops power = {.suspend = requests_suspend,
                                        .runtime_suspend = requests_runtime_suspend,
                                        .runtime_resume = requests_runtime_resume};
static struct platform_driver driver = {.probe = requests_probe,
                                        .driver = {.name = "requests", .pm = &power}};

/* Every fourth goes to an address where nobody answers, and every other one by SMBus. */
static void use_i2c(int round)
{
    u16 address = round % 4 == 3 ? ANSWERING_ADDRESS + 1 : ANSWERING_ADDRESS;
    union i2c_smbus_data data = {0};
    struct i2c_msg messages[] = {{.addr = address, .len = 1, .buf = data.block},
                                 {.addr = address, .flags = I2C_M_RD, .len = 1, .buf = data.block}};

    if (round % 2)
        i2c_transfer(&adapter, messages, ARRAY_SIZE(messages));
    else
        i2c_smbus_xfer(&adapter, address, 0, I2C_SMBUS_READ, 0, I2C_SMBUS_BYTE_DATA, &data);
}

/* Two are in flight at a time, and a third of another name has the key of the first. */
static DP_DISTINCT void requests_own(void)
{
    kprof_begin("dma", &board);
    kprof_begin("dma", 7);
    kprof_begin("reset", &board);
    mdelay(1);
    kprof_end("reset", &board);
    mdelay(3);
    kprof_end("dma", &board);
    kprof_end("dma", 7);
}

static void run_round(const char *job, int round)
{
    if (!strcmp(job, "i2c")) {
        use_i2c(round);
    } else if (!strcmp(job, "spi")) {
        spi_w8r8(chip, 0);
    } else if (!strcmp(job, "own")) {
        requests_own();
    } else {
        pm_runtime_get_sync(&board->dev);
        pm_runtime_put_sync(&board->dev);
    }
}

static int run(const char *text, const struct kernel_param *parameter __always_unused)
{
    char job[16];
    int rounds;

    if (sscanf(text, "%15s %d", job, &rounds) != 2)
        return -EINVAL;
    for (int round = 0; round < rounds; round++)
        run_round(job, round);
    return 0;
}
module_param_call(run, run, NULL, NULL, 0200);

static int add_buses(void)
{
    struct spi_board_info info = {.modalias = "requests-chip", .max_speed_hz = 1000000};

    controller = __spi_alloc_controller(&board->dev, 0, false);
    if (!controller)
        return -ENOMEM;
    controller->transfer_one = requests_spi;
    controller->num_chipselect = 1;
    controller->bus_num = 7;
    if (spi_register_controller(controller))
        return -ENODEV;
    chip = spi_new_device(controller, &info);
    adapter.nr = 9;
    return chip ? i2c_add_numbered_adapter(&adapter) : -ENODEV;
}

/* The device that is added last is the first to be suspended. */
static int __init requests_init(void)
{
    board = platform_device_register_simple("requests", 0, NULL, 0);
    if (IS_ERR(board))
        return (int)PTR_ERR(board);
    return platform_driver_register(&driver) ?: add_buses();
}
module_init(requests_init);

static void __exit requests_exit(void)
{
    i2c_del_adapter(&adapter);
    spi_unregister_controller(controller);
    pm_runtime_disable(&board->dev);
    platform_device_unregister(board);
    platform_driver_unregister(&driver);
}
module_exit(requests_exit);

MODULE_DESCRIPTION("Requests of known lengths, for kprof's tests");
MODULE_LICENSE("GPL");
