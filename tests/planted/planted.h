/*
 * Included first in each source file of a driver with planted faults. One build has them all, and
 * two module parameters say which one is on and how large it is. A fault's text uses PLANTED and
 * SIZE:
 *
 *     if (PLANTED)
 *         udelay(SIZE);
 */
extern int planted_fault, planted_size;

#define PLANTED_IS(number) (READ_ONCE(planted_fault) == (number))
#define SIZE READ_ONCE(planted_size)
/* True at each `count`th time that this place is reached. SIZE turns 0 before a fault goes off. */
#define EVERY(count)                                                                               \
    ({                                                                                             \
        static unsigned int planted_turn;                                                          \
        ++planted_turn % ((count) ?: 1) == 0;                                                      \
    })

#define PLANTED_PARAMETERS                                                                         \
    int planted_fault, planted_size;                                                               \
    module_param_named(fault, planted_fault, int, 0644);                                           \
    module_param_named(size, planted_size, int, 0644)
