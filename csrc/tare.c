/* An empty plate's reading drifts, and sometimes jumps. Both are followed in 0.1 s windows. */
#include <math.h>
#include <string.h>

#include "treadid.h"

static const double WINDOW_S = 0.1;
static const double QUIET_SD_N = 15;  /* the noisiest empty plates reach 9 N */
static const double STEADY_N = 5;     /* between the means of windows that read the same */
static const double JUMP_N = 20;      /* less than this is drift */
static const double LIGHTEST_N = 150; /* no walker weighs less, so a lighter load is an offset */
/* Up to an adult's weight, so is a load that does not sway, as everyone does who stands. */
static const double ADULT_N = 550, SWAY_NM = 0.5;

enum {
    DRIFT_WINDOWS = 20, /* the time constant of drift */
    NEGATIVE_WAIT = 3,  /* a plate cannot pull: a load has gone that was taken for the zero */
    LIGHT_WAIT = 10,
    HEAVY_WAIT = 300 /* something was left on the plate */
};

void tid_tare_init(tid_tare *tare, double rate_hz, const double *zero) {
    *tare = (tid_tare){.window_samples = (uint32_t)lround(WINDOW_S * rate_hz), .empty_windows = 1};
    if (zero) {
        memcpy(tare->zero, zero, sizeof tare->zero);
        tare->learnt_windows = DRIFT_WINDOWS;
    }
}

static uint32_t windows_before_jump(const tid_tare *tare, double excess_n) {
    if (excess_n >= (tare->swayed || !tare->learnt_windows ? LIGHTEST_N : ADULT_N))
        return HEAVY_WAIT;
    if (tare->learnt_windows == 0) return 1;
    if (fabs(excess_n) < JUMP_N) return UINT32_MAX;
    return excess_n < 0 ? NEGATIVE_WAIT : LIGHT_WAIT;
}

static bool follow_jump(tid_tare *tare, const double *mean, bool quiet) {
    const double *steady = tare->steady;
    if (!quiet || fabs(mean[TID_FZ] - steady[TID_FZ]) > STEADY_N) {
        memcpy(tare->steady, mean, sizeof tare->steady);
        tare->steady_windows = 0;
        tare->swayed = false;
    }
    /* The first window may still hold the tail of a step. */
    if (tare->steady_windows == 1) memcpy(tare->steady + TID_MX, mean + TID_MX, 2 * sizeof *mean);
    tare->swayed |= hypot(mean[TID_MX] - steady[TID_MX], mean[TID_MY] - steady[TID_MY]) > SWAY_NM;
    if (quiet && tare->steady_windows < HEAVY_WAIT) tare->steady_windows++;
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
    bool near_zero = fabs(mean[TID_FZ] - tare->zero[TID_FZ]) < JUMP_N;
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
