/* Keeps the trail of a plate's centre of pressure, and finds the darts in it. */
#include "trail.h"

#include "floor_limits.h"
#include "history.h"

void tid_begin_trail(tid_trail *trail, vector heel_m) {
    trail->first = trail->end;
    trail->heel_m = trail->furthest_m = heel_m;
    trail->travel_m = 0;
}

void tid_extend_trail(const tid_detector *detector, tid_trail *trail, vector cop_m) {
    if (distance(cop_m, trail->heel_m) > distance(trail->furthest_m, trail->heel_m))
        trail->furthest_m = cop_m;
    double out_m = distance(trail->furthest_m, trail->heel_m);
    trail->travel_m = larger(trail->travel_m, out_m + distance(cop_m, trail->furthest_m));
    trail->point_m[trail->end % TID_TRAIL_POINTS] = cop_m;
    trail->point_travel_m[trail->end % TID_TRAIL_POINTS] = trail->travel_m;
    int64_t kept = ticks_in(detector, TRAIL_S);
    trail->first =
        later(trail->first, ++trail->end - (kept < TID_TRAIL_POINTS ? kept : TID_TRAIL_POINTS));
}

/* Of the points [first, end), returns the index at which point . way - pace * index is greatest.
 * Up to there the trail gains more than `pace` a tick along `way`, and after it less. */
static int64_t leader(const tid_trail *trail, int64_t first, int64_t end, vector way, double pace) {
    int64_t best = first;
    double best_lead = -INFINITY;
    for (int64_t index = first; index < end; index++) {
        double lead = dot(point_of(trail, index), way) - pace * (double)(index - first);
        if (lead > best_lead) best = index, best_lead = lead;
    }
    return best;
}

stretch tid_find_dart(const tid_detector *detector, const tid_trail *trail) {
    int64_t seed = ticks_in(detector, DART_SEED_S);
    int64_t shortest = ticks_in(detector, SHORTEST_DOUBLE_SUPPORT_S);
    stretch dart = {trail->first, trail->first + 1};
    double longest = 0;
    for (int64_t to = trail->first + 1; to < trail->end; to++) {
        stretch points = {later(to - seed, trail->first), to};
        vector way = way_of(trail, points);
        if (dot(way, way) > longest) dart = points, longest = dot(way, way);
    }
    /* Moving the ends changes the dart's direction and speed, so they are moved a few times. */
    for (int round = 0; round < 3; round++) {
        vector way = way_of(trail, dart);
        /* The resting speed in m a tick, times |way|, as `way` is not a unit vector. */
        double pace =
            RESTING_SPEED_SHARE * dot(way, way) / (double)later(dart.to - dart.from, shortest);
        dart.from = leader(trail, trail->first, dart.to, times(-1, way), -pace);
        dart.to = leader(trail, dart.from + 1, trail->end, way, pace);
    }
    return dart;
}

bool tid_dart_has_ended(const tid_detector *detector, const tid_trail *trail, stretch dart) {
    int64_t ticks = dart.to - dart.from, rest = trail->end - 1 - dart.to;
    if (ticks < ticks_in(detector, HEEL_STRIKE_S))
        return rest >= ticks_in(detector, STRIKE_PAUSE_S);
    if (ticks + rest < ticks_in(detector, STRIKE_RESUMED_S)) return false;
    return rest >= ticks_in(detector, LEAST_REST_S) &&
           (double)rest >= LEAST_REST_SHARE * (double)ticks;
}
