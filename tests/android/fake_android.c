#include "android/fake_android.h"

#include <errno.h>
#include <string.h>

/* NOLINTBEGIN(misc-use-internal-linkage): these are found by name, and need no prototypes. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

fake_state fake;

static char thermal_manager;

void *AThermal_acquireManager(void)
{
    fake.n_thermal_managers += !fake.has_no_managers;
    return fake.has_no_managers ? NULL : &thermal_manager;
}

void AThermal_releaseManager(void *manager)
{
    fake.n_misuses += manager != &thermal_manager;
    fake.n_thermal_managers--;
}

int AThermal_getCurrentThermalStatus(void *manager)
{
    fake.n_misuses += manager != &thermal_manager || !fake.n_thermal_managers;
    return fake.status;
}

#if FAKE_API_LEVEL >= 31
float AThermal_getThermalHeadroom(void *manager, int forecast_seconds)
{
    fake.n_misuses += manager != &thermal_manager || forecast_seconds < 0 || forecast_seconds > 60;
    fake.n_headroom_calls++;
    return fake.headroom;
}
#endif

#if FAKE_API_LEVEL >= 33
static char hint_manager;
static char hint_session;

static void keep_threads(const int32_t *ids, size_t n_ids)
{
    memcpy(fake.thread_ids, ids, n_ids * sizeof *ids);
    fake.n_threads = n_ids;
}

static int answer(const void *session, bool is_in_range)
{
    fake.n_misuses += session != &hint_session || !fake.n_sessions || !is_in_range;
    return fake.fails_calls ? EPIPE : 0;
}

void *APerformanceHint_getManager(void)
{
    return fake.has_no_managers ? NULL : &hint_manager;
}

void *APerformanceHint_createSession(void *manager, const int32_t *ids, size_t n_ids,
                                     int64_t target_ns)
{
    fake.n_misuses += manager != &hint_manager || !n_ids || target_ns <= 0;
    fake.n_create_calls++;
    if (fake.refuses_sessions) {
        return NULL;
    }
    keep_threads(ids, n_ids);
    fake.target_ns = target_ns;
    fake.n_sessions++;
    return &hint_session;
}

int APerformanceHint_updateTargetWorkDuration(void *session, int64_t target_ns)
{
    fake.target_ns = fake.fails_calls ? fake.target_ns : target_ns;
    return answer(session, target_ns > 0);
}

int APerformanceHint_reportActualWorkDuration(void *session, int64_t actual_ns)
{
    fake.actual_ns = actual_ns;
    fake.n_reports++;
    return answer(session, actual_ns > 0);
}

void APerformanceHint_closeSession(void *session)
{
    answer(session, true);
    fake.n_sessions--;
}
#endif

#if FAKE_API_LEVEL >= 34
int APerformanceHint_setThreads(void *session, const int32_t *ids, size_t n_ids)
{
    if (!fake.fails_calls) {
        keep_threads(ids, n_ids);
    }
    return answer(session, n_ids > 0);
}
#endif
/* NOLINTEND(misc-use-internal-linkage) */
