/* Lets the compiler use vector instructions in the hot loops. Private to the core. */
#ifndef TREADID_SIMD_H
#define TREADID_SIMD_H

#include <stddef.h>
#include <stdint.h> /* defines __GLIBC__ where that is the C library */

/* aarch64 always has NEON. On x86-64 the loader picks the widest version that the CPU runs. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define TID_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define TID_VECTORISED
#endif

/* A helper must be inlined to share its caller's instruction set. */
#define TID_INLINE static inline __attribute__((always_inline))

#endif
