/* Follows feet as samples stream in, and reports each one's contact when it lifts.
 *
 * Each scan is tared (tare.c). A plate that begins to bear load is given to a foot (feet.c), and
 * two feet on one plate are separated (separation.c). A contact ends once its foot has stayed below
 * the threshold for the margin, so the debounce adds no delay of its own. */
#include <string.h>

#include "feet.h"
#include "floor_limits.h"
#include "history.h"
#include "outline.h"
#include "separation.h"
#include "tare.h"

static const int64_t NEVER = INT64_MIN / 2; /* a sample long ago, from which one can still count */

static size_t capacity_at(double rate_hz) {
    return (size_t)lround(rate_hz * (MAX_STANCE_S + SPARE_HISTORY_S));
}

/* There may be a foot on each plate, and two more that have just left theirs. */
size_t tid_detector_feet(size_t plates) { return plates + 2; }

size_t tid_detector_history(double rate_hz, size_t plates) {
    return capacity_at(rate_hz) * (plates + tid_detector_feet(plates)) * TID_LOADS;
}

void tid_detector_init(tid_detector *detector, double rate_hz, double threshold_n, size_t plates,
                       const tid_outline *outlines, const double *zero, tid_plate *plate,
                       tid_foot *foot, double *history) {
    *detector = (tid_detector){
        .rate_hz = rate_hz,
        .threshold_n = threshold_n,
        .plates = plates,
        .feet = tid_detector_feet(plates),
        .capacity = capacity_at(rate_hz),
        .outlines = outlines,
        .plate = plate,
        .foot = foot,
    };
    detector->margin = samples_in(detector, MARGIN_MS / 1000.0);
    detector->tick = samples_in(detector, TICK_S);
    detector->max_stance = samples_in(detector, MAX_STANCE_S);
    size_t ring = detector->capacity * TID_LOADS;
    for (size_t i = 0; i < plates; i++, history += ring) {
        plate[i] = (tid_plate){.ring = history};
        tid_tare_init(&plate[i].tare, rate_hz, zero ? zero + i * TID_LOADS : NULL);
    }
    for (size_t i = 0; i < detector->feet; i++, history += ring)
        foot[i] = (tid_foot){.ring = history};
    tid_detector_seek(detector, 0, false);
}

void tid_detector_seek(tid_detector *detector, int64_t sample, bool lost) {
    detector->origin = detector->next = sample;
    detector->head = 1;
    for (tid_plate *plate = detector->plate; plate < detector->plate + detector->plates; plate++) {
        /* A lost sample repeats the row before it, so that row must hold something. */
        memset(plate->ring, 0, TID_LOADS * sizeof(double));
        plate->foot = NULL;
        plate->since = plate->next_tick = sample;
        plate->last_empty = sample - 1;
        plate->last_touched = plate->last_loaded = NEVER;
        plate->damage = (tid_damage){lost ? sample - 1 : NEVER, NEVER};
    }
    for (size_t i = 0; i < detector->feet; i++) detector->foot[i].down = false;
}

static void lift(tid_detector *detector, tid_foot *foot) {
    foot->down = false;
    detector->changed = true;
    for (tid_plate *plate = detector->plate; plate < detector->plate + detector->plates; plate++) {
        if (plate->foot != foot) continue;
        plate->foot = NULL;
        plate->since = later(plate->since, foot->last_loaded + 1);
    }
}

/* Returns the plate under the middle of a foot. */
static size_t main_plate(const tid_detector *detector, const tid_foot *foot, int64_t end) {
    if (!foot->joined) return foot->home;
    double mean[TID_LOADS];
    mean_loads(detector, foot->ring, foot->start, end, mean);
    tid_floor floor = {detector->outlines, detector->plates, foot->home};
    return tid_plate_at(&floor, cop_of(mean));
}

/* Finishes a foot's contact, unless it has been reported as too long or was only a spike. */
static void report(tid_detector *detector, tid_foot *foot, uint32_t flags) {
    int64_t first = foot->start - detector->margin, end = foot->last_loaded + 1;
    if (foot->overlong || end - foot->start <= detector->margin) return;
    if (foot->damage.last_lost >= first) flags |= TID_LOST;
    if (foot->damage.last_saturated >= first) flags |= TID_SATURATED;
    if (foot->separated) flags |= TID_SEPARATED;
    if (first < detector->origin) flags |= TID_CUT_START;
    int64_t last =
        end + detector->margin < detector->next ? end + detector->margin : detector->next;
    foot->contact = (tid_contact){
        .foot = (size_t)(foot - detector->foot),
        .plate = main_plate(detector, foot, end),
        .first = later(first, foot->first),
        .start = foot->start,
        .end = end,
        .last = last,
        .flags = flags,
    };
    foot->finished = true;
}

static bool is_lost(const double *loads) {
    double size = 0;
    for (size_t load = 0; load < TID_LOADS; load++) size += fabs(loads[load]);
    return !(size < LARGEST_LOAD_N);
}

/* Tares a plate's newest sample, and adds it to its foot. */
static void read_plate(tid_detector *detector, tid_plate *plate, size_t row,
                       const double *restrict loads, bool at_rail) {
    int64_t sample = newest(detector);
    double *tared = plate->ring + row * TID_LOADS;
    bool lost = is_lost(loads);
    if (lost) {
        memcpy(tared, loads_at(detector, plate->ring, sample - 1), TID_LOADS * sizeof(double));
    } else {
        /* A converter that is stuck at its rail reads steadily, but must not become the zero. */
        bool jumped = !at_rail && tid_tare_update(&plate->tare, loads, plate->foot);
        if (jumped && plate->foot && sample - plate->last_loaded <= detector->margin) {
            lift(detector, plate->foot);
            detector->rezeroed = true;
        }
        for (size_t load = 0; load < TID_LOADS; load++)
            tared[load] = loads[load] - plate->tare.zero[load];
    }
    if (lost) plate->damage.last_lost = sample;
    if (at_rail) plate->damage.last_saturated = sample;
    tid_foot *foot = plate->foot;
    if (foot) {
        add_loads(foot->ring + row * TID_LOADS, tared, arm_of(detector, foot, plate), 1);
        if (lost) foot->damage.last_lost = sample;
        if (at_rail) foot->damage.last_saturated = sample;
    }
}

/* Gives a newly loaded plate to a foot, and looks for a second foot once every tick. */
static void follow_plate(tid_detector *detector, tid_plate *plate, size_t row) {
    int64_t sample = newest(detector);
    double fz_n = plate->ring[row * TID_LOADS + TID_FZ];
    if (fz_n < LEAST_TOUCH_N) plate->last_empty = sample;
    else plate->last_touched = sample;
    if (fz_n >= detector->threshold_n) {
        if (!plate->foot || sample - plate->last_loaded > detector->margin) {
            tid_touch(detector, plate, true);
            /* Ticks count from the landing, so it does not matter when the stream began. */
            plate->next_tick = sample + detector->tick - 1;
            plate->trail.first = plate->trail.end;
        }
        plate->last_loaded = sample;
    }
    if (sample < plate->next_tick || !outline_of(detector, plate)->placed) return;
    plate->next_tick = sample + detector->tick;
    if (plate->foot) tid_separate_feet(detector, plate);
    else if (sample - plate->last_empty >= detector->tick) tid_touch(detector, plate, false);
}

/* Reports a foot that has lifted, or that has been down for too long. */
static void follow_foot(tid_detector *detector, tid_foot *foot) {
    int64_t sample = newest(detector);
    if (loads_at(detector, foot->ring, sample)[TID_FZ] >= detector->threshold_n)
        foot->last_loaded = sample;
    if (sample - foot->last_loaded >= detector->margin) {
        report(detector, foot, 0);
        lift(detector, foot);
    } else if (sample - foot->start >= detector->max_stance && !foot->overlong) {
        report(detector, foot, TID_TOO_LONG);
        foot->overlong = detector->changed = true;
    }
}

size_t tid_detector_feed(tid_detector *detector, const double *loads, const bool *saturated,
                         size_t scans) {
    tid_foot *feet_end = detector->foot + detector->feet;
    size_t scan = 0;
    detector->changed = detector->rezeroed = false;
    for (; scan < scans && !detector->changed; scan++) {
        size_t row = detector->head;
        if (++detector->head == detector->capacity) detector->head = 0;
        detector->next++;

        for (tid_foot *foot = detector->foot; foot < feet_end; foot++)
            if (foot->down) memset(foot->ring + row * TID_LOADS, 0, TID_LOADS * sizeof(double));
        for (size_t i = 0; i < detector->plates; i++, loads += TID_LOADS)
            read_plate(detector, &detector->plate[i], row, loads, saturated && *saturated++);
        for (size_t i = 0; i < detector->plates; i++)
            follow_plate(detector, &detector->plate[i], row);
        for (tid_foot *foot = detector->foot; foot < feet_end; foot++)
            if (foot->down) follow_foot(detector, foot);
    }
    return scan;
}

size_t tid_detector_landings(const tid_detector *detector, tid_landing *landings) {
    size_t count = 0;
    for (const tid_foot *foot = detector->foot; foot < detector->foot + detector->feet; foot++) {
        if (!foot->down || foot->overlong) continue;
        landings[count++] = (tid_landing){foot->start, foot->home, foot->heel_m};
    }
    return count;
}

void tid_detector_flush(tid_detector *detector) {
    for (tid_foot *foot = detector->foot; foot < detector->foot + detector->feet; foot++) {
        if (!foot->down) continue;
        report(detector, foot, TID_CUT_END);
        lift(detector, foot);
    }
}

bool tid_detector_take(tid_detector *detector, tid_contact *contact) {
    for (tid_foot *foot = detector->foot; foot < detector->foot + detector->feet; foot++) {
        if (!foot->finished) continue;
        foot->finished = false;
        *contact = foot->contact;
        return true;
    }
    return false;
}

/* Adds what one plate bore near a contact's foot, which is at `foot_m` on the floor. */
static void add_nearby(const tid_detector *detector, const tid_contact *contact, size_t index,
                       vector foot_m, double *nearby_fz_n) {
    const tid_plate *plate = &detector->plate[index];
    const tid_outline *outline = &detector->outlines[index];
    if (plate->last_touched < contact->first) return;
    bool apart =
        index != contact->plate && outline->placed && detector->outlines[contact->plate].placed;
    for (int64_t sample = contact->first; sample < contact->last; sample++, nearby_fz_n++) {
        const double *loads = loads_at(detector, plate->ring, sample);
        if (loads[TID_FZ] < LEAST_NEARBY_LOAD_N) continue;
        vector way_m = minus(plus(outline->centre_m, cop_of(loads)), foot_m);
        if (!apart || dot(way_m, way_m) < NEARBY_M * NEARBY_M) *nearby_fz_n += loads[TID_FZ];
    }
}

void tid_detector_copy(const tid_detector *detector, const tid_contact *contact, double *loads,
                       double *nearby_fz_n) {
    const tid_foot *foot = &detector->foot[contact->foot];
    vector arm_m = times(-1, arm_of(detector, foot, &detector->plate[contact->plate]));
    size_t samples = (size_t)(contact->last - contact->first);
    double total[TID_LOADS] = {0};
    memset(loads, 0, samples * TID_LOADS * sizeof *loads);
    for (int64_t sample = contact->first; sample < contact->last; sample++, loads += TID_LOADS) {
        add_loads(loads, loads_at(detector, foot->ring, sample), arm_m, 1);
        for (int load = 0; load < TID_LOADS; load++) total[load] += loads[load];
    }
    vector foot_m = tid_pressed_at(&detector->outlines[contact->plate], cop_of(total));
    memset(nearby_fz_n, 0, samples * sizeof *nearby_fz_n);
    for (size_t plate = 0; plate < detector->plates; plate++)
        add_nearby(detector, contact, plate, foot_m, nearby_fz_n);
}
