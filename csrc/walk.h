/* From loads to measured steps. Part of treadid.h. */
#ifndef TREADID_WALK_H
#define TREADID_WALK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A plate's loads, in N and N*m, then its centre of pressure, in m. */
enum { TID_FX, TID_FY, TID_FZ, TID_MX, TID_MY, TID_MZ, TID_CX, TID_CY };
enum { TID_LOADS = 6, TID_CHANNELS = 8, TID_THRESHOLD_N = 50, TID_MARGIN_MS = 10 };

/* ---- tare.c: the reading of one empty plate, followed as it drifts */

typedef struct {
    double zero[TID_LOADS];
    uint32_t learnt_windows;
    /* The window being filled. */
    uint32_t window_samples, filled;
    double sum[TID_LOADS], sum_fz_squared;
    bool touched;
    /* The last window waits here until the next shows that no foot was about to land. */
    double held[TID_LOADS];
    uint32_t empty_windows;
    /* A run of windows that all read the same Fz, and the first of them. */
    double steady[TID_LOADS];
    bool swayed; /* the moments changed meanwhile */
    uint32_t steady_windows;
} tid_tare;

/* `zero` is a known tare, or NULL to learn it from the first samples. */
void tid_tare_init(tid_tare *tare, double rate_hz, const double *zero);

/* Takes one untared sample. Returns true if the zero jumped, which voids an open contact. */
bool tid_tare_update(tid_tare *tare, const double *loads, bool in_contact);

/* ---- outline.c: where the floor ends */

typedef struct {
    double x, y;
} tid_vector;

/* A plate. Those that are `placed` form one floor; any other is a floor by itself. */
typedef struct {
    bool placed;
    tid_vector centre_m;
    tid_vector x_axis; /* a unit vector on the floor */
    tid_vector half_m; /* along its own axes; infinite where no edge can be known */
} tid_outline;

/* The floor as seen from one plate: points are measured from that plate's centre. */
typedef struct {
    const tid_outline *outlines;
    size_t plates, plate;
} tid_floor;

/* How far one can go from `point` along the unit vector `way` and stay on the floor. */
double tid_room(const tid_floor *floor, tid_vector point, tid_vector way);

/* The distance from `point` to the floor's edge: negative beside the floor. */
double tid_clearance(const tid_floor *floor, tid_vector point);

/* A plate's centre of pressure as a point of the floor. A jolt can throw it far beside the plate,
 * where no foot can press, so it is held at the edge. */
tid_vector tid_pressed_at(const tid_outline *outline, tid_vector cop_m);

/* The plate under `point`, or else the nearest. */
size_t tid_plate_at(const tid_floor *floor, tid_vector point);

/* ---- stance.c, feet.c and parting.c: from the plates' loads to each foot's, as they stream in */

enum {
    TID_CUT_START = 1,
    TID_CUT_END = 2,
    TID_LOST = 4,
    TID_SATURATED = 8,
    TID_TOO_LONG = 16,
    TID_PARTED = 32,
    TID_MAX_STANCE_S = 5,
    TID_TRAIL_POINTS = 512
};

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

typedef struct {
    int64_t last_lost, last_saturated;
} tid_damage;

typedef struct {
    bool down;         /* since `start` */
    bool overlong;     /* and has been reported as TID_TOO_LONG */
    bool finished;     /* `contact` waits for tid_detector_take */
    bool joined;       /* it has been on more than one plate */
    bool parted;       /* it has shared one with another foot */
    size_t home;       /* its first plate, about whose centre the moments are */
    tid_vector heel_m; /* where it landed, on the floor */
    int64_t first;     /* `ring` holds its loads from here on */
    int64_t start, last_loaded;
    tid_damage damage;
    tid_contact contact;
    double *ring;
} tid_foot;

/* The path of a plate's centre of pressure under one foot, a point to a tick. */
typedef struct {
    int64_t first, end; /* the points that may still hold a hand-over, counted for ever */
    tid_vector heel_m, furthest_m; /* where the foot landed, and the point furthest from there */
    double walked_m;               /* out to that point and back from it */
    tid_vector point_m[TID_TRAIL_POINTS];
    double point_walked_m[TID_TRAIL_POINTS];
} tid_trail;

typedef struct {
    tid_tare tare;
    tid_foot *foot; /* that has had all its load since `since`, or NULL */
    int64_t since, last_empty, last_borne, last_loaded, next_tick;
    tid_damage damage;
    double *ring; /* of tared loads */
    tid_trail trail;
} tid_plate;

/* Every ring is (capacity, 6), and `head` is the row that comes next in each. */
typedef struct {
    double rate_hz, threshold_n;
    size_t plates, feet, capacity, head;
    int64_t margin, tick, max_stance; /* in samples */
    int64_t origin, next;             /* the first sample since a seek, and the one expected */
    const tid_outline *outlines;
    tid_plate *plate;
    tid_foot *foot;
    bool changed;  /* the last scan changed the landings, or finished a contact */
    bool rezeroed; /* and what had been taken for a foot proved to be a jump of the zero */
} tid_detector;

/* The feet, and the doubles of history, that a detector needs. */
size_t tid_detector_feet(size_t plates);
size_t tid_detector_history(double rate_hz, size_t plates);

/* `zero` is (plates, 6) or NULL. The other arrays must outlive the detector. */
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

bool tid_detector_take(tid_detector *detector, tid_contact *contact);

/* Copies a contact just taken: its loads (last - first, 6), with moments about the centre of its
 * plate, and what the floor bore near it meanwhile. An unplaced plate is near every foot. */
void tid_detector_copy(const tid_detector *detector, const tid_contact *contact, double *loads,
                       double *nearby_fz_n);

/* ---- shape.c: what the quality gate needs to know of one contact */

/* "Forward" and "right" are the walker's. A ratio is to the vertical force. Lengths marked
 * "adult" are scaled to the foot of a walker whose force peaks at 800 N. */
typedef struct {
    double forward_x, forward_y; /* a unit vector in the floor's frame */
    double advance_m;            /* how far the body moved over the foot */
    double rightward;            /* ratio in mid-stance: positive under a left foot */
    double thrust;               /* ratio of the net forward impulse */
    double second_braking;       /* ratio of braking that follows a push-off */

    double peak_n;     /* the largest sample */
    double peak_at;    /* the share of the stance that comes before the crest */
    double crest_n;    /* the largest mean over a twentieth of the stance */
    double mean_n;     /* over the whole stance: about four fifths of the weight at any pace */
    double support_n;  /* the mean over the middle half */
    double early_late; /* the impulse from 10 to 40% of the stance over that from 60 to 90% */
    double push_off;   /* the force from 70 to 85% of the stance over the mean */
    double hump;       /* the force in mid-stance over that at 20% and 80% */

    /* The force at each end, on a scale from the threshold (0) to the crest (1). */
    double onset, release;    /* over a twentieth of the stance */
    double jump_in, jump_out; /* in one sample, less what a foot can do in that time */

    double company;         /* ratio of other load nearby in mid-stance */
    double lasting_company; /* the lesser such ratio in the fifths before and after */
    double throng_n;        /* the most that the floor bore nearby over two fifths on end */
    bool holed;             /* the force vanished for a moment under a loaded foot */
    bool clipped;           /* a load has a flat top with sharp corners */

    double centre_x_m, centre_y_m; /* the mean centre of pressure, from the plate's centre */
    double roll_m;                 /* adult: its forward travel from first contact to push-off */
    double length_m, width_m;      /* the extent of its path under load */
    double wheeled_m; /* how far it would go at the pace that it mostly kept under a steady load */
    double edge_m;    /* its least distance from the floor's edge */
    double centre_edge_m; /* that of its mean: negative beside the floor */
    double edge_share;    /* the impulse's share that was borne close to an edge */
    double room_behind_m; /* adult: from the push-off back to the edge */
    double room_ahead_m;  /* adult: from the heel strike on to the edge */
    double toe_gap_m;     /* adult: from the end of the path on to the edge */
} tid_shape;

/* Measures a stance of one sample or more: loads (samples, 6) and, over the same time, what the
 * floor bore nearby. Without moments every centre of pressure is (0, 0). */
void tid_measure(const double *loads, const double *nearby_fz_n, size_t samples, double rate_hz,
                 const tid_floor *floor, tid_shape *shape);

/* A shape's `wheeled_m` alone. */
double tid_wheeled_m(const double *loads, size_t samples);

/* Writes loads (samples, 6) to another array, in the frame whose y axis is the unit `forward`. */
void tid_turn(const double *loads, size_t samples, double forward_x, double forward_y,
              double *turned);

/* ---- overhang.c */

/* The share of its stance in which the floor bore all of a foot that hangs over an edge: positive
 * from the start, negative back from the end, or 0. `whole` is the stance of the walker's other
 * foot, which points `forward`. Both are (samples >= 1, 6). */
double tid_share_seen(const double *part, size_t part_samples, const double *whole,
                      size_t whole_samples, const tid_floor *floor, tid_vector forward);

#endif
