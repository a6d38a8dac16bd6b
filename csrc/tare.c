/* Follows what an empty plate reads. The reading drifts, and sometimes jumps. Both are followed by
 * the means of short windows of samples. */
#include "tare.h"

#include <math.h>
#include <string.h>

#include "floor_limits.h"

void tid_tare_init(tid_tare *tare, double rate_hz, const double *zero) {
    *tare =
        (tid_tare){.window_samples = (uint32_t)lround(TARE_WINDOW_S * rate_hz), .empty_windows = 1};
    if (zero) {
        memcpy(tare->zero, zero, sizeof tare->zero);
        tare->learnt_windows = DRIFT_WINDOWS;
    }
}

/* Returns for how many windows a reading `excess_n` above the zero must stay steady to become the
 * zero. One that may be a person waits longest, and one small enough to be drift never does. */
static uint32_t windows_before_jump(const tid_tare *tare, double excess_n) {
    if (excess_n >= (tare->swayed || !tare->learnt_windows ? LIGHTEST_WALKER_N : ADULT_WEIGHT_N))
        return HEAVY_JUMP_WINDOWS;
    if (tare->learnt_windows == 0) return 1;
    if (fabs(excess_n) < LEAST_ZERO_JUMP_N) return UINT32_MAX;
    return excess_n < 0 ? NEGATIVE_JUMP_WINDOWS : LIGHT_JUMP_WINDOWS;
}

/* Makes a window's mean the zero once it has been steady for long enough. Returns true if so. */
static bool follow_jump(tid_tare *tare, const double *mean, bool quiet) {
    const double *steady = tare->steady;
    if (!quiet || fabs(mean[TID_FZ] - steady[TID_FZ]) > STEADY_WINDOWS_N) {
        memcpy(tare->steady, mean, sizeof tare->steady);
        tare->steady_windows = 0;
        tare->swayed = false;
    }
    /* Sway is measured from the second window, as the first may still hold the tail of a step. */
    if (tare->steady_windows == 1) memcpy(tare->steady + TID_MX, mean + TID_MX, 2 * sizeof *mean);
    tare->swayed |=
        hypot(mean[TID_MX] - steady[TID_MX], mean[TID_MY] - steady[TID_MY]) > LEAST_SWAY_NM;
    if (quiet && tare->steady_windows < HEAVY_JUMP_WINDOWS) tare->steady_windows++;
    if (tare->steady_windows < windows_before_jump(tare, mean[TID_FZ] - tare->zero[TID_FZ]))
        return false;
    memcpy(tare->zero, mean, sizeof tare->zero);
    tare->learnt_windows = 1;
    return true;
}

/* Learns from a window only if both its neighbours were empty too: a foot loads the plate
 * before it reaches the threshold, and the plate rings after it has left. */
static void follow_drift(tid_tare *tare, const double *mean, bool empty) {
    if (!empty) tare->empty_windows = 0;
    else if (tare->empty_windows < 3) tare->empty_windows++;
    if (tare->empty_windows == 3) {
        if (tare->learnt_windows < DRIFT_WINDOWS) tare->learnt_windows++;
        for (size_t load = 0; load < TID_LOADS; load++) {
            tare->zero[load] += (tare->held[load] - tare->zero[load]) / tare->learnt_windows;
            /* On a plate that reads exactly 0 this would decay into slow denormal numbers. */
            if (fabs(tare->zero[load]) < 1e-12) tare->zero[load] = 0;
        }
    }
    memcpy(tare->held, mean, sizeof tare->held);
}

static bool close_window(tid_tare *tare) {
    double mean[TID_LOADS];
    for (size_t load = 0; load < TID_LOADS; load++) mean[load] = tare->sum[load] / tare->filled;
    double variance = tare->sum_fz_squared / tare->filled - mean[TID_FZ] * mean[TID_FZ];
    bool quiet = variance < QUIET_SD_N * QUIET_SD_N;
    bool jumped = follow_jump(tare, mean, quiet);
    bool near_zero = fabs(mean[TID_FZ] - tare->zero[TID_FZ]) < LEAST_ZERO_JUMP_N;
    follow_drift(tare, mean, near_zero && !tare->touched && !jumped);

    memset(tare->sum, 0, sizeof tare->sum);
    tare->sum_fz_squared = 0;
    tare->filled = 0;
    tare->touched = false;
    return jumped;
}

bool tid_tare_update(tid_tare *restrict tare, const double *restrict loads, bool in_contact) {
    for (size_t load = 0; load < TID_LOADS; load++) tare->sum[load] += loads[load];
    tare->sum_fz_squared += loads[TID_FZ] * loads[TID_FZ];
    tare->touched |= in_contact;
    return ++tare->filled == tare->window_samples && close_window(tare);
}
