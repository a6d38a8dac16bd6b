/* Decides which foot a plate's load belongs to. A foot's loads are the sum of the plates that it
 * has been given, which joins a foot that lies over a seam. */
#include "feet.h"

#include <string.h>

#include "floor_limits.h"
#include "history.h"
#include "outline.h"
#include "trail.h"

/* Returns the centre of pressure over the last tick, leaving out samples before `first`. */
static vector latest_cop(const tid_detector *detector, double *ring, int64_t first) {
    double mean[TID_LOADS];
    mean_loads(detector, ring, later(first, detector->next - detector->tick), detector->next, mean);
    return cop_of(mean);
}

/* Returns whether a second foot has come onto one of this foot's plates. The centre of pressure is
 * then on its way to that foot, and does not tell where this one is. */
static bool shares_a_plate(const tid_detector *detector, const tid_foot *foot) {
    for (const tid_plate *plate = detector->plate; plate < detector->plate + detector->plates;
         plate++) {
        if (plate->foot == foot && plate->trail.travel_m > FOOT_REACH_M) return true;
    }
    return false;
}

tid_foot *tid_foot_at(const tid_detector *detector, vector point_m, const tid_foot *other_than) {
    tid_foot *nearest = NULL;
    double nearest_m = INFINITY;
    for (tid_foot *foot = detector->foot; foot < detector->foot + detector->feet; foot++) {
        const tid_outline *home = &detector->outlines[foot->home];
        if (!foot->down || foot == other_than || !home->placed) continue;
        vector cop_m = plus(home->centre_m, latest_cop(detector, foot->ring, foot->start));
        bool landing = newest(detector) - foot->start < samples_in(detector, LANDING_S);
        double away_m = distance(cop_m, point_m);
        if (away_m < smaller(nearest_m, landing ? LANDING_REACH_M : FLAT_REACH_M) &&
            !shares_a_plate(detector, foot))
            nearest = foot, nearest_m = away_m;
    }
    return nearest;
}

tid_foot *tid_land_foot(tid_detector *detector, const tid_plate *plate, vector heel_m) {
    for (tid_foot *foot = detector->foot; foot < detector->foot + detector->feet; foot++) {
        if (foot->down || foot->finished) continue;
        *foot = (tid_foot){
            .down = true,
            .home = (size_t)(plate - detector->plate),
            .heel_m = heel_m,
            .first = detector->next,
            .start = newest(detector),
            .last_loaded = newest(detector),
            .damage = plate->damage,
            .ring = foot->ring,
        };
        detector->changed = true;
        return foot;
    }
    return NULL;
}

void tid_give_plate(tid_detector *detector, tid_plate *plate, tid_foot *foot, int64_t first) {
    /* A contact is reported with its margin, so the foot's ring is filled with zeros that far back,
     * even if another foot had the plate then. */
    int64_t needed = later(first - detector->margin, detector->origin);
    while (foot->first > needed)
        memset(loads_at(detector, foot->ring, --foot->first), 0, TID_LOADS * sizeof(double));

    tid_foot *before = plate->foot;
    for (int64_t sample = first; sample < detector->next; sample++) {
        const double *loads = loads_at(detector, plate->ring, sample);
        add_loads(loads_at(detector, foot->ring, sample), loads, arm_of(detector, foot, plate), 1);
        if (before && sample >= plate->since) {
            add_loads(loads_at(detector, before->ring, sample), loads,
                      arm_of(detector, before, plate), -1);
        }
    }
    plate->foot = foot;
    plate->since = first;
    foot->joined |= plate != &detector->plate[foot->home];
    foot->damage.last_lost = later(foot->damage.last_lost, plate->damage.last_lost);
    foot->damage.last_saturated = later(foot->damage.last_saturated, plate->damage.last_saturated);
    tid_begin_trail(&plate->trail, foot->heel_m);
}

void tid_touch(tid_detector *detector, tid_plate *plate, bool firm) {
    const tid_outline *outline = outline_of(detector, plate);
    int64_t touched =
        plate->last_empty < newest(detector) ? plate->last_empty + 1 : newest(detector);
    vector cop_m = latest_cop(detector, plate->ring, touched);
    vector point_m = plus(outline->centre_m, cop_m);
    tid_foot *foot = outline->placed ? tid_foot_at(detector, point_m, NULL) : NULL;
    /* A foot may rock back onto a plate that it has left. */
    if (plate->foot && (!outline->placed || foot == plate->foot)) return;

    int64_t lead_in = samples_in(detector, LEAD_IN_S), first = newest(detector) - lead_in;
    if (foot && !plate->foot)
        first = later(touched - lead_in, newest(detector) - samples_in(detector, LONGEST_TOUCH_S));
    if (!foot && firm) foot = tid_land_foot(detector, plate, tid_pressed_at(outline, cop_m));
    if (foot) tid_give_plate(detector, plate, foot, later(first, plate->since));
}
