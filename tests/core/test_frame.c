/* Drives the frame codec with buffers of exactly the promised size, for the sanitizers to watch. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "treadid.h"

static uint32_t random_below(uint32_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33) % limit;
}

static size_t decode_all(tid_decoder *decoder, const uint8_t *wire, size_t size) {
    uint8_t *bytes = memcpy(malloc(size), wire, size);
    int16_t *counts = malloc(size / 2 * sizeof *counts);
    tid_message message;
    size_t used = 0, scans = 0;
    do {
        used += tid_decode(decoder, bytes + used, size - used, counts, &message);
        assert(used <= size);
        scans += message.scans;
    } while (message.kind != TID_NOTHING);
    free(bytes);
    free(counts);
    return scans;
}

static void damaged_frames_are_dropped(void) {
    static tid_decoder decoder;
    static int16_t counts[TID_MAX_PAYLOAD];
    static uint8_t wire[3 * TID_MAX_FRAME];
    tid_decoder_init(&decoder);
    for (int round = 0; round < 5000; round++) {
        uint8_t plates = (uint8_t)(1 + random_below(TID_WIRE_PLATES));
        tid_description description = {.channels = (uint8_t)(6 * plates), .plates = plates};
        size_t scans = 1 + random_below(10), channels = description.channels;
        size_t size = tid_encode_description(&decoder.crc, 1, &description, wire);
        size += tid_encode_status(&decoder.crc, 1, 0, &(tid_status){0}, wire + size);
        size_t last = tid_encode_samples(&decoder.crc, 1, 0, counts, scans, channels, wire + size);
        assert(decode_all(&decoder, wire, size + last) == scans);
        assert(decode_all(&decoder, wire, 2 + random_below((uint32_t)(size + last - 2))) == 0);
        wire[size + random_below((uint32_t)last)] ^= (uint8_t)(1 + random_below(255));
        wire[random_below((uint32_t)size)] = (uint8_t)random_below(256);
        assert(decode_all(&decoder, wire, size + last) == 0);
    }
    assert(tid_encode_samples(&decoder.crc, 1, 0, counts, 11, TID_WIRE_CHANNELS, wire) == 0);
}

int main(void) {
    damaged_frames_are_dropped();
    puts("ok");
}
