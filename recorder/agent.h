/*
 * The recorder's first process, which holds the link. It starts the errand in a session of its own,
 * and passes on its messages, its output and the desktop's requests. It never blocks on the link,
 * so it notices when the desktop has gone silent. However the errand ends, it then ends every
 * process of that session.
 */
#ifndef KP_RECORDER_AGENT_H
#define KP_RECORDER_AGENT_H

/* Returns the exit status. */
int agent_run(void);

#endif
