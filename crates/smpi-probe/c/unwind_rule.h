/* How to get from a frame to its caller's. */
#ifndef SMPI_UNWIND_RULE_H
#define SMPI_UNWIND_RULE_H

#include <stddef.h>
#include <stdint.h>

enum smpi_base { SMPI_BASE_UNKNOWN, SMPI_BASE_RSP, SMPI_BASE_RBP, SMPI_OUTERMOST };

/* Offsets are in bytes. */
struct smpi_unwind_rule {
    int32_t top_offset; /* the caller's stack pointer is the base register plus this */
    int16_t saved_rbp;  /* where the caller's rbp is, from there; 0 if it is still in rbp */
    uint8_t base;
};

struct smpi_unwind_rule smpi_unwind_rule_at(uintptr_t address);

#endif
