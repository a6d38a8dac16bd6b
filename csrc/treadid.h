/* The treadid core. It owns no memory and does no I/O: the caller supplies state and buffers.
 * cffi reads its parts too, so declarations stay plain C and constants are enums. */
#ifndef TREADID_H
#define TREADID_H

#include "wire.h"

#include "walk.h"

#include "normalise.h"

#endif
