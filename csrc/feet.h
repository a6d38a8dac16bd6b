/* Decides which foot a plate's load belongs to. Private to the core. */
#ifndef TREADID_FEET_H
#define TREADID_FEET_H

#include "vectors.h"

static inline const tid_outline *outline_of(const tid_detector *detector, const tid_plate *plate) {
    return &detector->outlines[plate - detector->plate];
}

/* Returns the vector from a foot's home plate, which its moments are about, to another plate. */
static inline vector arm_of(const tid_detector *detector, const tid_foot *foot,
                            const tid_plate *plate) {
    return minus(outline_of(detector, plate)->centre_m, detector->outlines[foot->home].centre_m);
}

/* Returns the nearest foot that can reach a point, leaving out `other_than`, or else NULL. */
tid_foot *tid_foot_at(const tid_detector *detector, vector point_m, const tid_foot *other_than);

/* Returns a new foot without any load yet, or NULL if too many are down. */
tid_foot *tid_land_foot(tid_detector *detector, const tid_plate *plate, vector heel_m);

/* Moves all of a plate's load, from sample `first` on, to a foot. */
void tid_give_plate(tid_detector *detector, tid_plate *plate, tid_foot *foot, int64_t first);

/* Gives a plate that has begun to bear load to the foot that can reach it. If there is none, a
 * `firm` touch, which is one that has reached the threshold, lands a new foot. */
void tid_touch(tid_detector *detector, tid_plate *plate, bool firm);

#endif
