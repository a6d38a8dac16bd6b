/* Separates two feet that share a plate.
 *
 * While one foot hands the body over to the other, the plate's centre of pressure darts from the
 * toes of the trailing foot to the heel of the leading one. How far it has come says how much each
 * foot bears, as on a lever. trail.c finds the darts. */
#include "separation.h"

#include "feet.h"
#include "floor_limits.h"
#include "history.h"
#include "outline.h"
#include "trail.h"

/* Returns the sample number at which a point's tick ends. Each point of a trail is a mean over one
 * tick: the samples [end_of - tick, end_of). */
static int64_t end_of(const tid_detector *detector, const tid_trail *trail, int64_t index) {
    return detector->next - (trail->end - 1 - index) * detector->tick;
}

/* Returns whether a dart goes to a second foot, and is neither a foot's roll nor a belt's pull. */
static bool is_hand_over(const tid_detector *detector, const tid_plate *plate, stretch dart) {
    const tid_trail *trail = &plate->trail;
    double length_m = length(way_of(trail, dart));
    bool beyond_reach = trail->point_travel_m[dart.to % TID_TRAIL_POINTS] > FOOT_REACH_M;
    if (length_m < (beyond_reach ? SHORT_DART_M : LONG_DART_M)) return false;
    double m_per_sample = length_m / (double)((dart.to - dart.from) * detector->tick);
    double speed_m_s = m_per_sample * detector->rate_hz;
    if (length_m < LONG_DART_M && speed_m_s < FASTEST_SLOW_ROLL_M_S) return false;
    /* What is left to rule out is a treadmill's belt. */
    vector half_m = outline_of(detector, plate)->half_m;
    if (2 * larger(half_m.x, half_m.y) < SHORTEST_BELT_M) return true;
    double stance_samples = (double)(end_of(detector, trail, dart.from) - plate->foot->start);
    return speed_m_s > FASTEST_BELT_M_S || m_per_sample * stance_samples > LEAST_STRIDE_M;
}

/* The two ends of a double support. At its start all the load is on the trailing foot's toe, and at
 * its end on the leading foot's heel. Points are measured from the plate's centre. */
typedef struct {
    vector toe_m, heel_m;
    vector carried_m;                 /* how far a belt takes both feet meanwhile */
    vector toe_lean, heel_lean;       /* the horizontal force over the vertical */
    double toe_twist_m, heel_twist_m; /* the free moment over the vertical force */
} hand_over;

/* Returns the free moment, about the vertical through the centre of pressure, over Fz. */
static double twist_of(const double *loads) {
    return (loads[TID_MZ] - cross(cop_of(loads), shear_of(loads))) / loads[TID_FZ];
}

static hand_over measure_ends(const tid_detector *detector, const tid_plate *plate, stretch dart) {
    const tid_trail *trail = &plate->trail;
    double toe[TID_LOADS], heel[TID_LOADS];
    int64_t toe_end = end_of(detector, trail, dart.from), end = end_of(detector, trail, dart.to);
    mean_loads(detector, plate->ring, toe_end - detector->tick, toe_end, toe);
    mean_loads(detector, plate->ring, end - detector->tick, end, heel);
    int64_t belt = ticks_in(detector, BELT_SPEED_S);
    stretch before = {later(dart.from - belt, trail->first), dart.from};
    return (hand_over){
        .toe_m = cop_of(toe),
        .heel_m = cop_of(heel),
        .carried_m = times((double)(dart.to - dart.from) / (double)belt, way_of(trail, before)),
        .toe_lean = times(1 / toe[TID_FZ], shear_of(toe)),
        .heel_lean = times(1 / heel[TID_FZ], shear_of(heel)),
        .toe_twist_m = twist_of(toe),
        .heel_twist_m = twist_of(heel),
    };
}

/* Writes `own`, the trailing foot's share of a plate's loads at one sample of a double support.
 * `done` runs from 0 at its start to 1 at its end. With the lever running from heel to toe:
 *
 *   share = (cop - heel) . lever / |lever|^2, held within [0, 1]
 *   fz    = share * Fz
 *   lean  = toe_lean + LEAN_GROWTH_SHARE * done * (toe_lean - heel_lean)
 *   shear = fz * lean
 *
 * The two feet must also add up to the plate's moment about the vertical:
 *
 *   Mz = both feet's free moments + heel x (Fx, Fy) + lever x shear
 *
 * So a force across the lever is added to `shear`, to make up what that equation leaves
 * unexplained. That force is faded out as the foot lifts, by min(share / FADING_LOAD_SHARE, 1). */
static void trailing_loads(const hand_over *ends, double done, const double *loads, double *own) {
    /* Find where each foot presses at this moment. The lever between them splits the load. */
    vector dart_m = minus(ends->heel_m, ends->toe_m);
    vector toe_m = plus(ends->toe_m, times(done, ends->carried_m));
    vector heel_m = minus(ends->heel_m, times(1 - done, ends->carried_m));
    heel_m = minus(heel_m, times(HEEL_ROLL_SHARE * (1 - done) * (1 - done), dart_m));

    vector lever_m = minus(toe_m, heel_m), pressure_m = minus(cop_of(loads), heel_m);
    double lever_m2 = larger(dot(lever_m, lever_m), SHORT_DART_M * SHORT_DART_M / 4);
    double share = smaller(larger(dot(pressure_m, lever_m) / lever_m2, 0), 1);
    double fz_n = share * loads[TID_FZ];

    /* Along the lever, the trailing foot's push-off is assumed to go on smoothly, which leaves the
     * jolt of the heel strike to the leading foot. Across the lever, the moment about the vertical
     * shows which foot pushed. */
    vector extra_lean = times(LEAN_GROWTH_SHARE * done, minus(ends->toe_lean, ends->heel_lean));
    vector shear_n = times(fz_n, plus(ends->toe_lean, extra_lean));
    double twist_nm = ends->toe_twist_m * fz_n;
    double twists_nm = twist_nm + done * ends->heel_twist_m * (loads[TID_FZ] - fz_n);
    double unexplained_nm =
        loads[TID_MZ] - twists_nm - cross(heel_m, shear_of(loads)) - cross(lever_m, shear_n);
    double fade = smaller(share / FADING_LOAD_SHARE, 1);
    shear_n = minus(shear_n, times(fade * unexplained_nm / lever_m2, rightward_of(lever_m)));

    /* If the centre of pressure lies to one side of the lever, both feet are shifted that way. */
    vector cop_m = plus(cop_of(loads), times(1 - share, lever_m));
    own[TID_FX] = shear_n.x, own[TID_FY] = shear_n.y, own[TID_FZ] = fz_n;
    own[TID_MX] = cop_m.y * fz_n, own[TID_MY] = -cop_m.x * fz_n;
    own[TID_MZ] = twist_nm + cross(cop_m, shear_n);
}

static bool is_loaded(const tid_detector *detector, const tid_foot *foot, int64_t sample) {
    return loads_at(detector, foot->ring, sample)[TID_FZ] >= detector->threshold_n;
}

/* Gives the plate to the leading foot, and the trailing foot its share of the double support. */
static void split_load(tid_detector *detector, tid_plate *plate, stretch dart) {
    tid_trail *trail = &plate->trail;
    vector heel_m = minus(point_of(trail, dart.to), times(HEEL_ROLL_SHARE, way_of(trail, dart)));
    tid_foot *trailing = plate->foot,
             *leading = tid_foot_at(detector, point_of(trail, trail->end - 1), trailing);
    if (!leading) leading = tid_land_foot(detector, plate, heel_m);
    if (!leading) return;

    trailing->separated = leading->separated = detector->changed = true;
    hand_over ends = measure_ends(detector, plate, dart);
    /* The double support runs from the middle of the dart's first tick to that of its last. */
    int64_t first = end_of(detector, trail, dart.from) - (detector->tick + 1) / 2;
    int64_t end = end_of(detector, trail, dart.to) - (detector->tick + 1) / 2;
    tid_give_plate(detector, plate, leading, first);
    for (int64_t sample = first; sample < end; sample++) {
        double own[TID_LOADS], done = (double)(sample - first) / (double)(end - first);
        trailing_loads(&ends, done, loads_at(detector, plate->ring, sample), own);
        add_loads(loads_at(detector, trailing->ring, sample), own,
                  arm_of(detector, trailing, plate), 1);
        add_loads(loads_at(detector, leading->ring, sample), own, arm_of(detector, leading, plate),
                  -1);
    }
    /* With the load split, the trailing foot lifted earlier and the leading one landed earlier. */
    while (trailing->last_loaded > first && !is_loaded(detector, trailing, trailing->last_loaded))
        trailing->last_loaded--;
    int64_t start = first;
    while (start < leading->start && !is_loaded(detector, leading, start)) start++;
    if (start < leading->start) leading->start = start;
}

/* Closes the trail of a plate that has emptied. A heel that only grazed the plate is gone before
 * its dart can be seen to rest, so that dart is looked for here. */
static void end_trail(tid_detector *detector, tid_plate *plate) {
    tid_trail *trail = &plate->trail;
    if (trail->end - trail->first >= 2 && trail->travel_m > FOOT_REACH_M) {
        tid_extend_trail(detector, trail, point_of(trail, trail->end - 1));
        stretch dart = tid_find_dart(detector, trail);
        int64_t ticks = dart.to - dart.from;
        bool graze = length(way_of(trail, dart)) > FOOT_REACH_M &&
                     ticks >= ticks_in(detector, HEEL_STRIKE_S) &&
                     ticks <= ticks_in(detector, LONGEST_GRAZE_S);
        if (graze && is_hand_over(detector, plate, dart)) split_load(detector, plate, dart);
    }
    trail->first = trail->end;
}

void tid_separate_feet(tid_detector *detector, tid_plate *plate) {
    tid_trail *trail = &plate->trail;
    double mean[TID_LOADS];
    int64_t first = detector->next - detector->tick;
    if (first < plate->since) return;
    mean_loads(detector, plate->ring, first, detector->next, mean);
    if (mean[TID_FZ] < THRESHOLD_N) { /* the centre of pressure of so light a load is noise */
        end_trail(detector, plate);
        return;
    }
    tid_extend_trail(detector, trail, tid_pressed_at(outline_of(detector, plate), cop_of(mean)));
    if (trail->travel_m < LONG_DART_M || trail->end - trail->first < 2) return;
    stretch dart = tid_find_dart(detector, trail);
    if (!tid_dart_has_ended(detector, trail, dart)) return;
    if (is_hand_over(detector, plate, dart)) split_load(detector, plate, dart);
    trail->first = later(trail->first, dart.to);
}
