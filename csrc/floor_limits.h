/* Every limit that the C core works by, grouped by stage, in the order in which a sample meets
 * them. A name ends in its unit. The limits that judge a finished contact are in
 * edge/treadid/gait/limits.py.
 *
 * cffi reads this file too, so Python takes a value from here and never repeats it. */
#ifndef TREADID_FLOOR_LIMITS_H
#define TREADID_FLOOR_LIMITS_H

/* ---- The method */

enum {
    /* A stance lasts while Fz is at or above this force, as in the paper. */
    THRESHOLD_N = 50,
    /* A stance is reported with this much signal at each end, so that the filtered force still
     * crosses the threshold. A dip shorter than this does not end the stance. */
    MARGIN_MS = 10
};
/* At the lowest rate a stance still has some thirty samples. */
static const double MIN_RATE_HZ = 50;
/* The history is sized by the rate, so a wrongly stated rate must not exhaust the memory. */
static const double MAX_RATE_HZ = 50000;
/* No plate measures this many N or N*m, so a larger number is a lost sample, like NaN. */
static const double LARGEST_LOAD_N = 1e9;
/* No walker weighs less, so a lighter steady load is an offset of the plate's zero. */
static const double LIGHTEST_WALKER_N = 150;

/* ---- The tare (tare.c) */

/* The empty reading is taken from means over this time, which averages noise and hum away. */
static const double TARE_WINDOW_S = 0.1;
/* A window is quiet if the standard deviation of its Fz is lower. The noisiest plates reach 9 N. */
static const double QUIET_SD_N = 15;
/* A reading is steady while each window's mean Fz stays within this of the first window's. */
static const double STEADY_WINDOWS_N = 5;
/* A smaller change of the empty reading is drift, which is followed gradually. */
static const double LEAST_ZERO_JUMP_N = 20;
/* Everyone sways while standing. So a load whose moments change by less than LEAST_SWAY_NM is an
 * offset too, unless it is as heavy as an adult. */
static const double LEAST_SWAY_NM = 0.5;
static const double ADULT_WEIGHT_N = 550;
enum {
    /* The time constant with which the zero follows drift. */
    DRIFT_WINDOWS = 20,
    /* A plate cannot pull, so a steady reading below the zero becomes the zero this soon. */
    NEGATIVE_JUMP_WINDOWS = 3,
    /* A steady load that cannot be a walker becomes the zero after longer than a step lasts. */
    LIGHT_JUMP_WINDOWS = 10,
    /* Any other steady load is a person for this long, and then something left on the plate. */
    HEAVY_JUMP_WINDOWS = 300
};

/* ---- The floor's outline (outline.c) */

/* A sole bridges a gap this wide between two plates, so such a gap is a seam and not an edge. */
static const double WIDEST_SEAM_M = 0.02;

/* ---- Contacts (detector.c) */

/* A longer contact is no step. It is reported as too long, which bounds the history. */
static const double MAX_STANCE_S = 5;
/* The history is this much longer than the longest stance, to hold its margins. */
static const double SPARE_HISTORY_S = 0.1;
/* A gap in the stream up to this long is fed in as lost samples, so that a stance with a gap stays
 * one contact. After a longer gap the detector starts afresh. core/detector.py applies it. */
static const double LONGEST_FED_GAP_S = 0.25;
/* One sample's centre of pressure is noisy, so it is taken as a mean over this time: a "tick". */
static const double TICK_S = 0.004;
/* A plate that bears more is being touched. Less may be an empty plate's noise. */
static const double LEAST_TOUCH_N = 15;
/* A plate counts towards the load near a foot only if it bears this much. Otherwise small offsets
 * on many empty plates would add up to another foot. */
static const double LEAST_NEARBY_LOAD_N = THRESHOLD_N / 2.0;
/* A load further than this from a foot is another walker's, and does not count against it. This is
 * a step's length, so both feet of someone who stands or changes feet lie within it. */
static const double NEARBY_M = 0.75;

/* ---- Giving plates to feet (feet.c) */

/* Under one foot the centre of pressure travels no further than this, out and back together. */
static const double FOOT_REACH_M = 0.3;
/* A foot is landing for this long, and then lies flat. */
static const double LANDING_S = 0.3;
/* A landing foot can begin to load another plate this far from its centre of pressure. That is the
 * distance from the heel to the ball. */
static const double LANDING_REACH_M = 0.22;
/* A flat foot reaches less far, as only its toes are still to come down. */
static const double FLAT_REACH_M = 0.16;
/* A plate bears a little of a foot before that can be told from noise, so its load is given to the
 * foot from this much earlier. */
static const double LEAD_IN_S = 0.02;
/* When a plate joins a foot, the light load that it already bore goes to that foot too, but only
 * this far back in time. Any older load is an offset. */
static const double LONGEST_TOUCH_S = 0.5;

/* ---- Finding darts (trail.c). A "trail" is the path of a plate's centre of pressure, and a "dart"
 * is a quick movement along it, as from one foot to the next. */

/* A trail keeps this much of its past, which covers the slowest double support. */
static const double TRAIL_S = 2;
/* The search for a dart starts from the quickest stretch that lasts this long. */
static const double DART_SEED_S = 0.04;
/* A dart ends where the speed falls to this share of the dart's own. */
static const double RESTING_SPEED_SHARE = 0.3;
/* A dart's speed is reckoned over this time at least, as no double support is much shorter. */
static const double SHORTEST_DOUBLE_SUPPORT_S = 0.08;
/* A hard heel strike interrupts a dart with a pause. The first part is mostly briefer than this. */
static const double HEEL_STRIKE_S = 0.05;
/* So a dart as brief as that has ended only once the trail has rested for this long. */
static const double STRIKE_PAUSE_S = 0.08;
/* After a longer first part, the dart has resumed by this time from its start. So no dart is taken
 * to have ended sooner. */
static const double STRIKE_RESUMED_S = 0.09;
/* Any other dart has ended once the trail has rested for this long, */
static const double LEAST_REST_S = 0.01;
/* and for this share of the time that the dart took. */
static const double LEAST_REST_SHARE = 0.12;

/* ---- Separating two feet on one plate (separation.c) */

/* A dart this long is more than one foot can make, so a second foot has taken over. */
static const double LONG_DART_M = 0.24;
/* A dart this long is enough if, by its end, the trail has travelled further than FOOT_REACH_M. */
static const double SHORT_DART_M = 0.12;
/* Such a short dart must also be quicker than this, or it may be a slow walker's foot rolling. */
static const double FASTEST_SLOW_ROLL_M_S = 0.5;
/* A dart that is cut off by the plate's emptying is a grazing heel if it took no longer than this.
 * A longer one is a single foot's roll, with noise at its end. */
static const double LONGEST_GRAZE_S = 0.2;
/* A plate this long may be a treadmill, whose belt moves the centre of pressure too. */
static const double SHORTEST_BELT_M = 1;
/* A dart quicker than this is no belt, as nobody walks so fast on one. */
static const double FASTEST_BELT_M_S = 2.2;
/* A belt's motion begins as the foot lands, but a hand-over comes late in its stance. So a slower
 * dart counts if its speed, times the time for which the foot had been down, exceeds this. */
static const double LEAST_STRIDE_M = 0.6;
/* A belt's speed is measured over this time before the dart, while only one foot is down. */
static const double BELT_SPEED_S = 0.06;
/* During a double support, the heel's own pressure rolls forward by this share of the dart. The
 * value is fitted to real pairs of feet on separate plates. */
static const double HEEL_ROLL_SHARE = 0.085;
/* Meanwhile the trailing foot's "lean", its horizontal force over its vertical, grows by this share
 * of the difference between the two feet's leans. It is fitted to the same pairs. */
static const double LEAN_GROWTH_SHARE = 0.63;
/* A foot that bears less than this share of the load is too light to push sideways. */
static const double FADING_LOAD_SHARE = 0.1;

/* ---- Measuring a contact (shape.c). The "crest" is its largest Fz, as a mean over a slice. */

/* A stance is averaged over this many equal slices, which removes the noise and the rate. */
enum { STANCE_SLICES = 20 };
/* The ground's force on a walker aims at a point about this high. */
static const double BODY_HEIGHT_M = 1;
/* If the force's lean changes by this much over a stance, it alone shows the way forward, even
 * where a treadmill draws the centre of pressure backwards. */
static const double CLEAR_SWEEP_RATIO = 0.08;
/* Lengths under the foot are scaled to a walker with this crest, so that limits suit children. */
static const double ADULT_CREST_N = 800;
/* Heavier adults do not have longer feet, so the scale ends here. */
static const double LARGEST_FOOT_RATIO = 1.05;
/* The quickest that a whole foot loads. At a low rate, even its first sample can thus be heavy. */
static const double FASTEST_STRIKE_CRESTS_PER_S = 60;
/* The quickest that it unloads, which says the same of its last sample. */
static const double FASTEST_LIFT_CRESTS_PER_S = 20;
/* Pressure reaches about this far around its centre, so a centre so near an edge loses load. */
static const double PRESSURE_RADIUS_M = 0.02;
/* Below this share of the crest the centre of pressure is noisy, and the foot may be lifting. */
static const double LOADED_CREST_SHARE = 0.3;
/* Under a loaded foot, a sample below this force is a dropout that was written as zero. */
static const double DROPOUT_N = THRESHOLD_N / 2.0;
/* A clipped load holds one value for at least this long, which a real peak does not. */
static const double CLIPPED_S = 0.025;
/* Beside its flat top, a clipped load falls by at least this share of the peak. */
static const double CLIPPED_DROP_SHARE = 0.04;
/* It also falls by more steps of the converter than this, as rounding flattens a peak too. */
static const double CLIPPED_DROP_COUNTS = 8;
/* To judge a moment's fall, it is compared with a force on a lever this long. */
static const double MOMENT_LEVER_M = 0.1;
/* A wheel's load changes by less than this share from one slice to the next. A foot's does not. */
static const double STEADY_LOAD_SHARE = 0.12;
/* Wheels roll steadily in this many slices. In the others they may come onto a plate or leave. */
enum { ROLLING_SLICES = 12 };
/* A contact whose `wheeled_m` is longer than this is wheels. A foot's reaches 0.2 m at most, unless
 * a treadmill carries it. */
static const double LEAST_WHEELED_M = 0.3;

/* ---- A foot over the floor's edge (overhang.c) */

/* The sole reaches this far beyond each end of its centre of pressure's path. */
static const double SOLE_RIM_M = 0.025;
/* The loaded sole reaches this far to each side of that path. */
static const double SOLE_HALF_WIDTH_M = 0.03;
/* No sole is longer. A foot that had this much room did not hang over the edge ahead of it. */
static const double LONGEST_SOLE_M = 0.32;
/* A foot's tip is where it first bears this much. Under less, the centre of pressure is noisy. */
static const double FIRM_LOAD_N = 2 * THRESHOLD_N;
/* A foot is still wholly on the floor while it bears this share of what the other foot bore at the
 * same moment of its stance. */
static const double LEAST_SEEN_LOAD_SHARE = 0.88;
/* It may bear this much less again, which allows for the steep ends of a stance. */
static const double SEEN_LOAD_SLACK_N = 30;

/* ---- Filtering a stance (normalise.c) */

/* The cut-off is held to this share of the rate, to stay clear of Nyquist's limit. */
static const double HIGHEST_CUTOFF_SHARE = 0.4;
/* Each end is padded for this long, so that the filter has settled when it reaches the stance. */
static const double FILTER_PADDING_S = 0.15;
/* The centre of pressure leaves out this share of the stance at each end, where Fz is too small to
 * divide by. */
static const double COP_TRIM_SHARE = 0.05;

#endif
