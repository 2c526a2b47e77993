/* The kernels that are known. */
#include "rtos/kernel.h"

static Rtos *(*const DETECTORS[])(const Image *image, char **warning) = {
    freertos_detect,
    zephyr_detect,
    threadx_detect,
    rtx_detect,
};

Rtos *rtos_detect(const Image *image, char **warning)
{
    Rtos *rtos = NULL;
    for (size_t i = 0; image && i < G_N_ELEMENTS(DETECTORS) && !rtos && !*warning; i++)
        rtos = DETECTORS[i](image, warning);
    return rtos;
}
