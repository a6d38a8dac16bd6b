/* Where a floor of plates ends. A seam between two plates is no edge. */
#include "outline.h"

#include "floor_limits.h"

/* Returns whether a plate is on one floor with `floor->plate`: it is that plate, or both are
 * placed. */
static bool belongs(const tid_floor *floor, size_t plate) {
    return plate == floor->plate ||
           (floor->outlines[floor->plate].placed && floor->outlines[plate].placed);
}

static vector in_axes_of(const tid_outline *outline, vector way) {
    return (vector){dot(outline->x_axis, way), cross(outline->x_axis, way)};
}

/* Returns a point of the floor in one plate's own axes, from its centre. */
static vector on_plate(const tid_floor *floor, size_t plate, vector point) {
    const tid_outline *outline = &floor->outlines[plate];
    vector origin_m = minus(floor->outlines[floor->plate].centre_m, outline->centre_m);
    return in_axes_of(outline, plus(point, origin_m));
}

/* Returns how far inside one plate a point is: negative if it is outside. */
static double depth(const tid_floor *floor, size_t plate, vector point) {
    vector at = on_plate(floor, plate, point), half_m = floor->outlines[plate].half_m;
    return smaller(half_m.x - fabs(at.x), half_m.y - fabs(at.y));
}

vector tid_pressed_at(const tid_outline *outline, vector cop_m) {
    vector at = in_axes_of(outline, cop_m);
    vector reach = plus(outline->half_m, (vector){WIDEST_SEAM_M, WIDEST_SEAM_M});
    vector x_m = times(larger(smaller(at.x, reach.x), -reach.x), outline->x_axis);
    vector y_m = times(larger(smaller(at.y, reach.y), -reach.y), rightward_of(outline->x_axis));
    return plus(outline->centre_m, minus(x_m, y_m));
}

size_t tid_plate_at(const tid_floor *floor, vector point) {
    size_t best = floor->plate;
    double best_m = depth(floor, best, point);
    for (size_t plate = 0; plate < floor->plates && best_m < 0; plate++) {
        if (belongs(floor, plate) && depth(floor, plate, point) > best_m)
            best = plate, best_m = depth(floor, plate, point);
    }
    return best;
}

static double room_on_plate(const tid_floor *floor, size_t plate, vector point, vector way) {
    const tid_outline *outline = &floor->outlines[plate];
    vector at = on_plate(floor, plate, point), rate = in_axes_of(outline, way);
    double room_m = INFINITY;
    /* A side counts only if `way` is within 60 degrees of heading straight for it. The distance to
     * a side that it runs along is left to tid_clearance. */
    if (fabs(rate.x) > 0.5) room_m = (copysign(outline->half_m.x, rate.x) - at.x) / rate.x;
    if (fabs(rate.y) > 0.5)
        room_m = smaller(room_m, (copysign(outline->half_m.y, rate.y) - at.y) / rate.y);
    return room_m;
}

double tid_room(const tid_floor *floor, vector point, vector way) {
    size_t plate = tid_plate_at(floor, point);
    double room_m = room_on_plate(floor, plate, point, way);
    for (size_t seams = 1; seams < floor->plates && isfinite(room_m); seams++) {
        vector beyond = plus(point, times(room_m + WIDEST_SEAM_M, way));
        plate = tid_plate_at(floor, beyond);
        if (depth(floor, plate, beyond) < -WIDEST_SEAM_M / 4) break;
        double further_m = room_on_plate(floor, plate, point, way);
        if (!(further_m > room_m)) break;
        room_m = further_m;
    }
    return room_m;
}

double tid_clearance(const tid_floor *floor, vector point) {
    vector way = floor->outlines[tid_plate_at(floor, point)].x_axis;
    double least_m = INFINITY;
    for (int side = 0; side < 4; side++, way = rightward_of(way))
        least_m = smaller(least_m, tid_room(floor, point, way));
    return least_m;
}
