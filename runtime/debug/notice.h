/* Naming the tasks that hog a P or block their thread. sysmon posts, and the reporter prints. */
#pragma once

void wf_notices_reset(void);
void wf_notices_print(void);
