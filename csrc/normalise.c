/* Filters a stance both ways, then resamples it between the two times at which Fz crosses the
 * threshold. This is section 3.3 of the paper.
 *
 * All eight channels are filtered at once, each in one lane of a SIMD vector. The centre of
 * pressure covers a shorter span than the loads, so beyond its own padding it is held constant.
 * That leaves the filter in the very state that filtering its span alone would start from. */
#include <math.h>
#include <string.h>

#include "floor_limits.h"
#include "simd.h"
#include "vectors.h"

static const double PI = 3.14159265358979323846;
/* The dampings of the filter's two sections: 2 sin(pi / 8) and 2 sin(3 pi / 8). */
static const double DAMPINGS[] = {0.76536686473017954, 1.8477590650225735};

typedef double row[TID_CHANNELS];

/* Some lanes, and the rows [first, last] that hold their samples. */
typedef struct {
    int first_lane, end_lane;
    ptrdiff_t first, last, padding;
} span;

/* The poles of a section whose zeros are 1 + 2/z + 1/z^2. */
typedef struct {
    double a1, a2;
} biquad;

/* Designs one of a 4th-order Butterworth low-pass's two sections, by the bilinear transform. */
TID_INLINE biquad design_section(double k, double damping) {
    double a0 = 1 + damping * k + k * k;
    return (biquad){2 * (k * k - 1) / a0, (1 - damping * k + k * k) / a0};
}

/* Returns what a section multiplies a constant by. To save work in the filter, that gain is only
 * divided out when the curves are resampled. */
TID_INLINE double gain_of(biquad section) { return 4 / (1 + section.a1 + section.a2); }

/* Filters rows in place, in the direction of `stride`. It uses direct form II, which has four
 * states for each lane, few enough for the registers of AVX2 and of NEON. */
TID_INLINE void filter(row *at, ptrdiff_t rows, ptrdiff_t stride, biquad one, biquad two) {
    row u1, u2, v1, v2;
    for (int lane = 0; lane < TID_CHANNELS; lane++) {
        u1[lane] = u2[lane] = (*at)[lane] * gain_of(one) / 4;
        v1[lane] = v2[lane] = u1[lane] * gain_of(two);
    }
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < rows; i++) {
        double *samples = at[i * stride];
#pragma omp simd
        for (int lane = 0; lane < TID_CHANNELS; lane++) {
            /* The newest state enters last, so that each row waits least for the one before. */
            double u = samples[lane] - one.a2 * u2[lane] - one.a1 * u1[lane];
            double v =
                (u + u1[lane]) + (u1[lane] + u2[lane]) - two.a2 * v2[lane] - two.a1 * v1[lane];
            samples[lane] = (v + v1[lane]) + (v1[lane] + v2[lane]);
            u2[lane] = u1[lane], u1[lane] = u;
            v2[lane] = v1[lane], v1[lane] = v;
        }
    }
}

TID_INLINE ptrdiff_t padding_rows(ptrdiff_t samples, double rate_hz) {
    ptrdiff_t wanted = lround(FILTER_PADDING_S * rate_hz);
    return wanted < samples ? wanted : samples - 1;
}

/* Returns the rows that have a centre of pressure: the unfiltered stance, less its trimmed ends. If
 * the plate was hardly loaded, all the samples count as the stance. */
TID_INLINE span cop_span(const double *loads, ptrdiff_t samples, double rate_hz,
                         double threshold_n) {
    ptrdiff_t first = 0, last = samples - 1;
    while (first < last && loads[first * TID_LOADS + TID_FZ] < threshold_n) first++;
    while (first < last && loads[last * TID_LOADS + TID_FZ] < threshold_n) last--;
    if (first == last) first = 0, last = samples - 1;
    ptrdiff_t trim = (ptrdiff_t)(COP_TRIM_SHARE * (double)(last - first + 1) + 0.5);
    first += trim, last -= trim;
    return (span){TID_CX, TID_CHANNELS, first, last, padding_rows(last - first + 1, rate_hz)};
}

/* Copies the loads into rows, and adds their centre of pressure. */
TID_INLINE void fill(row *restrict rows, const double *restrict loads, ptrdiff_t samples,
                     double threshold_n) {
    for (ptrdiff_t i = 0; i < samples; i++, loads += TID_LOADS) {
        vector cop_m = bounded_cop_of(loads, threshold_n);
        memcpy(rows[i], loads, TID_LOADS * sizeof *loads);
        rows[i][TID_CX] = cop_m.x, rows[i][TID_CY] = cop_m.y;
    }
}

/* Extends a span beyond one end by its point reflection, as SciPy's odd padding does. */
TID_INLINE void reflect(row *end, ptrdiff_t outward, span s) {
    row twice;
    for (int lane = s.first_lane; lane < s.end_lane; lane++) twice[lane] = 2 * (*end)[lane];
    for (ptrdiff_t i = 1; i <= s.padding; i++) {
        double *restrict outside = end[i * outward];
        const double *restrict inside = end[-i * outward];
#pragma omp simd
        for (int lane = s.first_lane; lane < s.end_lane; lane++)
            outside[lane] = twice[lane] - inside[lane];
    }
}

TID_INLINE void pad(row *rows, span s) {
    reflect(rows + s.first, -1, s);
    reflect(rows + s.last, 1, s);
}

/* Repeats the centre of pressure of row `from` over the rows [first, last]. */
TID_INLINE void hold_cop(row *rows, ptrdiff_t from, ptrdiff_t first, ptrdiff_t last) {
    double cx = rows[from][TID_CX], cy = rows[from][TID_CY];
    for (ptrdiff_t i = first; i <= last; i++) rows[i][TID_CX] = cx, rows[i][TID_CY] = cy;
}

/* Returns the fractional row at which Fz first reaches the threshold, coming from row `edge`. If it
 * never crosses the threshold, that is the edge itself. */
TID_INLINE double threshold_row(row *rows, ptrdiff_t edge, ptrdiff_t far_edge, ptrdiff_t stride,
                                double threshold_n) {
    for (ptrdiff_t i = edge; i != far_edge && rows[i][TID_FZ] < threshold_n; i += stride) {
        double below = rows[i][TID_FZ], next = rows[i + stride][TID_FZ];
        if (next >= threshold_n)
            return (double)i + (double)stride * (threshold_n - below) / (next - below);
    }
    return (double)edge;
}

/* Writes each lane's curve less its `origin`, times its `scale`. */
TID_INLINE void resample(row *restrict rows, span s, double start, double end, const row origin,
                         const row scale, size_t frames, double *restrict curves) {
    double pitch = (end - start) / (double)(frames - 1);
    for (ptrdiff_t frame = 0; frame < (ptrdiff_t)frames; frame++) {
        double at = start + pitch * (double)frame;
        ptrdiff_t i = at < (double)s.last ? (ptrdiff_t)at : s.last - 1;
        row values;
#pragma omp simd
        for (int lane = 0; lane < TID_CHANNELS; lane++) {
            double before = rows[i][lane], rise = rows[i + 1][lane] - before;
            values[lane] = (before + (at - (double)i) * rise - origin[lane]) * scale[lane];
        }
        for (int lane = s.first_lane; lane < s.end_lane; lane++)
            curves[lane * (ptrdiff_t)frames + frame] = values[lane];
    }
}

/* The scratch space holds the stance and two paddings. Each padding is shorter than the stance,
 * which leaves a spare row for aligning the rows with a cache line. */
_Static_assert(TID_SCRATCH_A_SAMPLE == 3 * TID_CHANNELS, "a stance and its two paddings");

TID_VECTORISED
tid_stance_times tid_normalise_stance(const double *loads, size_t samples, double rate_hz,
                                      bool mirror, const tid_method *method, double *scratch,
                                      double *curves) {
    double threshold_n = method->threshold_n;
    ptrdiff_t count = (ptrdiff_t)samples;
    span all = {0, TID_LOADS, 0, count - 1, padding_rows(count, rate_hz)};
    span cop = cop_span(loads, count, rate_hz, threshold_n);
    ptrdiff_t top = -all.padding, bottom = all.last + all.padding;
    /* Rows start at a multiple of their own size. Row 0 is the first sample, after the padding. */
    row *rows = (row *)(scratch + -(uintptr_t)scratch % sizeof(row) / sizeof(double)) - top;

    fill(rows, loads, count, threshold_n);
    pad(rows, all);
    pad(rows, cop);
    ptrdiff_t cop_top = cop.first - cop.padding, cop_bottom = cop.last + cop.padding;
    hold_cop(rows, cop_top, top, cop_top);
    hold_cop(rows, cop_bottom, cop_bottom, bottom);

    double k = tan(PI * fmin(method->cutoff_hz / rate_hz, HIGHEST_CUTOFF_SHARE));
    biquad one = design_section(k, DAMPINGS[0]), two = design_section(k, DAMPINGS[1]);
    filter(rows + top, bottom - top + 1, 1, one, two);
    hold_cop(rows, cop_bottom, cop_bottom, bottom);
    filter(rows + bottom, bottom + 1, -1, one, two); /* the leading padding is not needed again */

    double gain = gain_of(one) * gain_of(two) * gain_of(one) * gain_of(two);
    double start = threshold_row(rows, 0, all.last, 1, gain * threshold_n);
    double end = threshold_row(rows, all.last, 0, -1, gain * threshold_n);
    double keep = 1 / gain, flip = mirror ? -keep : keep;
    row scale = {[TID_FX] = flip, [TID_FY] = keep, [TID_FZ] = keep, [TID_MX] = keep,
                 [TID_MY] = flip, [TID_MZ] = flip, [TID_CX] = flip, [TID_CY] = keep};
    row origin = {[TID_CX] = rows[cop.first][TID_CX], [TID_CY] = rows[cop.first][TID_CY]};
    resample(rows, all, start, end, origin, scale, method->frames, curves);
    resample(rows, cop, (double)cop.first, (double)cop.last, origin, scale, method->frames, curves);
    return (tid_stance_times){start / rate_hz, end / rate_hz};
}
