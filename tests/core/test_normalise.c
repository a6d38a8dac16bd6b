/* Normalises stances of every length, with buffers of exactly the promised size. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "treadid.h"

static void a_stance_fills_its_curves(size_t samples, double rate_hz) {
    enum { FRAMES = 7 };
    double *loads = malloc(samples * TID_LOADS * sizeof *loads);
    double *scratch = malloc(samples * TID_SCRATCH_A_SAMPLE * sizeof *scratch);
    for (size_t i = 0; i < samples * TID_LOADS; i++) loads[i] = 600 + (double)(i % 11);
    double curves[TID_CHANNELS][FRAMES];
    tid_method method = {50, 30, FRAMES};
    tid_normalise_stance(loads, samples, rate_hz, false, &method, scratch, (double *)curves);
    assert(curves[TID_FZ][FRAMES - 1] > 590 && isfinite(curves[TID_CY][1]));
    free(loads);
    free(scratch);
}

int main(void) {
    for (size_t samples = 2; samples < 700; samples += 1 + samples / 8) {
        a_stance_fills_its_curves(samples, 50);
        a_stance_fills_its_curves(samples, 4000);
    }
    puts("ok");
}
