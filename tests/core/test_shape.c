#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "treadid.h"

static const double PI = 3.14159265358979323846;
static const tid_outline SQUARE = {.x_axis = {1, 0}, .half_m = {0.3, 0.3}};
static const tid_floor FLOOR = {&SQUARE, 1, 0};

static bool near(double value, double expected, double tolerance) {
    return fabs(value - expected) < tolerance;
}

/* A half sine along +x, whose centre of pressure runs from -0.1 to 0.1 m at y = 0.05 m. */
static void a_known_step_gives_its_closed_forms(void) {
    enum { SAMPLES = 2000 };
    static double loads[SAMPLES][TID_LOADS], nearby_fz_n[SAMPLES], turned[SAMPLES][TID_LOADS];
    for (int i = 0; i < SAMPLES; i++) {
        double phase = (i + 0.5) / SAMPLES, fz_n = 800 * sin(PI * phase);
        loads[i][TID_FX] = 0.4 * (phase - 0.5) * fz_n;
        loads[i][TID_FY] = -0.04 * fz_n;
        loads[i][TID_FZ] = fz_n;
        loads[i][TID_MX] = 0.05 * fz_n;
        loads[i][TID_MY] = -0.2 * (phase - 0.5) * fz_n;
        nearby_fz_n[i] = 1.25 * fz_n;
    }
    tid_shape shape;
    tid_measure(*loads, nearby_fz_n, SAMPLES, 2000, &FLOOR, &shape);
    assert(near(shape.forward_x, 1, 1e-9) && near(shape.rightward, 0.04, 1e-9));
    assert(near(shape.thrust, 0, 1e-9) && near(shape.balance, 1, 1e-9));
    assert(near(shape.support_n, 800 * 2 * sqrt(2) / PI, 0.01) && near(shape.peak_n, 800, 0.01));
    assert(near(shape.hump, 1 / sin(PI / 5), 0.03));
    assert(near(shape.other_load, 0.25, 1e-9) && near(shape.lasting_other_load, 0.25, 1e-9));
    assert(near(shape.centre_x_m, 0, 1e-9) && near(shape.centre_edge_m, 0.25, 1e-9));
    assert(near(shape.room_behind_m, 0.375, 0.002) && near(shape.room_ahead_m, 0.385, 0.002));
    assert(!shape.clipped && !shape.has_dropout && shape.second_braking == 0);

    tid_turn(*loads, SAMPLES, shape.forward_x, shape.forward_y, *turned);
    assert(near(turned[1500][TID_FY], loads[1500][TID_FX], 1e-6));
    assert(near(turned[1500][TID_MX], -loads[1500][TID_MY], 1e-6));
}

/* Exact allocations let the sanitizer see any read past either end. */
static void wild_contacts_of_any_length_give_a_heading(double rate_hz) {
    for (size_t samples = 1; samples < 400; samples++) {
        double *loads = malloc(samples * TID_LOADS * sizeof(double));
        double *nearby_fz_n = calloc(samples, sizeof(double));
        for (size_t i = 0; i < samples * TID_LOADS; i++) {
            bool held = i >= TID_LOADS && rand() % 8;
            loads[i] = held ? loads[i - TID_LOADS] : (rand() % 3 - 1) * (samples % 2 ? 1e8 : 500);
        }
        tid_shape shape;
        tid_measure(loads, nearby_fz_n, samples, rate_hz, &FLOOR, &shape);
        assert(near(hypot(shape.forward_x, shape.forward_y), 1, 1e-9) && shape.support_n > 0);
        assert(fabs(tid_share_seen(loads, (samples + 1) / 2, loads, samples, &FLOOR,
                                   (tid_vector){1, 0})) < 1);
        free(loads);
        free(nearby_fz_n);
    }
}

int main(void) {
    a_known_step_gives_its_closed_forms();
    wild_contacts_of_any_length_give_a_heading(100);
    wild_contacts_of_any_length_give_a_heading(2000);
    puts("ok");
}
