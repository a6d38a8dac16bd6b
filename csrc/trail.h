/* The trail of a plate's centre of pressure, and the darts in it. A dart is a quick movement from
 * one resting place to another. Private to the core. */
#ifndef TREADID_TRAIL_H
#define TREADID_TRAIL_H

#include "vectors.h"

/* A stretch of a trail, by the numbers of its first and last point. */
typedef struct {
    int64_t from, to;
} stretch;

static inline vector point_of(const tid_trail *trail, int64_t index) {
    return trail->point_m[index % TID_TRAIL_POINTS];
}

/* Returns the vector from a stretch's first point to its last. */
static inline vector way_of(const tid_trail *trail, stretch points) {
    return minus(point_of(trail, points.to), point_of(trail, points.from));
}

/* Empties a trail, for a foot that landed at `heel_m`. */
void tid_begin_trail(tid_trail *trail, vector heel_m);

/* Adds a point, and forgets those that are older than TRAIL_S. */
void tid_extend_trail(const tid_detector *detector, tid_trail *trail, vector cop_m);

/* Returns the quickest stretch of a trail of two points or more, widened on either side to where
 * the trail rests. */
stretch tid_find_dart(const tid_detector *detector, const tid_trail *trail);

/* Returns whether the trail has rested for long enough after a dart to be sure of its end. */
bool tid_dart_has_ended(const tid_detector *detector, const tid_trail *trail, stretch dart);

#endif
