/* Separates two feet that share a plate. Private to the core. */
#ifndef TREADID_SEPARATION_H
#define TREADID_SEPARATION_H

#include "treadid.h"

/* Adds the latest tick to the trail of a plate that bears a foot. If that shows that a second foot
 * has taken over, it splits the plate's load between the two. */
void tid_separate_feet(tid_detector *detector, tid_plate *plate);

#endif
