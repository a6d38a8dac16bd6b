/* From a stance's samples to its filtered curves. Part of treadid.h. */
#ifndef TREADID_NORMALISE_H
#define TREADID_NORMALISE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    double threshold_n; /* a stance lasts while Fz is above it; positive */
    double cutoff_hz;   /* of the low-pass, held to 0.4 of the rate at most */
    size_t frames;      /* 2 or more */
} tid_method;

/* When the filtered Fz crosses the threshold, from the first sample. */
typedef struct {
    double start_s, end_s;
} tid_stance_times;

/* The doubles of scratch space that are enough for tid_normalise_stance, for each sample. */
enum { TID_SCRATCH_A_SAMPLE = 24 };

/* Filters a stance with its margins, loads (samples >= 2, 6), and resamples it to curves
 * (8, frames). `mirror` turns a right foot into a left one. */
tid_stance_times tid_normalise_stance(const double *loads, size_t samples, double rate_hz,
                                      bool mirror, const tid_method *method, double *scratch,
                                      double *curves);

#endif
