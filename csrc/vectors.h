/* Vectors on the floor, and the mechanics of a plate's six loads. Private to the core. */
#ifndef TREADID_VECTORS_H
#define TREADID_VECTORS_H

#include <math.h>

#include "simd.h"
#include "treadid.h"

typedef tid_vector vector;

TID_INLINE double larger(double a, double b) { return a > b ? a : b; }
TID_INLINE double smaller(double a, double b) { return a < b ? a : b; }

TID_INLINE vector plus(vector a, vector b) { return (vector){a.x + b.x, a.y + b.y}; }
TID_INLINE vector minus(vector a, vector b) { return (vector){a.x - b.x, a.y - b.y}; }
TID_INLINE vector times(double factor, vector a) { return (vector){factor * a.x, factor * a.y}; }
TID_INLINE vector over(vector a, double divisor) { return (vector){a.x / divisor, a.y / divisor}; }
TID_INLINE double dot(vector a, vector b) { return a.x * b.x + a.y * b.y; }
TID_INLINE double cross(vector a, vector b) { return a.x * b.y - a.y * b.x; }
TID_INLINE double length(vector a) { return sqrt(dot(a, a)); }
TID_INLINE double distance(vector a, vector b) { return length(minus(a, b)); }
TID_INLINE vector rightward_of(vector forward) { return (vector){forward.y, -forward.x}; }

TID_INLINE vector shear_of(const double *loads) { return (vector){loads[TID_FX], loads[TID_FY]}; }

/* Returns the centre of pressure times Fz. */
TID_INLINE vector tilt_of(const double *loads) { return (vector){-loads[TID_MY], loads[TID_MX]}; }

/* Returns the centre of pressure, from the point that the moments are about. Fz counts as at least
 * `least_fz_n`, which keeps the answer finite on an empty plate. */
TID_INLINE vector bounded_cop_of(const double *loads, double least_fz_n) {
    return times(1 / larger(loads[TID_FZ], least_fz_n), tilt_of(loads));
}

TID_INLINE vector cop_of(const double *loads) { return bounded_cop_of(loads, 1); }

/* Adds `factor` times `loads` to `sum`. The moments of `loads` are about a point that lies `arm_m`
 * from the point that the moments of `sum` are about. */
TID_INLINE void add_loads(double *sum, const double *loads, vector arm_m, double factor) {
    for (int load = 0; load < TID_LOADS; load++) sum[load] += factor * loads[load];
    sum[TID_MX] += factor * arm_m.y * loads[TID_FZ];
    sum[TID_MY] -= factor * arm_m.x * loads[TID_FZ];
    sum[TID_MZ] += factor * cross(arm_m, shear_of(loads));
}

#endif
