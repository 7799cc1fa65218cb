/*
 * The things that the recorder needs to tell from this machine's own instructions. Each is
 * given the bytes that end at an address. On other architectures the answer is always no.
 */
#ifndef KP_RECORD_INSTRUCTIONS_H
#define KP_RECORD_INSTRUCTIONS_H

#include "record/records.h"

/* Whether an interrupt that was held back would be taken right behind these bytes. */
bool kp_code_enables_irqs(const uint8_t before[KP_CODE_BEFORE]);
/* Where the direct call that returns to `address` went; 0 if it is no direct call. */
uint64_t kp_code_call_target(const uint8_t before[KP_CODE_BEFORE], uint64_t address);

#define KP_VENEER_SIZE 12
/* Where arm64's veneer at `address` in a module's .plt leads, or 0. The bytes end where it does. */
uint64_t kp_code_veneer_target(const uint8_t before[KP_CODE_BEFORE], uint64_t address);

#endif
