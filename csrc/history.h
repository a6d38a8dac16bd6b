/* Reads the detector's history: a ring buffer of recent loads for each plate and each foot.
 * Samples are numbered as in the stream. Private to the core. */
#ifndef TREADID_HISTORY_H
#define TREADID_HISTORY_H

#include "vectors.h"

static inline int64_t later(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t newest(const tid_detector *detector) { return detector->next - 1; }

static inline int64_t samples_in(const tid_detector *detector, double duration_s) {
    return later(llround(duration_s * detector->rate_hz), 1);
}

static inline int64_t ticks_in(const tid_detector *detector, double duration_s) {
    return later(samples_in(detector, duration_s) / detector->tick, 1);
}

/* Returns a ring's loads at a sample, which must be among the last `capacity`. */
static inline double *loads_at(const tid_detector *detector, double *ring, int64_t sample) {
    size_t back = (size_t)(detector->next - sample);
    size_t row = detector->head + (back > detector->head ? detector->capacity : 0) - back;
    return ring + row * TID_LOADS;
}

/* Writes the mean of a ring's loads over the samples [first, end). */
static inline void mean_loads(const tid_detector *detector, double *ring, int64_t first,
                              int64_t end, double *mean) {
    for (int load = 0; load < TID_LOADS; load++) mean[load] = 0;
    for (int64_t sample = first; sample < end; sample++) {
        const double *loads = loads_at(detector, ring, sample);
        for (int load = 0; load < TID_LOADS; load++) mean[load] += loads[load];
    }
    for (int load = 0; load < TID_LOADS; load++) mean[load] /= (double)(end - first);
}

#endif
