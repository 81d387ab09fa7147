/* Making Ps, placing them, and changing their number. Only the keeper calls these. */
#pragma once

/* Places that many Ps (0: as the mask and the quota allow), if that changes anything. */
int wf_procs_resize(int wanted);

void wf_procs_free(void);
