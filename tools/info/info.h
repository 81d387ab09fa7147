/* The sections of weft-info's report. */
#pragma once

/* CPUs, quota, nodes and Ps. Needs a running runtime. Returns 0 or -ENOMEM. */
int print_machine(void);

/* The limits that a large server meets, each with its remedy. */
void print_limits(void);
