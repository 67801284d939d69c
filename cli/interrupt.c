/* Ctrl-C. */
#include "cli.h"

#include <signal.h>
#include <stdatomic.h>

static junco_conversation *_Atomic running;
static volatile sig_atomic_t has_come;
static struct sigaction before;

static void interrupt(int signal_number)
{
    (void)signal_number;
    has_come = true;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): made for this */
    junco_conversation_cancel(running);
}

void catch_interrupt(junco_conversation *to_cancel)
{
    const struct sigaction action = {.sa_handler = interrupt,
                                     .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    running = to_cancel;
    sigaction(SIGINT, &action, &before);
}

bool is_interrupted(void)
{
    return has_come;
}

void release_interrupt(void)
{
    sigaction(SIGINT, &before, NULL);
    has_come = false;
}
