/* Measures a contact for the quality gate, whose rules are in edge/treadid/gait/gate.py.
 * treadid.h says what each measurement means. Most are taken from the stance's slices. */
#include "floor_limits.h"
#include "outline.h"
#include "simd.h"

enum { SLICES = STANCE_SLICES, FIFTHS = 5 };

/* The means over one stretch of a stance. */
typedef struct {
    double fz_n;
    vector lean; /* the horizontal force over the vertical */
    vector cop_m;
} slice;

/* Averages a stance over equal slices. It finds each load's least and most in the same pass. */
TID_VECTORISED
static void cut_slices(const double *loads, size_t samples, slice *slices, double *least,
                       double *most) {
    double low[TID_LOADS], high[TID_LOADS];
    for (int load = 0; load < TID_LOADS; load++) low[load] = high[load] = loads[load];
    for (size_t i = 0; i < SLICES; i++) {
        size_t first = i * samples / SLICES, end = (i + 1) * samples / SLICES;
        if (end == first) end++;
        double sum[TID_LOADS] = {0};
        for (const double *at = loads + first * TID_LOADS; at < loads + end * TID_LOADS;
             at += TID_LOADS) {
#pragma omp simd
            for (int load = 0; load < TID_LOADS; load++) {
                sum[load] += at[load];
                low[load] = low[load] < at[load] ? low[load] : at[load];
                high[load] = high[load] > at[load] ? high[load] : at[load];
            }
        }
        double count = (double)(end - first), fz = larger(sum[TID_FZ], count * THRESHOLD_N / 2);
        slices[i] = (slice){fz / count, over(shear_of(sum), fz), over(tilt_of(sum), fz)};
    }
    for (int load = 0; load < TID_LOADS; load++) least[load] = low[load], most[load] = high[load];
}

/* Returns the slices from one percentage of the stance to another, merged into one. */
static slice between(const slice *slices, int from_percent, int to_percent) {
    int first = from_percent * SLICES / 100, end = to_percent * SLICES / 100;
    double fz = 0, fx = 0, fy = 0, x = 0, y = 0;
    for (const slice *s = slices + first; s < slices + end; s++) {
        fz += s->fz_n;
        fx += s->fz_n * s->lean.x, fy += s->fz_n * s->lean.y;
        x += s->fz_n * s->cop_m.x, y += s->fz_n * s->cop_m.y;
    }
    return (slice){fz / (end - first), {fx / fz, fy / fz}, {x / fz, y / fz}};
}

/* Returns the way that the walker went. The ground's force points from the centre of pressure at
 * the body, so the two together show where the body is, early and late in the stance. Its sideways
 * sway is the same at both times, and cancels. */
static vector find_forward(const slice *slices, tid_shape *shape) {
    slice early = between(slices, 5, 30), late = between(slices, 70, 95);
    vector sweep = minus(late.lean, early.lean), roll = minus(late.cop_m, early.cop_m);
    /* A treadmill carries the foot backwards, so a roll against the sweep is left out. */
    if (dot(sweep, roll) < 0 && dot(sweep, sweep) > CLEAR_SWEEP_RATIO * CLEAR_SWEEP_RATIO)
        roll = (vector){0, 0};
    vector moved = plus(roll, times(BODY_HEIGHT_M, sweep));
    double advance_m = shape->advance_m = length(moved);
    vector forward = {0, 1};
    if (advance_m > 1e-9) forward = over(moved, advance_m);
    shape->forward_x = forward.x, shape->forward_y = forward.y;
    return forward;
}

static void measure_vertical(const slice *slices, tid_shape *shape) {
    for (int i = 0; i < SLICES; i++) {
        if (slices[i].fz_n > shape->crest_n)
            shape->crest_n = slices[i].fz_n, shape->crest_at = (double)i / SLICES;
    }
    shape->mean_n = between(slices, 0, 100).fz_n;
    shape->support_n = between(slices, 25, 75).fz_n;
    shape->balance = between(slices, 10, 40).fz_n / between(slices, 60, 90).fz_n;
    shape->push_off = between(slices, 70, 85).fz_n / shape->mean_n;
    shape->hump = 2 * between(slices, 40, 60).fz_n /
                  (between(slices, 15, 25).fz_n + between(slices, 75, 85).fz_n);
}

static void measure_ends(const double *loads, size_t samples, double rate_hz, const slice *slices,
                         tid_shape *shape) {
    double range_n = larger(shape->crest_n - THRESHOLD_N, 1);
    shape->onset = (slices[0].fz_n - THRESHOLD_N) / range_n;
    shape->release = (slices[SLICES - 1].fz_n - THRESHOLD_N) / range_n;
    double first_n = loads[TID_FZ], last_n = loads[(samples - 1) * TID_LOADS + TID_FZ];
    shape->jump_in = (first_n - THRESHOLD_N) / range_n - FASTEST_STRIKE_CRESTS_PER_S / rate_hz;
    shape->jump_out = (last_n - THRESHOLD_N) / range_n - FASTEST_LIFT_CRESTS_PER_S / rate_hz;
}

static void measure_shear(const slice *slices, vector forward, tid_shape *shape) {
    shape->rightward = dot(between(slices, 20, 80).lean, rightward_of(forward));
    shape->thrust = dot(between(slices, 0, 100).lean, forward);
    double pushed = 0;
    /* A foot may push forwards for a moment as it lands, which is no push-off. So each span is two
     * slices wide, and the first slice is left out. */
    for (int percent = 5; percent <= 90; percent += 5) {
        slice span = between(slices, percent, percent + 10);
        double push = dot(span.lean, forward) * span.fz_n / shape->crest_n;
        shape->second_braking = larger(shape->second_braking, smaller(pushed, -push));
        pushed = larger(pushed, push);
    }
}

/* Returns how far the centre of pressure reaches along a way, while it bears `least_n`. */
static double extent(const slice *slices, double least_n, vector along) {
    double low = INFINITY, high = -INFINITY;
    for (int i = 0; i < SLICES; i++) {
        if (slices[i].fz_n < least_n) continue;
        low = smaller(low, dot(slices[i].cop_m, along));
        high = larger(high, dot(slices[i].cop_m, along));
    }
    return high - low;
}

static void measure_footprint(const slice *slices, vector forward, const tid_floor *floor,
                              tid_shape *shape) {
    /* A foot's length grows as the cube root of the weight, up to a point. */
    double size = smaller(cbrt(shape->crest_n / ADULT_CREST_N), LARGEST_FOOT_RATIO);
    vector backward = {-forward.x, -forward.y};
    slice whole = between(slices, 0, 100);

    shape->centre_x_m = whole.cop_m.x, shape->centre_y_m = whole.cop_m.y;
    /* A centre of pressure outside its own plate shows that the outline is wrong. So its distance
     * stays negative, even if another plate lies there. */
    double on_plate_m =
        tid_clearance(&(tid_floor){floor->outlines + floor->plate, 1, 0}, whole.cop_m);
    shape->centre_edge_m = on_plate_m < 0 ? on_plate_m : tid_clearance(floor, whole.cop_m);
    shape->roll_m = dot(minus(slices[SLICES - 2].cop_m, slices[0].cop_m), forward) / size;
    shape->length_m = extent(slices, LOADED_CREST_SHARE * shape->crest_n, forward);
    shape->width_m = extent(slices, LOADED_CREST_SHARE * shape->crest_n, rightward_of(forward));
    shape->room_behind_m = tid_room(floor, between(slices, 85, 90).cop_m, backward) / size;
    shape->room_ahead_m = tid_room(floor, between(slices, 5, 10).cop_m, forward) / size;
    shape->toe_gap_m = tid_room(floor, slices[SLICES - 1].cop_m, forward) / size;
    shape->edge_m = INFINITY;
    for (int i = 0; i < SLICES; i++) {
        double gap_m = tid_clearance(floor, slices[i].cop_m);
        shape->edge_m = smaller(shape->edge_m, gap_m);
        shape->edge_share += exp(-larger(gap_m, 0) / (size * PRESSURE_RADIUS_M)) * slices[i].fz_n /
                             (SLICES * whole.fz_n);
    }
}

/* Returns a shape's `wheeled_m`: SLICES times the forward move of the centre of pressure that is
 * reached in ROLLING_SLICES slices. A move counts as 0 unless the load is steady. The result is
 * short for a foot, whose pressure dwells at the heel and the ball, and whose load varies. */
static double steady_travel(const slice *slices, vector forward) {
    double moves_m[SLICES - 1]; /* the longest first */
    for (int i = 0; i < SLICES - 1; i++) {
        const slice *from = slices + i, *to = from + 1;
        bool steady = fabs(to->fz_n - from->fz_n) < STEADY_LOAD_SHARE * from->fz_n;
        double move_m = steady ? dot(minus(to->cop_m, from->cop_m), forward) : 0;
        int place = i;
        for (; place > 0 && moves_m[place - 1] < move_m; place--)
            moves_m[place] = moves_m[place - 1];
        moves_m[place] = move_m;
    }
    return SLICES * moves_m[ROLLING_SLICES - 1];
}

static void measure_other_load(const slice *slices, const double *nearby_fz_n, size_t samples,
                               tid_shape *shape) {
    double floor_n[FIFTHS], other_load[FIFTHS];
    for (int fifth = 0; fifth < FIFTHS; fifth++) {
        size_t first = samples * (size_t)fifth / FIFTHS,
               end = samples * (size_t)(fifth + 1) / FIFTHS;
        double sum = 0, own_n = between(slices, 20 * fifth, 20 * (fifth + 1)).fz_n;
#pragma omp simd reduction(+ : sum)
        for (size_t i = first; i < end; i++) sum += nearby_fz_n[i];
        floor_n[fifth] = sum / larger((double)(end - first), 1);
        other_load[fifth] = larger(floor_n[fifth] / own_n - 1, 0);
        if (fifth)
            shape->nearby_peak_n =
                larger(shape->nearby_peak_n, (floor_n[fifth - 1] + floor_n[fifth]) / 2);
    }
    shape->other_load = other_load[2];
    shape->lasting_other_load = smaller(other_load[1], other_load[3]);
}

/* Returns the least change between two samples of one load, which is one count of a converter. */
static double resolution(const double *load, size_t samples) {
    double least = INFINITY;
    for (size_t i = 1; i < samples; i++) {
        double change = fabs(load[i * TID_LOADS] - load[(i - 1) * TID_LOADS]);
        if (change > 0) least = smaller(least, change);
    }
    return least;
}

/* Returns whether one load, given with a stride of six, stays at `limit` for `flat` samples or more
 * and falls away beside them by more than `corner`, on average over the two sides. */
static bool rests_at(const double *load, size_t samples, size_t flat, double limit, double corner) {
    for (size_t i = 0; i < samples; i += flat) {
        if (load[i * TID_LOADS] != limit) continue;
        size_t first = i;
        while (first > 0 && load[(first - 1) * TID_LOADS] == limit) first--;
        while (i < samples && load[i * TID_LOADS] == limit) i++;
        size_t reach = (i - first + 1) / 2;
        if (i - first < flat || first == 0 || i == samples) continue;
        size_t before = first > reach ? first - reach : 0;
        size_t after = i + reach < samples ? i + reach - 1 : samples - 1;
        double drop =
            fabs(load[before * TID_LOADS] - limit) + fabs(load[after * TID_LOADS] - limit);
        /* Rounding flattens a smooth peak too, but then the drop is only a few steps. */
        if (drop / 2 > corner && drop / 2 > CLIPPED_DROP_COUNTS * resolution(load, samples))
            return true;
    }
    return false;
}

/* Returns whether Fz vanishes under a loaded foot. Some systems write zeros for the samples that
 * they lost, and a brief run of those does not end the stance. */
static bool has_dropout(const double *loads, size_t samples, const slice *slices, double crest_n) {
    for (size_t i = 2; i < SLICES - 2; i++) {
        if (slices[i].fz_n < LOADED_CREST_SHARE * crest_n) continue;
        for (size_t at = i * samples / SLICES; at < (i + 1) * samples / SLICES; at++)
            if (loads[at * TID_LOADS + TID_FZ] < DROPOUT_N) return true;
    }
    return false;
}

void tid_measure(const double *loads, const double *nearby_fz_n, size_t samples, double rate_hz,
                 const tid_floor *floor, tid_shape *shape) {
    slice slices[SLICES];
    double least[TID_LOADS], most[TID_LOADS];
    cut_slices(loads, samples, slices, least, most);
    *shape = (tid_shape){.peak_n = most[TID_FZ]};

    vector forward = find_forward(slices, shape);
    measure_vertical(slices, shape);
    measure_ends(loads, samples, rate_hz, slices, shape);
    measure_shear(slices, forward, shape);
    measure_footprint(slices, forward, floor, shape);
    shape->wheeled_m = steady_travel(slices, forward);
    measure_other_load(slices, nearby_fz_n, samples, shape);

    shape->has_dropout =
        least[TID_FZ] < DROPOUT_N && has_dropout(loads, samples, slices, shape->crest_n);
    size_t flat = (size_t)ceil(CLIPPED_S * rate_hz);
    for (int load = 0; load < TID_LOADS; load++) {
        double corner = CLIPPED_DROP_SHARE * shape->peak_n * (load < TID_MX ? 1 : MOMENT_LEVER_M);
        shape->clipped |= rests_at(loads + load, samples, flat, most[load], corner) ||
                          rests_at(loads + load, samples, flat, least[load], corner);
    }
}

double tid_wheeled_m(const double *loads, size_t samples) {
    slice slices[SLICES];
    double least[TID_LOADS], most[TID_LOADS];
    tid_shape shape;
    cut_slices(loads, samples, slices, least, most);
    return steady_travel(slices, find_forward(slices, &shape));
}

TID_VECTORISED
void tid_turn(const double *restrict loads, size_t samples, double forward_x, double forward_y,
              double *restrict turned) {
    /* A sample is two vectors: the force, then the moment. */
    for (size_t i = 0; i < samples * TID_LOADS; i += 3) {
        double x = loads[i], y = loads[i + 1], z = loads[i + 2];
        turned[i] = x * forward_y - y * forward_x;
        turned[i + 1] = x * forward_x + y * forward_y;
        turned[i + 2] = z;
    }
}
