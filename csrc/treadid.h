/* The treadid core: from bytes on a line to each foot's loads, measurements and curves.
 *
 * It owns no memory and does no I/O: the caller supplies state and buffers. cffi reads this header
 * too, so declarations stay plain C and constants are enums. floor_limits.h holds the limits.
 * A "scan" is one sample of every channel, or of every plate.
 *
 *   frame.c       bytes into counts, and back    shared with the firmware
 *   calibrate.c   counts into loads
 *   detector.c    loads into contacts            uses tare.c, feet.c and separation.c
 *   shape.c       measures a contact             uses outline.c
 *   overhang.c    the seen part of a contact     uses outline.c
 *   normalise.c   a stance into curves
 */
#ifndef TREADID_H
#define TREADID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A plate's loads, in N and N*m, then its centre of pressure, in m. */
enum { TID_FX, TID_FY, TID_FZ, TID_MX, TID_MY, TID_MZ, TID_CX, TID_CY };
enum { TID_LOADS = 6, TID_CHANNELS = 8 };

/* ---- frame.c: the wire protocol of docs/reference/protocol.md */

enum {
    TID_WIRE_VERSION = 2, /* sent in every frame; earlier versions are still read */
    TID_WIRE_PLATES = 16,
    TID_WIRE_CHANNELS = 96,
    TID_FRAME_OVERHEAD = 20, /* header and CRC */
    TID_MAX_PAYLOAD = 2048,
    TID_MAX_FRAME = 2068
};

typedef enum { TID_NOTHING, TID_DESCRIPTION, TID_SAMPLES, TID_STATUS } tid_kind;

/* Tables that take CRC-32 eight bytes at a time. Fill them once with tid_crc_init. */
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
    float scales[TID_WIRE_CHANNELS]; /* the V, N or N*m of one count */
    tid_wire_plate plate[TID_WIRE_PLATES];
} tid_description;

typedef struct {
    uint16_t dead_adcs; /* one bit for each converter */
    uint32_t overruns;  /* scans that the bridge dropped since it booted */
} tid_status;

typedef struct {
    tid_crc crc;
    uint64_t frames;
    uint64_t bad_frames;     /* a valid header, then a wrong CRC or payload */
    uint64_t skipped_bytes;  /* not part of any valid frame */
    uint64_t foreign_frames; /* valid, but of another protocol version */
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

/* ---- calibrate.c: from a converter's counts to each plate's loads */

/* loads (scans, plates, 6) = matrix (plates * 6, channels) applied to counts (scans, channels).
 * A plate is saturated in a scan where a channel that it uses reaches `rail` in magnitude.
 * Returns whether any was. `channels` is at most TID_WIRE_CHANNELS. */
bool tid_calibrate(const double *counts, size_t scans, size_t channels, const double *matrix,
                   size_t plates, double rail, double *loads, bool *saturated);

/* ---- The floor's geometry */

typedef struct {
    double x, y;
} tid_vector;

/* Where a plate lies. It is `placed` if its position and size are known and it measures the centre
 * of pressure. The placed plates form one floor, and any other is a floor by itself. */
typedef struct {
    bool placed;
    tid_vector centre_m;
    tid_vector x_axis; /* a unit vector on the floor */
    tid_vector half_m; /* half its size along its own axes; infinite where no edge can be known */
} tid_outline;

/* The floor as seen from one plate: points are measured from that plate's centre. */
typedef struct {
    const tid_outline *outlines;
    size_t plates, plate;
} tid_floor;

/* ---- detector.c: from the plates' loads to each foot's, as they stream in */

/* The flags of a contact. */
enum {
    TID_CUT_START = 1, /* the stream began during it */
    TID_CUT_END = 2,   /* the stream ended during it */
    TID_LOST = 4,      /* it includes a lost sample */
    TID_SATURATED = 8, /* a channel was at the end of its range */
    TID_TOO_LONG = 16, /* the foot is still down after MAX_STANCE_S */
    TID_SEPARATED = 32 /* it shared a plate with another foot, so some of its load is an estimate */
};

/* A time for which the floor bore one foot. */
typedef struct {
    size_t foot, plate;
    int64_t first, start, end, last; /* the stance is [start, end); with margins, [first, last) */
    uint32_t flags;
} tid_contact;

/* A foot that is down, and whose contact is still to be reported. */
typedef struct {
    int64_t start;
    size_t plate;
    tid_vector heel_m; /* on the floor, if the plate is placed */
} tid_landing;

/* The detector's state follows. It is declared here only so that the caller can allocate it. */

/* What one plate reads when empty: its "zero". It is learnt from means over TARE_WINDOW_S. */
typedef struct {
    double zero[TID_LOADS];
    uint32_t learnt_windows; /* how many windows the zero is a mean of */
    /* The window being filled. */
    uint32_t window_samples, filled;
    double sum[TID_LOADS], sum_fz_squared;
    bool touched; /* a foot was on the plate during it */
    /* The last window waits here until the next shows that no foot was about to land. */
    double held[TID_LOADS];
    uint32_t empty_windows;
    /* A run of windows that all read the same Fz, and the first of them. */
    double steady[TID_LOADS];
    bool swayed; /* the moments changed during the run */
    uint32_t steady_windows;
} tid_tare;

/* The number of the latest lost sample, and of the latest saturated one. */
typedef struct {
    int64_t last_lost, last_saturated;
} tid_damage;

typedef struct {
    bool down;         /* it has been on the floor since `start` */
    bool overlong;     /* it has already been reported, as TID_TOO_LONG */
    bool finished;     /* `contact` waits for tid_detector_take */
    bool joined;       /* it has been on more than one plate */
    bool separated;    /* it has shared a plate with another foot */
    size_t home;       /* its first plate, about whose centre the moments are */
    tid_vector heel_m; /* where it landed, on the floor */
    int64_t first;     /* `ring` holds its loads from this sample on */
    int64_t start, last_loaded;
    tid_damage damage;
    tid_contact contact;
    double *ring;
} tid_foot;

enum { TID_TRAIL_POINTS = 512 }; /* enough for TRAIL_S, at a point every TICK_S */

/* The path of a plate's centre of pressure under one foot, with a point for each tick. */
typedef struct {
    /* The points [first, end) may still hold a hand-over to another foot. The numbers only grow,
     * and the arrays are indexed by their remainder. */
    int64_t first, end;
    tid_vector heel_m, furthest_m; /* where the foot landed, and the point furthest from there */
    double travel_m;               /* the way out to that point, plus the way back from it */
    tid_vector point_m[TID_TRAIL_POINTS];
    double point_travel_m[TID_TRAIL_POINTS];
} tid_trail;

typedef struct {
    tid_tare tare;
    tid_foot *foot; /* the foot that has had all its load since `since`, or NULL */
    int64_t since;
    /* The latest samples with Fz under LEAST_TOUCH_N, above that, and above the threshold. */
    int64_t last_empty, last_touched, last_loaded;
    int64_t next_tick;
    tid_damage damage;
    double *ring; /* its tared loads */
    tid_trail trail;
} tid_plate;

typedef struct {
    double rate_hz, threshold_n;
    size_t plates, feet;
    size_t capacity, head;            /* every ring is (capacity, 6), and `head` is its next row */
    int64_t margin, tick, max_stance; /* in samples */
    int64_t origin, next;             /* the first sample since a seek, and the one expected */
    const tid_outline *outlines;
    tid_plate *plate;
    tid_foot *foot;
    bool changed;  /* the last scan changed the landings, or finished a contact */
    bool rezeroed; /* in the last scan, a seeming foot proved to be a jump of the zero */
} tid_detector;

/* Return the number of feet, and of doubles of history, that a detector needs. */
size_t tid_detector_feet(size_t plates);
size_t tid_detector_history(double rate_hz, size_t plates);

/* `zero` is a known tare, (plates, 6), or NULL to learn it from the first samples. The other arrays
 * must outlive the detector. */
void tid_detector_init(tid_detector *detector, double rate_hz, double threshold_n, size_t plates,
                       const tid_outline *outlines, const double *zero, tid_plate *plate,
                       tid_foot *foot, double *history);

/* Reads loads (scans, plates, 6), in which a non-finite value is a lost sample, and returns the
 * scans used. It stops early when a foot lands or lifts: take every contact before feeding more.
 * `saturated` is (scans, plates) or NULL. */
size_t tid_detector_feed(tid_detector *detector, const double *loads, const bool *saturated,
                         size_t scans);

/* Writes the landings, at most `feet` of them, and returns their number. */
size_t tid_detector_landings(const tid_detector *detector, tid_landing *landings);

/* Finishes the open contacts as cut off. Take them, then seek before feeding again. */
void tid_detector_flush(tid_detector *detector);

/* Continues at `sample`, keeping the tare. With `lost`, the samples before it went missing. */
void tid_detector_seek(tid_detector *detector, int64_t sample, bool lost);

/* Writes the next finished contact, or returns false if there is none. */
bool tid_detector_take(tid_detector *detector, tid_contact *contact);

/* Copies a contact just taken: its loads (last - first, 6), with moments about the centre of its
 * plate, and what the floor bore near it meanwhile. An unplaced plate is near every foot. */
void tid_detector_copy(const tid_detector *detector, const tid_contact *contact, double *loads,
                       double *nearby_fz_n);

/* ---- shape.c: what the quality gate needs to know of one contact */

/* "Forward" and "right" are the walker's. A "ratio" is to the foot's vertical force. Lengths marked
 * "adult" are scaled to the foot of a walker whose crest is ADULT_CREST_N. */
typedef struct {
    double forward_x, forward_y; /* a unit vector in the floor's frame */
    double advance_m;            /* how far the body moved over the foot */
    double rightward;      /* ratio of the sideways force in mid-stance: positive for a left foot */
    double thrust;         /* ratio of the net forward impulse */
    double second_braking; /* the most braking that follows a push-off, over the crest */

    double peak_n;    /* the largest sample of Fz */
    double crest_at;  /* the share of the stance that comes before the crest */
    double crest_n;   /* the largest mean of Fz over a twentieth of the stance */
    double mean_n;    /* over the whole stance: about four fifths of the weight at any pace */
    double support_n; /* the mean over the middle half */
    double balance;   /* the impulse from 10 to 40% of the stance over that from 60 to 90% */
    double push_off;  /* the force from 70 to 85% of the stance over the mean */
    double hump;      /* the force in mid-stance over that at 20% and 80% */

    /* The force at each end, on a scale from the threshold (0) to the crest (1). */
    double onset, release;    /* over the first and the last twentieth of the stance */
    double jump_in, jump_out; /* in the first and last sample, less what a foot can do in one */

    double other_load;         /* ratio of what else the floor bore nearby in mid-stance */
    double lasting_other_load; /* the lesser such ratio in the fifths before and after mid-stance */
    double nearby_peak_n;      /* the most that the floor bore nearby, over two fifths in a row */
    bool has_dropout;          /* the force vanished for a moment under a loaded foot */
    bool clipped;              /* a load has a flat top with sharp corners */

    double centre_x_m, centre_y_m; /* the mean centre of pressure, from the plate's centre */
    double roll_m;                 /* adult: its forward travel from first contact to push-off */
    double length_m, width_m;      /* the extent of its path under load */
    double wheeled_m;     /* how far it rolled forward at a steady speed and load, as wheels do */
    double edge_m;        /* its least distance from the floor's edge */
    double centre_edge_m; /* the distance of its mean from the edge: negative beside the floor */
    double edge_share;    /* the share of the impulse that was borne close to an edge */
    double room_behind_m; /* adult: from the push-off back to the edge */
    double room_ahead_m;  /* adult: from the heel strike on to the edge */
    double toe_gap_m;     /* adult: from the end of the path on to the edge */
} tid_shape;

/* Measures a stance of one sample or more: loads (samples, 6) and, over the same time, what the
 * floor bore nearby. Without moments every centre of pressure is (0, 0). */
void tid_measure(const double *loads, const double *nearby_fz_n, size_t samples, double rate_hz,
                 const tid_floor *floor, tid_shape *shape);

/* Returns a shape's `wheeled_m`, without measuring the rest. */
double tid_wheeled_m(const double *loads, size_t samples);

/* Writes loads (samples, 6) to another array, in the frame whose y axis is the unit `forward`. */
void tid_turn(const double *loads, size_t samples, double forward_x, double forward_y,
              double *turned);

/* ---- overhang.c: the part that was seen of a foot over the floor's edge */

/* Returns the share of its stance in which the floor bore all of the foot: positive from the start,
 * negative back from the end, or 0. `part` is the stance that was measured, and `whole` that of the
 * walker's other foot, which points `forward`. Both are (samples >= 1, 6). */
double tid_share_seen(const double *part, size_t part_samples, const double *whole,
                      size_t whole_samples, const tid_floor *floor, tid_vector forward);

/* ---- normalise.c: from a stance's samples to its filtered curves */

typedef struct {
    double threshold_n; /* a stance lasts while Fz is above it; positive */
    double cutoff_hz;   /* of the low-pass filter, held to HIGHEST_CUTOFF_SHARE of the rate */
    size_t frames;      /* 2 or more */
} tid_method;

/* The times at which the filtered Fz crosses the threshold, from the first sample. */
typedef struct {
    double start_s, end_s;
} tid_stance_times;

/* tid_normalise_stance needs this many doubles of scratch space for each sample. */
enum { TID_SCRATCH_A_SAMPLE = 24 };

/* Filters a stance with its margins, loads (samples >= 2, 6), and resamples it to curves
 * (8, frames). `mirror` turns a right foot into a left one. */
tid_stance_times tid_normalise_stance(const double *loads, size_t samples, double rate_hz,
                                      bool mirror, const tid_method *method, double *scratch,
                                      double *curves);

#endif
