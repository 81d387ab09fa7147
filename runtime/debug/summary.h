/* The line that WEFT_DEBUG prints. Only the reporter calls these. */
#pragma once

void wf_summary_reset(void);
/* Its counts and delays are those since the last line. */
void wf_summary_print(void);
