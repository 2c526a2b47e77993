#pragma once

#include <signal.h>

/* Signals wait until signals_unblock(), and never go to a thread that is started meanwhile. */
static inline sigset_t signals_block(void)
{
    sigset_t blocked, earlier;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, &earlier);
    return earlier;
}

static inline void signals_unblock(const sigset_t *earlier)
{
    pthread_sigmask(SIG_SETMASK, earlier, NULL);
}
