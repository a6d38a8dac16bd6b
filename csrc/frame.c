/* The wire protocol. No library calls, so that the firmware can compile it as it is. */
#include "treadid.h"

enum { SYNC_0 = 0xA5, SYNC_1 = 0x5A, HEADER = 16, TRAILER = 4 };
enum { AT_VERSION = 2, AT_KIND = 3, AT_LENGTH = 4, AT_BOOT_ID = 6, AT_SAMPLE = 10, AT_CHECK = 14 };
enum { DESCRIPTION_FIXED = 8, PLATE_BYTES = 21, SAMPLES_FIXED = 2, STATUS_BYTES = 6 };
enum { SIMULATED = 1, LOAD_CELLS = 2 }; /* a description's flags */
enum { MOMENTS = 1, NO_SHEAR = 2 };     /* a plate's flags */
enum { FIRST_VERSION = 1 };

typedef union {
    float value;
    uint32_t bits;
} float_bits;

static uint16_t get_u16(const uint8_t *at) { return (uint16_t)(at[0] | at[1] << 8); }

static uint32_t get_u32(const uint8_t *at) {
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static float get_f32(const uint8_t *at) { return (float_bits){.bits = get_u32(at)}.value; }

static uint8_t *put_u16(uint8_t *at, uint16_t value) {
    at[0] = (uint8_t)value;
    at[1] = (uint8_t)(value >> 8);
    return at + 2;
}

static uint8_t *put_u32(uint8_t *at, uint32_t value) {
    return put_u16(put_u16(at, (uint16_t)value), (uint16_t)(value >> 16));
}

static uint8_t *put_f32(uint8_t *at, float value) {
    return put_u32(at, (float_bits){.value = value}.bits);
}

void tid_crc_init(tid_crc *crc) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t value = byte;
        for (int slice = 0; slice < 8; slice++) {
            for (int bit = 0; bit < 8; bit++) value = value >> 1 ^ (value & 1 ? 0xEDB88320u : 0);
            crc->table[slice][byte] = value;
        }
    }
}

static uint32_t crc32(const tid_crc *crc, const uint8_t *bytes, size_t size) {
    uint32_t value = 0xFFFFFFFFu;
    for (; size >= 8; size -= 8, bytes += 8) {
        uint32_t low = value ^ get_u32(bytes);
        value = crc->table[3][bytes[4]] ^ crc->table[2][bytes[5]] ^ crc->table[1][bytes[6]] ^
                crc->table[0][bytes[7]] ^ crc->table[7][low & 0xFF] ^
                crc->table[6][low >> 8 & 0xFF] ^ crc->table[5][low >> 16 & 0xFF] ^
                crc->table[4][low >> 24];
    }
    while (size--) value = value >> 8 ^ crc->table[0][(value ^ *bytes++) & 0xFF];
    return ~value;
}

/* Puts header and CRC around the payload that ends at `end`. */
static size_t seal(const tid_crc *crc, tid_kind kind, uint32_t boot_id, uint32_t sample,
                   uint8_t *frame, uint8_t *end) {
    size_t size = (size_t)(end - frame);
    frame[0] = SYNC_0;
    frame[1] = SYNC_1;
    frame[AT_VERSION] = TID_WIRE_VERSION;
    frame[AT_KIND] = (uint8_t)kind;
    put_u16(frame + AT_LENGTH, (uint16_t)(size - HEADER));
    put_u32(frame + AT_BOOT_ID, boot_id);
    put_u32(frame + AT_SAMPLE, sample);
    put_u16(frame + AT_CHECK, (uint16_t)crc32(crc, frame, AT_CHECK));
    put_u32(end, crc32(crc, frame, size));
    return size + TRAILER;
}

static bool channels_fit(size_t channels, size_t plates) {
    return channels >= 1 && channels <= TID_WIRE_CHANNELS &&
           (plates == 0 || channels == plates * TID_LOADS);
}

size_t tid_encode_description(const tid_crc *crc, uint32_t boot_id,
                              const tid_description *description, uint8_t *frame) {
    if (!channels_fit(description->channels, description->plates)) return 0;
    uint8_t *at = put_f32(frame + HEADER, description->rate_hz);
    *at++ = description->channels;
    *at++ = description->plates;
    at = put_u16(
        at, (uint16_t)(description->simulated * SIMULATED | description->load_cells * LOAD_CELLS));
    for (size_t i = 0; i < description->channels; i++) at = put_f32(at, description->scales[i]);
    for (size_t i = 0; i < description->plates; i++) {
        const tid_wire_plate *plate = &description->plate[i];
        at = put_f32(put_f32(at, plate->centre_m[0]), plate->centre_m[1]);
        at = put_f32(put_f32(at, plate->size_m[0]), plate->size_m[1]);
        at = put_f32(at, plate->yaw_rad);
        *at++ = (uint8_t)(plate->has_cop * MOMENTS | !plate->has_shear * NO_SHEAR);
    }
    return seal(crc, TID_DESCRIPTION, boot_id, 0, frame, at);
}

size_t tid_encode_samples(const tid_crc *crc, uint32_t boot_id, uint32_t first_sample,
                          const int16_t *counts, size_t scans, size_t channels, uint8_t *frame) {
    if (!channels_fit(channels, 0) || scans < 1) return 0;
    if (scans > (TID_MAX_PAYLOAD - SAMPLES_FIXED) / (2 * channels)) return 0;
    uint8_t *at = put_u16(frame + HEADER, (uint16_t)channels);
    for (size_t i = 0; i < scans * channels; i++) at = put_u16(at, (uint16_t)counts[i]);
    return seal(crc, TID_SAMPLES, boot_id, first_sample, frame, at);
}

size_t tid_encode_status(const tid_crc *crc, uint32_t boot_id, uint32_t sample,
                         const tid_status *status, uint8_t *frame) {
    uint8_t *at = put_u32(put_u16(frame + HEADER, status->dead_adcs), status->overruns);
    return seal(crc, TID_STATUS, boot_id, sample, frame, at);
}

void tid_decoder_init(tid_decoder *decoder) {
    tid_crc_init(&decoder->crc);
    decoder->frames = decoder->bad_frames = decoder->skipped_bytes = decoder->foreign_frames = 0;
    decoder->foreign_version = 0;
}

/* The header has its own check, so that a damaged length cannot hold up the frames behind it. */
static bool header_is_valid(const tid_crc *crc, const uint8_t *frame) {
    return frame[0] == SYNC_0 && frame[1] == SYNC_1 &&
           get_u16(frame + AT_LENGTH) <= TID_MAX_PAYLOAD &&
           get_u16(frame + AT_CHECK) == (uint16_t)crc32(crc, frame, AT_CHECK);
}

static bool read_description(const uint8_t *at, size_t length, tid_description *description) {
    if (length < DESCRIPTION_FIXED) return false;
    size_t channels = at[4], plates = at[5];
    if (!channels_fit(channels, plates)) return false;
    if (length < DESCRIPTION_FIXED + 4 * channels + PLATE_BYTES * plates) return false;
    description->rate_hz = get_f32(at);
    description->channels = at[4];
    description->plates = at[5];
    description->simulated = at[6] & SIMULATED;
    description->load_cells = at[6] & LOAD_CELLS;
    at += DESCRIPTION_FIXED;
    for (size_t i = 0; i < channels; i++, at += 4) description->scales[i] = get_f32(at);
    for (size_t i = 0; i < plates; i++, at += PLATE_BYTES) {
        tid_wire_plate *plate = &description->plate[i];
        for (size_t axis = 0; axis < 2; axis++) {
            plate->centre_m[axis] = get_f32(at + 4 * axis);
            plate->size_m[axis] = get_f32(at + 8 + 4 * axis);
        }
        plate->yaw_rad = get_f32(at + 16);
        plate->has_cop = at[20] & MOMENTS;
        plate->has_shear = !(at[20] & NO_SHEAR);
    }
    return true;
}

static bool read_samples(const uint8_t *at, size_t length, int16_t *counts, tid_message *message) {
    if (length <= SAMPLES_FIXED) return false;
    size_t channels = get_u16(at), values = (length - SAMPLES_FIXED) / 2;
    if (!channels_fit(channels, 0) || (length - SAMPLES_FIXED) % (2 * channels)) return false;
    counts += message->scans * channels;
    for (size_t i = 0; i < values; i++) counts[i] = (int16_t)get_u16(at + SAMPLES_FIXED + 2 * i);
    message->channels = channels;
    message->scans += values / channels;
    return true;
}

static bool read_status(const uint8_t *at, size_t length, tid_status *status) {
    if (length < STATUS_BYTES) return false;
    status->dead_adcs = get_u16(at);
    status->overruns = get_u32(at + 2);
    return true;
}

/* Returns whether a frame holds the samples that come next after those of `message`. */
static bool continues(const tid_message *message, const uint8_t *frame) {
    return frame[AT_KIND] == TID_SAMPLES && get_u32(frame + AT_BOOT_ID) == message->boot_id &&
           get_u32(frame + AT_SAMPLE) == (uint32_t)(message->sample + message->scans) &&
           get_u16(frame + HEADER) == message->channels;
}

/* Reads a frame whose CRC is right. Kinds from a later release are passed over. */
static void read_frame(tid_decoder *decoder, const uint8_t *frame, int16_t *counts,
                       tid_message *message) {
    const uint8_t *payload = frame + HEADER;
    size_t length = get_u16(frame + AT_LENGTH);
    bool valid;
    if (frame[AT_VERSION] < FIRST_VERSION || frame[AT_VERSION] > TID_WIRE_VERSION) {
        decoder->foreign_frames++;
        decoder->foreign_version = frame[AT_VERSION];
        return;
    }
    switch (frame[AT_KIND]) {
    case TID_DESCRIPTION: valid = read_description(payload, length, &message->description); break;
    case TID_SAMPLES: valid = read_samples(payload, length, counts, message); break;
    case TID_STATUS: valid = read_status(payload, length, &message->status); break;
    default: return;
    }
    decoder->frames += valid;
    decoder->bad_frames += !valid;
    if (valid && message->kind == TID_NOTHING) {
        message->kind = (tid_kind)frame[AT_KIND];
        message->boot_id = get_u32(frame + AT_BOOT_ID);
        message->sample = get_u32(frame + AT_SAMPLE);
    }
}

size_t tid_decode(tid_decoder *decoder, const uint8_t *bytes, size_t size, int16_t *counts,
                  tid_message *message) {
    size_t used = 0;
    message->kind = TID_NOTHING;
    message->scans = 0;
    while (size - used >= HEADER) {
        const uint8_t *frame = bytes + used;
        if (header_is_valid(&decoder->crc, frame)) {
            size_t body = (size_t)HEADER + get_u16(frame + AT_LENGTH);
            if (size - used < body + TRAILER) break;
            if (message->kind == TID_SAMPLES && !continues(message, frame)) break;
            if (get_u32(frame + body) == crc32(&decoder->crc, frame, body)) {
                read_frame(decoder, frame, counts, message);
                used += body + TRAILER;
                if (message->kind == TID_DESCRIPTION || message->kind == TID_STATUS) break;
                continue;
            }
            decoder->bad_frames++;
        }
        /* Skip one byte only: if bytes were dropped, the next frame starts inside this one. */
        decoder->skipped_bytes++;
        used++;
    }
    return used;
}
