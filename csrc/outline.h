/* Where a floor of plates ends. Private to the core. */
#ifndef TREADID_OUTLINE_H
#define TREADID_OUTLINE_H

#include "vectors.h"

/* Returns how far one can go from `point` along the unit vector `way` and stay on the floor. */
double tid_room(const tid_floor *floor, vector point, vector way);

/* Returns the distance from `point` to the floor's edge, which is negative beside the floor. */
double tid_clearance(const tid_floor *floor, vector point);

/* Returns a plate's centre of pressure as a point of the floor. A jolt can throw it far beside the
 * plate, where no foot can press, so it is held at the edge. */
vector tid_pressed_at(const tid_outline *outline, vector cop_m);

/* Returns the plate under `point`, or else the nearest. */
size_t tid_plate_at(const tid_floor *floor, vector point);

#endif
