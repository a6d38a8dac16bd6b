"""The system's randomness for libosdp, whose wheel draws its challenges from the C library's rand.

A seed would give only 32 bits, so this replaces the generator's whole state instead. glibc keeps
that in a table of the caller's, and each draw adds a word to the next one of the table. After a
refill, the next 63 draws are therefore as random as the table. A handshake takes 8.
"""

import ctypes
import os

STATE_BYTES = 256  # the most that glibc uses
HEADER_BYTES = 4  # glibc's note of the generator's kind and position

# Loaded by its own name, since another C library's rand would ignore the table.
_glibc = ctypes.CDLL("libc.so.6")
_glibc.malloc.restype = ctypes.POINTER(ctypes.c_ubyte * STATE_BYTES)
# It is never freed, because rand may still be called while Python shuts down.
_state = _glibc.malloc(ctypes.c_size_t(STATE_BYTES)).contents
_glibc.initstate(0, _state, ctypes.c_size_t(STATE_BYTES))


def refill_rand() -> None:
    """Make the next 63 results of rand depend on nothing but the system's randomness."""
    table_bytes = STATE_BYTES - HEADER_BYTES
    ctypes.memmove(ctypes.byref(_state, HEADER_BYTES), os.urandom(table_bytes), table_bytes)
