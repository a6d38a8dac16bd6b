/* Measures a contact for the quality gate, whose rules are in edge/treadid/gait/gate.py.
 * The stance is first averaged over twenty equal slices, which removes noise and the rate. */
#include "lanes.h"
#include "plane.h"

enum { SLICES = 20, FIFTHS = 5 };

static const double BODY_HEIGHT_M = 1; /* the ground's force aims at a point about this high */
static const double CLEAR_SWEEP = 0.08;
static const double ADULT_CREST_N = 800;
static const double STRIKE_PER_S = 60, LIFT_PER_S = 20; /* crests a second, at the quickest */
static const double PAD_M = 0.02;   /* pressure spreads about this far around its centre */
static const double LOADED = 0.3;   /* of the crest: below it the centre of pressure is noisy */
static const double FLAT_S = 0.025; /* a clipped load holds one value for this long */
static const double CORNER = 0.04;  /* of the peak: the least drop beside a flat top */
static const double ROUNDED_STEPS = 8;
static const double HOLE_N = TID_THRESHOLD_N / 2.0;
static const double STEADY_LOAD = 0.12; /* the most that a wheel's load changes between slices */
enum { ROLLING_SLICES = 12 };      /* in the others, wheels may come onto a plate or leave it */
static const double LEVER_M = 0.1; /* compares a moment with a force */

typedef struct {
    double fz_n;
    vector lean; /* the horizontal force over the vertical */
    vector cop_m;
} slice;

/* Also finds each load's range, while the samples are at hand. */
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
        double count = (double)(end - first), fz = larger(sum[TID_FZ], count * TID_THRESHOLD_N / 2);
        slices[i] = (slice){fz / count,
                            {sum[TID_FX] / fz, sum[TID_FY] / fz},
                            {-sum[TID_MY] / fz, sum[TID_MX] / fz}};
    }
    for (int load = 0; load < TID_LOADS; load++) least[load] = low[load], most[load] = high[load];
}

/* The slices from one percentage of the stance to another, as one. */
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

/* The force points from the centre of pressure at the body, so the two together say where the
 * body is. Its sway is the same early and late in the stance, and cancels. */
static vector find_forward(const slice *slices, tid_shape *shape) {
    slice early = between(slices, 5, 30), late = between(slices, 70, 95);
    vector sweep = minus(late.lean, early.lean), roll = minus(late.cop_m, early.cop_m);
    /* A treadmill carries the foot backwards. */
    if (dot(sweep, roll) < 0 && dot(sweep, sweep) > CLEAR_SWEEP * CLEAR_SWEEP)
        roll = (vector){0, 0};
    vector moved = {roll.x + BODY_HEIGHT_M * sweep.x, roll.y + BODY_HEIGHT_M * sweep.y};
    double advance_m = shape->advance_m = sqrt(dot(moved, moved));
    vector forward = {0, 1};
    if (advance_m > 1e-9) forward = (vector){moved.x / advance_m, moved.y / advance_m};
    shape->forward_x = forward.x, shape->forward_y = forward.y;
    return forward;
}

static void measure_vertical(const slice *slices, tid_shape *shape) {
    for (int i = 0; i < SLICES; i++) {
        if (slices[i].fz_n > shape->crest_n)
            shape->crest_n = slices[i].fz_n, shape->peak_at = (double)i / SLICES;
    }
    shape->mean_n = between(slices, 0, 100).fz_n;
    shape->support_n = between(slices, 25, 75).fz_n;
    shape->early_late = between(slices, 10, 40).fz_n / between(slices, 60, 90).fz_n;
    shape->push_off = between(slices, 70, 85).fz_n / shape->mean_n;
    shape->hump = 2 * between(slices, 40, 60).fz_n /
                  (between(slices, 15, 25).fz_n + between(slices, 75, 85).fz_n);
}

static void measure_ends(const double *loads, size_t samples, double rate_hz, const slice *slices,
                         tid_shape *shape) {
    double range_n = larger(shape->crest_n - TID_THRESHOLD_N, 1);
    shape->onset = (slices[0].fz_n - TID_THRESHOLD_N) / range_n;
    shape->release = (slices[SLICES - 1].fz_n - TID_THRESHOLD_N) / range_n;
    double first_n = loads[TID_FZ], last_n = loads[(samples - 1) * TID_LOADS + TID_FZ];
    shape->jump_in = (first_n - TID_THRESHOLD_N) / range_n - STRIKE_PER_S / rate_hz;
    shape->jump_out = (last_n - TID_THRESHOLD_N) / range_n - LIFT_PER_S / rate_hz;
}

static void measure_shear(const slice *slices, vector forward, tid_shape *shape) {
    shape->rightward = dot(between(slices, 20, 80).lean, rightward_of(forward));
    shape->thrust = dot(between(slices, 0, 100).lean, forward);
    double pushed = 0;
    /* A foot may claw forwards as it lands, so spans are wide and the first slice is left out. */
    for (int percent = 5; percent <= 90; percent += 5) {
        slice span = between(slices, percent, percent + 10);
        double push = dot(span.lean, forward) * span.fz_n / shape->crest_n;
        shape->second_braking = larger(shape->second_braking, smaller(pushed, -push));
        pushed = larger(pushed, push);
    }
}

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
    double size = smaller(cbrt(shape->crest_n / ADULT_CREST_N), 1.05);
    vector backward = {-forward.x, -forward.y};
    slice whole = between(slices, 0, 100);

    shape->centre_x_m = whole.cop_m.x, shape->centre_y_m = whole.cop_m.y;
    /* A foot cannot be beside the plate that bore it, whatever else lies there. */
    double on_plate_m =
        tid_clearance(&(tid_floor){floor->outlines + floor->plate, 1, 0}, whole.cop_m);
    shape->centre_edge_m = on_plate_m < 0 ? on_plate_m : tid_clearance(floor, whole.cop_m);
    shape->roll_m = dot(minus(slices[SLICES - 2].cop_m, slices[0].cop_m), forward) / size;
    shape->length_m = extent(slices, LOADED * shape->crest_n, forward);
    shape->width_m = extent(slices, LOADED * shape->crest_n, rightward_of(forward));
    shape->room_behind_m = tid_room(floor, between(slices, 85, 90).cop_m, backward) / size;
    shape->room_ahead_m = tid_room(floor, between(slices, 5, 10).cop_m, forward) / size;
    shape->toe_gap_m = tid_room(floor, slices[SLICES - 1].cop_m, forward) / size;
    shape->edge_m = INFINITY;
    for (int i = 0; i < SLICES; i++) {
        double gap_m = tid_clearance(floor, slices[i].cop_m);
        shape->edge_m = smaller(shape->edge_m, gap_m);
        shape->edge_share +=
            exp(-larger(gap_m, 0) / (size * PAD_M)) * slices[i].fz_n / (SLICES * whole.fz_n);
    }
}

/* A foot's pressure dwells at the heel and the ball, and its load comes and goes gradually. */
static double steady_travel(const slice *slices, vector forward) {
    double moves_m[SLICES - 1]; /* the longest first */
    for (int i = 0; i < SLICES - 1; i++) {
        const slice *from = slices + i, *to = from + 1;
        bool steady = fabs(to->fz_n - from->fz_n) < STEADY_LOAD * from->fz_n;
        double move_m = steady ? dot(minus(to->cop_m, from->cop_m), forward) : 0;
        int place = i;
        for (; place > 0 && moves_m[place - 1] < move_m; place--)
            moves_m[place] = moves_m[place - 1];
        moves_m[place] = move_m;
    }
    return SLICES * moves_m[ROLLING_SLICES - 1];
}

static void measure_company(const slice *slices, const double *nearby_fz_n, size_t samples,
                            tid_shape *shape) {
    double floor_n[FIFTHS], company[FIFTHS];
    for (int fifth = 0; fifth < FIFTHS; fifth++) {
        size_t first = samples * (size_t)fifth / FIFTHS,
               end = samples * (size_t)(fifth + 1) / FIFTHS;
        double sum = 0, own_n = between(slices, 20 * fifth, 20 * (fifth + 1)).fz_n;
#pragma omp simd reduction(+ : sum)
        for (size_t i = first; i < end; i++) sum += nearby_fz_n[i];
        floor_n[fifth] = sum / larger((double)(end - first), 1);
        company[fifth] = larger(floor_n[fifth] / own_n - 1, 0);
        if (fifth)
            shape->throng_n = larger(shape->throng_n, (floor_n[fifth - 1] + floor_n[fifth]) / 2);
    }
    shape->company = company[2];
    shape->lasting_company = smaller(company[1], company[3]);
}

/* The least change between two samples of one load: a coarse converter's step. */
static double resolution(const double *load, size_t samples) {
    double least = INFINITY;
    for (size_t i = 1; i < samples; i++) {
        double change = fabs(load[i * TID_LOADS] - load[(i - 1) * TID_LOADS]);
        if (change > 0) least = smaller(least, change);
    }
    return least;
}

/* Whether one load, given with a stride of six, rests at `limit` and leaves it steeply. */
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
        if (drop / 2 > corner && drop / 2 > ROUNDED_STEPS * resolution(load, samples)) return true;
    }
    return false;
}

/* Some systems write zeros for the samples that they lost. A brief run does not end a stance. */
static bool has_hole(const double *loads, size_t samples, const slice *slices, double crest_n) {
    for (size_t i = 2; i < SLICES - 2; i++) {
        if (slices[i].fz_n < LOADED * crest_n) continue;
        for (size_t at = i * samples / SLICES; at < (i + 1) * samples / SLICES; at++)
            if (loads[at * TID_LOADS + TID_FZ] < HOLE_N) return true;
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
    measure_company(slices, nearby_fz_n, samples, shape);

    shape->holed = least[TID_FZ] < HOLE_N && has_hole(loads, samples, slices, shape->crest_n);
    size_t flat = (size_t)ceil(FLAT_S * rate_hz);
    for (int load = 0; load < TID_LOADS; load++) {
        double corner = CORNER * shape->peak_n * (load < TID_MX ? 1 : LEVER_M);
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
