/* Finds the part that was seen of a foot that hangs over the floor's edge.
 *
 * The foot's own centre of pressure stalls once load is lost, so the walker's other foot shows
 * where it would have gone. A plate records no pressure map, so the load is assumed to reach as far
 * ahead of its centre as the sole reaches behind it. */
#include "floor_limits.h"
#include "outline.h"

/* A contact, read from its start or backwards from its end. */
typedef struct {
    const double *loads;
    ptrdiff_t stride, samples;
} reading;

static reading read_from(const double *loads, size_t samples, bool from_start) {
    const double *first = from_start ? loads : loads + (samples - 1) * TID_LOADS;
    return (reading){first, from_start ? TID_LOADS : -TID_LOADS, (ptrdiff_t)samples};
}

/* Returns the foot's tip: the first point at which it presses firmly. That is the heel if it is
 * read from its start, and the toes if from its end. */
static vector tip_of(reading foot) {
    while (--foot.samples > 0 && foot.loads[TID_FZ] < FIRM_LOAD_N) foot.loads += foot.stride;
    return cop_of(foot.loads);
}

/* Adds the mean of the samples [first, end) to `mean`. Those after the contact count as zero. */
static void mean_of(reading foot, ptrdiff_t first, ptrdiff_t end, double *mean) {
    for (ptrdiff_t i = first; i < end && i < foot.samples; i++)
        add_loads(mean, foot.loads + i * foot.stride, (vector){0, 0}, 1 / (double)(end - first));
}

/* Returns the share of the stance that passes before the foot's load reaches an edge or falls
 * short. `inward` points along the foot, away from the tip that is on the floor. */
static double share_seen(reading part, reading whole, const tid_floor *floor, vector inward) {
    vector tip_m = tip_of(part), whole_tip_m = tip_of(whole), side = rightward_of(inward);
    double room_m = tid_room(floor, tip_m, inward);
    bool tip_on_floor = tid_room(floor, tip_m, times(-1, inward)) > SOLE_RIM_M;
    if (!tip_on_floor || room_m + SOLE_RIM_M > LONGEST_SOLE_M) return 0;
    int seen = 0;
    for (; seen < STANCE_SLICES - 1; seen++) {
        double own[TID_LOADS] = {0}, other[TID_LOADS] = {0};
        ptrdiff_t first = whole.samples * seen / STANCE_SLICES;
        ptrdiff_t end = whole.samples * (seen + 1) / STANCE_SLICES;
        mean_of(part, first, end, own);
        mean_of(whole, first, end, other);
        vector cop_m = cop_of(own);
        if (tid_room(floor, cop_m, side) < SOLE_HALF_WIDTH_M) break;
        if (tid_room(floor, cop_m, times(-1, side)) < SOLE_HALF_WIDTH_M) break;
        /* The first slice counts however little it bore, since it gives the step's timing. */
        if (seen == 0) continue;
        /* Once the whole foot's pressure has rolled d from its tip, its load reaches 2 d + rim. */
        if (2 * dot(minus(cop_of(other), whole_tip_m), inward) + SOLE_RIM_M > room_m) break;
        if (own[TID_FZ] < LEAST_SEEN_LOAD_SHARE * other[TID_FZ] - SEEN_LOAD_SLACK_N) break;
    }
    return (double)seen / STANCE_SLICES;
}

double tid_share_seen(const double *part, size_t part_samples, const double *whole,
                      size_t whole_samples, const tid_floor *floor, vector forward) {
    vector backward = times(-1, forward);
    double behind_m = tid_room(floor, tip_of(read_from(part, part_samples, true)), backward);
    double ahead_m = tid_room(floor, tip_of(read_from(part, part_samples, false)), forward);
    bool from_start = behind_m > ahead_m;
    double share = share_seen(read_from(part, part_samples, from_start),
                              read_from(whole, whole_samples, from_start), floor,
                              from_start ? forward : backward);
    return from_start ? share : -share;
}
