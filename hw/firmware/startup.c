/* From reset to main. */
#include "stm32f405.h"

/* Placed by stm32f405.ld. */
extern uint32_t stack_top[], data_in_flash[], data_start[], data_end[], bss_start[], bss_end[];

int main(void);
void reset_handler(void);

/* Handles every fault. The host then sees a new boot ID, and joins no step across the reset. */
static void reboot(void) {
    SCB_AIRCR = SCB_AIRCR_SYSRESETREQ;
    for (;;) continue;
}

/* No peripheral interrupt is ever enabled, so the table ends with the core's exceptions. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void);
    void (*faults[13])(void);
    void (*systick)(void);
} VECTORS = {
    stack_top,
    reset_handler,
    {reboot, reboot, reboot, reboot, reboot, reboot, reboot, reboot, reboot, reboot, reboot, reboot,
     reboot},
    systick_handler,
};

void reset_handler(void) {
    for (uint32_t *from = data_in_flash, *to = data_start; to < data_end;) *to++ = *from++;
    for (uint32_t *word = bss_start; word < bss_end;) *word++ = 0;
    main();
}
