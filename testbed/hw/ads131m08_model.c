/* Two ADS131M08, after their data sheet (SBAS950B).
 *
 * They convert the tests' pattern or, after the event "replay", what stdin holds: sixteen int32 a
 * conversion, each the input in nanovolts. The model ends with that input. */
#include <stdio.h>

#include "board_model.h"

enum { STATUS = 1, MODE, CLOCK, GAIN1, GAIN2, REGISTERS };
enum { FRAME_BYTES = 30, FULL_SCALE = 1 << 23, REFERENCE_NV = 1200000000 };
enum { RESET_CLOCKS = 2048, REGISTER_DELAY = 5000, CS_SETUP = 16, UNSETTLED = 2 };
static const double CLKIN = 1e9 * BOARD_ADC_CLOCK_CYCLES / BOARD_HZ;

static struct chip {
    bool unplugged, din_cut, drdy_cut, glitch, selected;
    uint16_t registers[REGISTERS];
    int response; /* -1 for STATUS */
    int64_t next_conversion;
    unsigned since_sync, queued, bytes;
    int32_t queue[2][8];
    uint8_t sent[FRAME_BYTES], reply[FRAME_BYTES];
} chips[2];

static bool clocked, replaying;
static int64_t reset_at, sync_lag;

static int64_t conversion_time(const struct chip *chip) {
    return (int64_t)(2 * (128 << (chip->registers[CLOCK] >> 2 & 7)) * CLKIN);
}

static void synchronise(struct chip *chip) {
    chip->next_conversion = now + conversion_time(chip) + sync_lag;
    chip->since_sync = chip->queued = 0;
}

static void reset(struct chip *chip) {
    const uint16_t defaults[REGISTERS] = {0x2800, 0x0500, 0x0510, 0xFF0E, 0, 0};
    memcpy(chip->registers, defaults, sizeof defaults);
    chip->response = 0xFF28;
    synchronise(chip);
}

/* Inputs belong to instants, so chips that convert at different times disagree. */
static double input_nv(int64_t instant, unsigned channel) {
    static int32_t row[16];
    static int64_t rows_read;
    unsigned conversion = (unsigned)(instant / period);
    if (!replaying) return ((int16_t)pattern(conversion, channel) + 0.4) * REFERENCE_NV / 128 / 32768;
    for (; rows_read <= conversion; rows_read++) {
        if (fread(row, sizeof row, 1, stdin) != 1) exit(0);
    }
    return row[channel];
}

static int32_t code(const struct chip *chip, unsigned channel) {
    bool enabled = chip->registers[CLOCK] >> (8 + channel) & 1;
    bool as_wired = (chip->registers[CLOCK] & 0xE3) == 0x82; /* clock, reference and power mode */
    if (!enabled || !as_wired || chip->since_sync < UNSETTLED) return 0x123456;
    int gain = 1 << (chip->registers[GAIN1 + channel / 4] >> 4 * (channel % 4) & 7);
    double nv = input_nv(chip->next_conversion, 8 * (unsigned)(chip - chips) + channel);
    double exact = nv * gain / REFERENCE_NV * FULL_SCALE;
    return exact >= FULL_SCALE ? FULL_SCALE - 1 : exact < -FULL_SCALE ? -FULL_SCALE : (int32_t)exact;
}

/* Returns whether the chip has converted since it was last looked at. */
static bool catch_up(struct chip *chip) {
    bool converted = false;
    for (; clocked && chip->next_conversion <= now; chip->next_conversion += conversion_time(chip)) {
        if (chip->queued == 2) memcpy(chip->queue[0], chip->queue[--chip->queued], 32);
        for (unsigned i = 0; i < 8; i++) chip->queue[chip->queued][i] = code(chip, i);
        chip->queued++;
        chip->since_sync++;
        converted = true;
    }
    return converted;
}

static void put_word(uint8_t *bytes, int32_t word) {
    for (unsigned i = 0; i < 3; i++) bytes[i] = (uint8_t)((uint32_t)word >> (16 - 8 * i));
}

static void begin_frame(struct chip *chip) {
    require(!(chips[0].selected && chips[1].selected), "both chips drive DOUT");
    require(level[PIN_RESET] && now - reset_at >= REGISTER_DELAY, "a frame during a reset");
    catch_up(chip);
    int status = (chip->registers[MODE] & 0x0F00) | (chip->queued ? 0xFF : 0);
    put_word(chip->reply, (chip->response < 0 ? status : chip->response) << 8);
    for (unsigned i = 0; i < 8; i++) put_word(chip->reply + 3 + 3 * i, chip->queue[0][i]);
    if (chip->queued && --chip->queued) memcpy(chip->queue[0], chip->queue[1], 32);
    int crc = 0xFFFF;
    for (unsigned bit = 0; bit < 8 * (FRAME_BYTES - 3); bit++) {
        bool differs = crc >> 15 != (chip->reply[bit / 8] >> (7 - bit % 8) & 1);
        crc = (crc << 1 & 0xFFFF) ^ (differs ? 0x1021 : 0);
    }
    put_word(chip->reply + FRAME_BYTES - 3, crc << 8);
    chip->reply[9] ^= chip->glitch << 6;
    chip->glitch = false;
    chip->bytes = 0;
}

static int word_sent(const struct chip *chip, int index) {
    return chip->din_cut ? 0 : chip->sent[3 * index] << 8 | chip->sent[3 * index + 1];
}

static void end_frame(struct chip *chip) {
    require(chip->bytes == FRAME_BYTES || spi_stuck, "a short frame");
    bool in_use = chip->registers[GAIN1] && chip->since_sync > UNSETTLED && !spi_stuck;
    require(!(catch_up(chip) && in_use), "a conversion ended during a frame");
    int command = word_sent(chip, 0), address = command >> 7 & 0x3F, more = command & 0x7F;
    chip->response = -1;
    if (!command || chip->bytes < FRAME_BYTES) return;
    require(address >= MODE && address + more < REGISTERS, "a register that is not modelled");
    if (command >> 13 == 5 && !more) {
        chip->response = chip->registers[address];
    } else {
        require(command >> 13 == 3, "a command that is not modelled");
        for (int i = 0; i <= more; i++) chip->registers[address + i] = word_sent(chip, 1 + i);
        require((chip->registers[MODE] & 0xFB0F) == 0x0100, "a mode that is not modelled");
        chip->response = command ^ 0x2000;
        chip->since_sync = 0;
    }
}

bool adcs_happen(unsigned index, const char *event) {
    struct chip *chip = &chips[index];
    if (!strncmp(event, "unplug-", 7)) chip->unplugged = true;
    else if (!strncmp(event, "plug-", 5)) chip->unplugged = false, reset(chip);
    else if (!strncmp(event, "glitch-", 7)) chip->glitch = true;
    else if (!strncmp(event, "cut-din-", 8)) chip->din_cut = true;
    else if (!strncmp(event, "cut-drdy-", 9)) chip->drdy_cut = true;
    else if (!strncmp(event, "lag-us-", 7)) sync_lag = 1000 * atoll(event + 7);
    else if (!strcmp(event, "cut-clock")) clocked = false;
    else if (!strcmp(event, "replay")) replaying = true;
    else return false;
    return true;
}

void adcs_write_pin(enum board_pin pin, bool high) {
    if (pin == PIN_RESET && high) {
        double clocks = (double)(now - changed[PIN_RESET]) / CLKIN;
        require(clocks > 1, "SYNC's pulse is too short");
        if (clocks >= RESET_CLOCKS) reset_at = now;
        for (unsigned i = 0; i < 2; i++) (clocks < RESET_CLOCKS ? synchronise : reset)(&chips[i]);
    } else if (pin == PIN_CS_A || pin == PIN_CS_B) {
        struct chip *chip = &chips[pin == PIN_CS_B];
        chip->selected = !high;
        (high ? end_frame : begin_frame)(chip);
    }
}

bool adcs_read_pin(unsigned index) {
    struct chip *chip = &chips[index];
    catch_up(chip);
    return !chip->unplugged && !chip->drdy_cut && !chip->queued;
}

uint8_t adcs_exchange(uint8_t sent) {
    unsigned index = chips[1].selected;
    struct chip *chip = &chips[index];
    require(spi_mode == SPI_MODE_1, "the wrong SPI mode");
    require(chip->selected && chip->bytes < FRAME_BYTES, "a clock with nothing to shift out");
    require(now - changed[PIN_CS_A + index] >= CS_SETUP, "SCLK too soon after CS");
    chip->sent[chip->bytes++] = sent;
    return chip->unplugged ? 0 : chip->reply[chip->bytes - 1];
}

void board_start_adc_clock(void) {
    require(1e3 / CLKIN >= 0.3 && 1e3 / CLKIN <= 8.2, "CLKIN is out of range");
    clocked = true;
}
