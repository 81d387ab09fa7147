/* Writing a trace's events in the Trace Event Format, which Perfetto opens. One thread at a time.
 */
#pragma once

/* Returns 0, or reports and returns -errno. */
int wf_timeline_open(const char *path);
/* Writes out what has been recorded. */
void wf_timeline_write(void);
/* The same, and ends the file. Later calls do nothing. */
void wf_timeline_close(void);
