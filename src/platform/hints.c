#include "platform/hints.h"

#include "platform/library.h"

#include <math.h>
#include <string.h>

/* A new target costs a call to another process, so it must differ by this share of the old one. */
static const double MIN_TARGET_CHANGE = 0.1;

/* Android refuses a duration that is not positive. */
static int64_t nanoseconds(double seconds)
{
    return llround(fmin(fmax(seconds * 1e9, 1), 1e18));
}

static void open_session(jn_hints *hints, const int32_t *ids, size_t n_ids, double target_seconds)
{
    void *(*get_manager)(void) = NULL;
    void *(*create)(void *manager, const int32_t *ids, size_t n_ids, int64_t nanoseconds) = NULL;
    if (jn_library_find(JN_LIBANDROID, "APerformanceHint_getManager", &get_manager) &&
        jn_library_find(JN_LIBANDROID, "APerformanceHint_createSession", &create) &&
        jn_library_find(JN_LIBANDROID, "APerformanceHint_updateTargetWorkDuration",
                        &hints->update_target) &&
        jn_library_find(JN_LIBANDROID, "APerformanceHint_reportActualWorkDuration",
                        &hints->report_actual) &&
        jn_library_find(JN_LIBANDROID, "APerformanceHint_closeSession", &hints->close)) {
        jn_library_find(JN_LIBANDROID, "APerformanceHint_setThreads", &hints->set_threads);
        void *manager = get_manager();
        hints->session = manager ? create(manager, ids, n_ids, nanoseconds(target_seconds)) : NULL;
    }
    hints->target_seconds = target_seconds;
    hints->is_refused = !hints->session;
}

/* Whether the session has these threads, or has taken them now. */
static bool move_session(const jn_hints *hints, const int32_t *ids, size_t n_ids)
{
    return (n_ids == hints->n_threads &&
            memcmp(ids, hints->thread_ids, n_ids * sizeof *ids) == 0) ||
           (hints->set_threads && hints->set_threads(hints->session, ids, n_ids) == 0);
}

void jn_hints_report(jn_hints *hints, const int32_t *thread_ids, size_t n_threads,
                     double target_seconds, double actual_seconds)
{
    if (hints->session && !move_session(hints, thread_ids, n_threads)) {
        jn_hints_close(hints);
    }
    if (!hints->session && !hints->is_refused) {
        open_session(hints, thread_ids, n_threads, target_seconds);
    }
    if (!hints->session) {
        return;
    }
    memcpy(hints->thread_ids, thread_ids, n_threads * sizeof *thread_ids);
    hints->n_threads = n_threads;
    if (fabs(target_seconds - hints->target_seconds) > MIN_TARGET_CHANGE * hints->target_seconds &&
        hints->update_target(hints->session, nanoseconds(target_seconds)) == 0) {
        hints->target_seconds = target_seconds;
    }
    hints->report_actual(hints->session, nanoseconds(actual_seconds));
}

void jn_hints_close(jn_hints *hints)
{
    if (hints->session) {
        hints->close(hints->session);
    }
    *hints = (jn_hints){0};
}
