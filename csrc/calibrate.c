/* From a converter's counts to each plate's six loads. */
#include <math.h>

#include "simd.h"
#include "treadid.h"

/* The columns of the matrix that reach one plate: usually six or eight of them. */
typedef struct {
    size_t used;
    size_t channel[TID_WIRE_CHANNELS];
    double gain[TID_WIRE_CHANNELS][TID_LOADS];
} plate_gains;

static void gather(const double *rows, size_t channels, plate_gains *gains) {
    gains->used = 0;
    for (size_t channel = 0; channel < channels; channel++) {
        bool reaches = false;
        for (size_t load = 0; load < TID_LOADS; load++) {
            gains->gain[gains->used][load] = rows[load * channels + channel];
            reaches |= rows[load * channels + channel] != 0;
        }
        if (reaches) gains->channel[gains->used++] = channel;
    }
}

TID_VECTORISED
bool tid_calibrate(const double *counts, size_t scans, size_t channels, const double *matrix,
                   size_t plates, double rail, double *loads, bool *saturated) {
    bool any_saturated = false;
    plate_gains gains;
    for (size_t plate = 0; plate < plates; plate++) {
        gather(matrix + plate * TID_LOADS * channels, channels, &gains);
        for (size_t scan = 0; scan < scans; scan++) {
            double sum[TID_LOADS] = {0};
            bool railed = false;
            for (size_t i = 0; i < gains.used; i++) {
                double count = counts[scan * channels + gains.channel[i]];
                railed |= fabs(count) >= rail;
                for (size_t load = 0; load < TID_LOADS; load++)
                    sum[load] += gains.gain[i][load] * count;
            }
            size_t row = scan * plates + plate;
            for (size_t load = 0; load < TID_LOADS; load++)
                loads[row * TID_LOADS + load] = sum[load];
            saturated[row] = railed;
            any_saturated |= railed;
        }
    }
    return any_saturated;
}
