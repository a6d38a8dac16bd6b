/* Parts two feet on one plate. While one hands the body over to the other, the plate's centre of
 * pressure darts from the toes of the first to the heel of the second. How far it has come says
 * how much each bears, as on a lever. */
#include "feet.h"

/* A hand-over is a dart too long for a foot, or a shorter one that ends beyond a foot's reach. */
static const double LONG_DART_M = 0.24, SHORT_DART_M = 0.12;
static const double FASTEST_SLOW_ROLL_M_S = 0.5; /* a short dart is quicker */
static const double TRAIL_S = 2;
static const double SEED_S = 0.04;  /* the search starts from the quickest stretch this long */
static const double RESTING = 0.3;  /* a dart ends where its speed falls to this share */
static const double USUAL_S = 0.08; /* no double support is much shorter */
/* A hard heel strike makes a brief dart of its own, and the rest follows after a pause. */
static const double STRIKE_S = 0.05, PAUSE_S = 0.08;
static const double RESUMED_S = 0.09; /* after a longer strike began, the rest has too */
static const double GRAZE_S = 0.2; /* a longer dart that never rests is a foot's roll, and noise */
static const double SETTLE_S = 0.01, SETTLE_SHARE = 0.12; /* the rest that confirms any other end */

/* A treadmill moves the centre of pressure too, but slower, and not after a whole stance. */
static const double SHORTEST_BELT_M = 1, FASTEST_BELT_M_S = 2.2;
static const double LEAST_STRIDE_M = 0.6; /* a dart's speed times the stance before it */
static const double BELT_S = 0.06;        /* its speed is taken over this time before a dart */

/* Fitted to real pairs of feet on separate plates. Over a double support the heel's pressure rolls
 * on by a share of the dart, and the push-off leans further. */
static const double HEEL_ROLL = 0.085, LEAN_GROWTH = 0.63;
static const double FADING_SHARE = 0.1; /* a foot that bears less is too light to push sideways */

/* A stretch of a trail, from one point to another. */
typedef struct {
    int64_t from, to;
} dart;

static vector point(const tid_trail *trail, int64_t index) {
    return trail->point_m[index % TID_TRAIL_POINTS];
}

static vector travel(const tid_trail *trail, dart stretch) {
    return minus(point(trail, stretch.to), point(trail, stretch.from));
}

static int64_t ticks_in(const tid_detector *detector, double duration_s) {
    return later(samples_in(detector, duration_s) / detector->tick, 1);
}

/* One past the last sample of a trail's point. */
static int64_t end_of(const tid_detector *detector, const tid_trail *trail, int64_t index) {
    return detector->next - (trail->end - 1 - index) * detector->tick;
}

void tid_begin_trail(tid_trail *trail, vector heel_m) {
    trail->first = trail->end;
    trail->heel_m = trail->furthest_m = heel_m;
    trail->walked_m = 0;
}

static void extend_trail(const tid_detector *detector, tid_trail *trail, vector cop_m) {
    if (distance(cop_m, trail->heel_m) > distance(trail->furthest_m, trail->heel_m))
        trail->furthest_m = cop_m;
    double out_m = distance(trail->furthest_m, trail->heel_m);
    trail->walked_m = larger(trail->walked_m, out_m + distance(cop_m, trail->furthest_m));
    trail->point_m[trail->end % TID_TRAIL_POINTS] = cop_m;
    trail->point_walked_m[trail->end % TID_TRAIL_POINTS] = trail->walked_m;
    int64_t kept = ticks_in(detector, TRAIL_S);
    trail->first =
        later(trail->first, ++trail->end - (kept < TID_TRAIL_POINTS ? kept : TID_TRAIL_POINTS));
}

/* Of the points [first, end), the one that is furthest ahead of a marker which moves along `way`
 * at `pace` a tick. */
static int64_t leader(const tid_trail *trail, int64_t first, int64_t end, vector way, double pace) {
    int64_t best = first;
    double best_lead = -INFINITY;
    for (int64_t index = first; index < end; index++) {
        double lead = dot(point(trail, index), way) - pace * (double)(index - first);
        if (lead > best_lead) best = index, best_lead = lead;
    }
    return best;
}

/* The quickest stretch of a trail of two points or more, out to where it rests on either side. */
static dart find_dart(const tid_detector *detector, const tid_trail *trail) {
    int64_t seed = ticks_in(detector, SEED_S), usual = ticks_in(detector, USUAL_S);
    dart found = {trail->first, trail->first + 1};
    double longest = 0;
    for (int64_t to = trail->first + 1; to < trail->end; to++) {
        dart stretch = {later(to - seed, trail->first), to};
        vector way = travel(trail, stretch);
        if (dot(way, way) > longest) found = stretch, longest = dot(way, way);
    }
    for (int round = 0; round < 3; round++) {
        vector way = travel(trail, found);
        double pace = RESTING * dot(way, way) / (double)later(found.to - found.from, usual);
        found.from = leader(trail, trail->first, found.to, times(-1, way), -pace);
        found.to = leader(trail, found.from + 1, trail->end, way, pace);
    }
    return found;
}

static bool has_ended(const tid_detector *detector, const tid_trail *trail, dart found) {
    int64_t ticks = found.to - found.from, rest = trail->end - 1 - found.to;
    if (ticks < ticks_in(detector, STRIKE_S)) return rest >= ticks_in(detector, PAUSE_S);
    if (ticks + rest < ticks_in(detector, RESUMED_S)) return false;
    return rest >= ticks_in(detector, SETTLE_S) && (double)rest >= SETTLE_SHARE * (double)ticks;
}

static bool is_hand_over(const tid_detector *detector, const tid_plate *plate, dart found) {
    const tid_trail *trail = &plate->trail;
    double length_m = length(travel(trail, found));
    bool beyond_reach = trail->point_walked_m[found.to % TID_TRAIL_POINTS] > FOOT_REACH_M;
    if (length_m < (beyond_reach ? SHORT_DART_M : LONG_DART_M)) return false;
    double m_a_sample = length_m / (double)((found.to - found.from) * detector->tick);
    double speed_m_s = m_a_sample * detector->rate_hz;
    if (length_m < LONG_DART_M && speed_m_s < FASTEST_SLOW_ROLL_M_S) return false;
    vector half_m = outline_of(detector, plate)->half_m;
    if (2 * larger(half_m.x, half_m.y) < SHORTEST_BELT_M) return true;
    double stance = (double)(end_of(detector, trail, found.from) - plate->foot->start);
    return speed_m_s > FASTEST_BELT_M_S || m_a_sample * stance > LEAST_STRIDE_M;
}

/* What is known at the two ends of a double support. Points are from the plate's centre. */
typedef struct {
    vector toe_m, heel_m;
    vector carried_m;                 /* how far a belt takes both feet meanwhile */
    vector toe_lean, heel_lean;       /* the horizontal force over the vertical */
    double toe_twist_m, heel_twist_m; /* the free moment over the vertical force */
} hand_over;

static double twist_of(const double *loads) {
    return (loads[TID_MZ] - cross(cop_of(loads), shear_of(loads))) / loads[TID_FZ];
}

static hand_over measure_ends(const tid_detector *detector, const tid_plate *plate, dart found) {
    const tid_trail *trail = &plate->trail;
    double toe[TID_LOADS], heel[TID_LOADS];
    int64_t toe_end = end_of(detector, trail, found.from), end = end_of(detector, trail, found.to);
    tid_mean_loads(detector, plate->ring, toe_end - detector->tick, toe_end, toe);
    tid_mean_loads(detector, plate->ring, end - detector->tick, end, heel);
    int64_t belt = ticks_in(detector, BELT_S);
    dart before = {later(found.from - belt, trail->first), found.from};
    return (hand_over){
        .toe_m = cop_of(toe),
        .heel_m = cop_of(heel),
        .carried_m = times((double)(found.to - found.from) / (double)belt, travel(trail, before)),
        .toe_lean = times(1 / toe[TID_FZ], shear_of(toe)),
        .heel_lean = times(1 / heel[TID_FZ], shear_of(heel)),
        .toe_twist_m = twist_of(toe),
        .heel_twist_m = twist_of(heel),
    };
}

/* The trailing foot's part of a plate's loads, when `done` of the double support is over. */
static void trailing_part(const hand_over *ends, double done, const double *loads, double *part) {
    vector dart_m = minus(ends->heel_m, ends->toe_m);
    vector toe_m = plus(ends->toe_m, times(done, ends->carried_m));
    vector heel_m = minus(ends->heel_m, times(1 - done, ends->carried_m));
    heel_m = minus(heel_m, times(HEEL_ROLL * (1 - done) * (1 - done), dart_m));

    vector lever_m = minus(toe_m, heel_m), pressure_m = minus(cop_of(loads), heel_m);
    double lever_m2 = larger(dot(lever_m, lever_m), SHORT_DART_M * SHORT_DART_M / 4);
    double share = smaller(larger(dot(pressure_m, lever_m) / lever_m2, 0), 1);
    double fz_n = share * loads[TID_FZ];

    /* Along the lever the push-off goes on smoothly, so the heel strike's jolt stays with the heel.
     * Across it, the moment about the vertical says which foot pushed. */
    vector growth = times(LEAN_GROWTH * done, minus(ends->toe_lean, ends->heel_lean));
    vector shear_n = times(fz_n, plus(ends->toe_lean, growth));
    double twist_nm = ends->toe_twist_m * fz_n;
    double twists_nm = twist_nm + done * ends->heel_twist_m * (loads[TID_FZ] - fz_n);
    double unexplained_nm =
        loads[TID_MZ] - twists_nm - cross(heel_m, shear_of(loads)) - cross(lever_m, shear_n);
    double trust = smaller(share / FADING_SHARE, 1);
    shear_n = minus(shear_n, times(trust * unexplained_nm / lever_m2, rightward_of(lever_m)));

    /* Where the pressure lies off the lever, both feet's is taken to be off by as much. */
    vector cop_m = plus(cop_of(loads), times(1 - share, lever_m));
    part[TID_FX] = shear_n.x, part[TID_FY] = shear_n.y, part[TID_FZ] = fz_n;
    part[TID_MX] = cop_m.y * fz_n, part[TID_MY] = -cop_m.x * fz_n;
    part[TID_MZ] = twist_nm + cross(cop_m, shear_n);
}

static bool is_loaded(const tid_detector *detector, const tid_foot *foot, int64_t sample) {
    return loads_at(detector, foot->ring, sample)[TID_FZ] >= detector->threshold_n;
}

static void part_feet(tid_detector *detector, tid_plate *plate, dart found) {
    tid_trail *trail = &plate->trail;
    vector heel_m = minus(point(trail, found.to), times(HEEL_ROLL, travel(trail, found)));
    tid_foot *trailing = plate->foot,
             *leading = tid_foot_at(detector, point(trail, trail->end - 1), trailing);
    if (!leading) leading = tid_land_foot(detector, plate, heel_m);
    if (!leading) return;

    trailing->parted = leading->parted = detector->changed = true;
    hand_over ends = measure_ends(detector, plate, found);
    int64_t first = end_of(detector, trail, found.from) - (detector->tick + 1) / 2;
    int64_t end = end_of(detector, trail, found.to) - (detector->tick + 1) / 2;
    tid_give_plate(detector, plate, leading, first);
    for (int64_t sample = first; sample < end; sample++) {
        double part[TID_LOADS], done = (double)(sample - first) / (double)(end - first);
        trailing_part(&ends, done, loads_at(detector, plate->ring, sample), part);
        add_loads(loads_at(detector, trailing->ring, sample), part,
                  arm_of(detector, trailing, plate), 1);
        add_loads(loads_at(detector, leading->ring, sample), part, arm_of(detector, leading, plate),
                  -1);
    }
    while (trailing->last_loaded > first && !is_loaded(detector, trailing, trailing->last_loaded))
        trailing->last_loaded--;
    int64_t start = first;
    while (start < leading->start && !is_loaded(detector, leading, start)) start++;
    if (start < leading->start) leading->start = start;
}

/* A heel that only grazed the plate is gone before its dart can be seen to rest. */
static void end_trail(tid_detector *detector, tid_plate *plate) {
    tid_trail *trail = &plate->trail;
    if (trail->end - trail->first >= 2 && trail->walked_m > FOOT_REACH_M) {
        extend_trail(detector, trail, point(trail, trail->end - 1));
        dart found = find_dart(detector, trail);
        int64_t ticks = found.to - found.from;
        bool clear = length(travel(trail, found)) > FOOT_REACH_M &&
                     ticks >= ticks_in(detector, STRIKE_S) && ticks <= ticks_in(detector, GRAZE_S);
        if (clear && is_hand_over(detector, plate, found)) part_feet(detector, plate, found);
    }
    trail->first = trail->end;
}

void tid_follow_trail(tid_detector *detector, tid_plate *plate) {
    tid_trail *trail = &plate->trail;
    double mean[TID_LOADS];
    int64_t first = detector->next - detector->tick;
    if (first < plate->since) return;
    tid_mean_loads(detector, plate->ring, first, detector->next, mean);
    if (mean[TID_FZ] < TID_THRESHOLD_N) { /* the centre of pressure is mostly noise */
        end_trail(detector, plate);
        return;
    }
    extend_trail(detector, trail, tid_pressed_at(outline_of(detector, plate), cop_of(mean)));
    if (trail->walked_m < LONG_DART_M || trail->end - trail->first < 2) return;
    dart found = find_dart(detector, trail);
    if (!has_ended(detector, trail, found)) return;
    if (is_hand_over(detector, plate, found)) part_feet(detector, plate, found);
    trail->first = later(trail->first, found.to);
}
