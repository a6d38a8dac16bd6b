/* Follows what an empty plate reads. Private to the core. */
#ifndef TREADID_TARE_H
#define TREADID_TARE_H

#include "treadid.h"

/* `zero` is a known tare, or NULL to learn it from the first samples. */
void tid_tare_init(tid_tare *tare, double rate_hz, const double *zero);

/* Takes one untared sample. Returns true if the zero jumped, which voids an open contact. */
bool tid_tare_update(tid_tare *tare, const double *loads, bool in_contact);

#endif
