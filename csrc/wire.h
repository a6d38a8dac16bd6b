/* From bytes on a line to calibrated loads. Part of treadid.h. */
#ifndef TREADID_WIRE_H
#define TREADID_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- frame.c: docs/reference/protocol.md; freestanding, shared with the firmware */

enum {
    TID_WIRE_VERSION = 2, /* sent in every frame; earlier versions are still read */
    TID_WIRE_PLATES = 16,
    TID_WIRE_CHANNELS = 96,
    TID_FRAME_OVERHEAD = 20, /* header and CRC */
    TID_MAX_PAYLOAD = 2048,
    TID_MAX_FRAME = 2068
};

typedef enum { TID_NOTHING, TID_DESCRIPTION, TID_SAMPLES, TID_STATUS } tid_kind;

/* Tables that take CRC-32 eight bytes a step. Fill them once with tid_crc_init. */
typedef struct {
    uint32_t table[8][256];
} tid_crc;

typedef struct {
    float centre_m[2]; /* NaN when unknown */
    float size_m[2];   /* NaN when unknown */
    float yaw_rad;
    bool has_cop, has_shear;
} tid_wire_plate;

typedef struct {
    float rate_hz;
    uint8_t channels;
    uint8_t plates; /* 0: the channels are voltages. Otherwise they are six loads a plate. */
    bool simulated;
    bool load_cells;                 /* the voltages are those of bare cells, not of amplifiers */
    float scales[TID_WIRE_CHANNELS]; /* V, N or N*m a count */
    tid_wire_plate plate[TID_WIRE_PLATES];
} tid_description;

typedef struct {
    uint16_t dead_adcs; /* one bit a converter */
    uint32_t overruns;  /* scans that the bridge dropped since it booted */
} tid_status;

typedef struct {
    tid_crc crc;
    uint64_t frames;
    uint64_t bad_frames;     /* a sound header, then a wrong CRC or payload */
    uint64_t skipped_bytes;  /* not part of any sound frame */
    uint64_t foreign_frames; /* sound, but of another protocol version */
    uint8_t foreign_version;
} tid_decoder;

typedef struct {
    tid_kind kind;
    uint32_t boot_id;
    uint32_t sample;
    size_t scans, channels;      /* TID_SAMPLES */
    tid_description description; /* TID_DESCRIPTION */
    tid_status status;           /* TID_STATUS */
} tid_message;

void tid_crc_init(tid_crc *crc);

/* Each writes one frame and returns its size, or 0 if the protocol cannot carry the content.
 * `frame` needs TID_FRAME_OVERHEAD bytes more than the payload; TID_MAX_FRAME always does. */
size_t tid_encode_description(const tid_crc *crc, uint32_t boot_id,
                              const tid_description *description, uint8_t *frame);
size_t tid_encode_samples(const tid_crc *crc, uint32_t boot_id, uint32_t first_sample,
                          const int16_t *counts, size_t scans, size_t channels, uint8_t *frame);
size_t tid_encode_status(const tid_crc *crc, uint32_t boot_id, uint32_t sample,
                         const tid_status *status, uint8_t *frame);

void tid_decoder_init(tid_decoder *decoder);

/* Decodes one message and returns the bytes used. Consecutive sample frames make one message,
 * written to `counts`, which holds size / 2 values. After TID_NOTHING the unused bytes are the
 * start of a frame: offer them again with what follows. */
size_t tid_decode(tid_decoder *decoder, const uint8_t *bytes, size_t size, int16_t *counts,
                  tid_message *message);

/* ---- calibrate.c */

/* loads (scans, plates, 6) = matrix (plates * 6, channels) applied to counts (scans, channels).
 * A plate is saturated in a scan where a channel that it uses reaches `rail` in magnitude.
 * Returns whether any was. `channels` is at most TID_WIRE_CHANNELS. */
bool tid_calibrate(const double *counts, size_t scans, size_t channels, const double *matrix,
                   size_t plates, double rail, double *loads, bool *saturated);

#endif
