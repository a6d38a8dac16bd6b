/* Drives the detector with buffers of exactly the promised size, for the sanitizers to watch. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "floor_limits.h"
#include "treadid.h"

enum { PLATES = 4 };

static const tid_outline OUTLINES[PLATES] = {
    {true, {0, 0}, {1, 0}, {0.3, 0.3}},
    {true, {0.6, 0}, {0, 1}, {0.3, 0.3}},
    {true, {1.8, 0}, {1, 0}, {0.9, 0.3}},
    {false, {0, 0}, {1, 0}, {INFINITY, INFINITY}},
};

static bool one_in(double count) { return rand() % (int)count == 0; }
static double between(double low, double high) { return low + (high - low) * rand() / RAND_MAX; }

static void check_contact(const tid_detector *detector, const tid_contact *contact) {
    assert(contact->first <= contact->start && contact->start < contact->end);
    assert(contact->end <= contact->last && contact->last <= detector->next);
    assert(detector->next - contact->first <= (int64_t)detector->capacity);
    size_t samples = (size_t)(contact->last - contact->first);
    double *loads = malloc(samples * TID_LOADS * sizeof(double));
    double *nearby_fz_n = malloc(samples * sizeof(double));
    tid_detector_copy(detector, contact, loads, nearby_fz_n);
    for (size_t i = 0; i < samples * TID_LOADS; i++) assert(isfinite(loads[i]));
    free(loads);
    free(nearby_fz_n);
}

/* The history starts as NaN, so a contact that includes a row which was never written shows it. */
static void wild_loads_give_finite_contacts(double rate_hz, double duration_s) {
    tid_detector detector;
    tid_contact contact;
    tid_plate *plate = malloc(PLATES * sizeof *plate);
    tid_foot *foot = malloc(tid_detector_feet(PLATES) * sizeof *foot);
    size_t doubles = tid_detector_history(rate_hz, PLATES);
    double *history = malloc(doubles * sizeof *history);
    for (size_t i = 0; i < doubles; i++) history[i] = NAN;
    tid_detector_init(&detector, rate_hz, THRESHOLD_N, PLATES, OUTLINES, NULL, plate, foot,
                      history);

    double fz_n[PLATES] = {0}, x_m[PLATES] = {0}, loads[PLATES][TID_LOADS];
    int contacts = 0, separated = 0;
    for (int sample = 0; sample < duration_s * rate_hz; sample++) {
        for (size_t i = 0; i < PLATES; i++) {
            /* Plate 0 changes every few samples, and the others every few seconds. */
            if (one_in(3 + (double)(i * i) * rate_hz)) fz_n[i] = one_in(2) ? 0 : between(0, 1000);
            if (one_in(rate_hz / 2)) x_m[i] = between(-0.4, 0.4);
            for (size_t load = 0; load < TID_LOADS; load++) loads[i][load] = between(0, 4);
            loads[i][TID_FZ] += fz_n[i];
            loads[i][TID_MY] -= fz_n[i] * x_m[i];
        }
        if (one_in(500)) loads[rand() % PLATES][rand() % TID_LOADS] = one_in(2) ? NAN : 1e300;
        bool cut = one_in(20 * rate_hz), saturated[PLATES] = {one_in(1000)};
        if (cut) tid_detector_flush(&detector);
        else assert(tid_detector_feed(&detector, *loads, saturated, 1) == 1);
        for (; tid_detector_take(&detector, &contact); contacts++) {
            check_contact(&detector, &contact);
            separated += !!(contact.flags & TID_SEPARATED);
        }
        if (cut) tid_detector_seek(&detector, sample + 1000, true);
    }
    assert(contacts > 50 && separated > 10);
    free(plate);
    free(foot);
    free(history);
}

int main(void) {
    wild_loads_give_finite_contacts(50, 3000);
    wild_loads_give_finite_contacts(320, 500);
    wild_loads_give_finite_contacts(2000, 100);
    puts("ok");
}
