/* Floating point on both cores of a Pico, with the SDK's start-up code, queue, alarms and printf.
 */

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "pico/multicore.h"
#include "pico/stdlib.h"
#include "pico/util/queue.h"

#define NOINLINE __attribute__((noipa))

enum { POINTS = 16, TICK_MICROSECONDS = 400 };

static queue_t readings;
static volatile double drift = 1;

/* An identity that fails means that the board computes wrongly, and its figures mean nothing. */
NOINLINE static void expect_near(double found, double expected)
{
    if (!(fabs(found - expected) < 1e-3))
        __builtin_trap();
}

NOINLINE static float measure_power(const float *wave, float frequency)
{
    float real = 0, imaginary = 0;
    for (int i = 0; i < POINTS; i++) {
        real += wave[i] * cosf(frequency * i);
        imaginary += wave[i] * sinf(frequency * i);
    }
    return sqrtf(real * real + imaginary * imaginary) / POINTS;
}

NOINLINE static float analyse(unsigned round)
{
    float wave[POINTS], window[POINTS], step = 2 * (float)M_PI / POINTS, gain = 1 + round % 7;
    for (int i = 0; i < POINTS; i++)
        wave[i] = gain * sinf(step * i + round % 200);
    memcpy(window, wave, (POINTS - round % 2) * sizeof *wave);
    window[POINTS - 1] = wave[POINTS - 1];
    float power = measure_power(window, step);
    expect_near(expf(logf(power)), gain / 2);
    expect_near(atan2f(tanf(gain / 8), 1), gain / 8);
    expect_near(powf(gain, 2.5f), gain * gain * sqrtf(gain));
    return power;
}

NOINLINE static double fly(double speed, double angle)
{
    double x = 0, y = 0, dx = speed * cos(angle), dy = speed * sin(angle);
    expect_near(atan2(dy, dx), angle);
    expect_near(tan(angle), dy / dx);
    for (int i = 0; i < POINTS; i++) {
        double drag = 1 - sqrt(dx * dx + dy * dy) / 1000;
        x += dx *= drag;
        y += dy = dy * drag - 0.1;
    }
    return hypot(x, y);
}

NOINLINE static double navigate(unsigned round)
{
    double range = fly(3 + round % 11, 0.1 * (1 + round % 13));
    expect_near(exp(log(range)), range);
    expect_near(pow(range, 0.5), sqrt(range));
    expect_near(floor(range) + fmod(range, 1), range);
    expect_near((int64_t)(range * 1e9) / 1000 / 1e6, range);
    return range;
}

NOINLINE static void show(double range, float power)
{
    char line[48];
    memset(line, 0, sizeof line);
    snprintf(line, sizeof line, "%.3f m, %g W", range, power);
    puts(line);
}

static bool on_tick(repeating_timer_t *timer)
{
    drift = drift / 2 + 1;
    return timer != NULL;
}

static void core1_main(void)
{
    for (unsigned round = 0;; round++) {
        double range = navigate(round) + analyse(round);
        queue_try_add(&readings, &range);
    }
}

int main(void)
{
    static repeating_timer_t timer;
    stdio_init_all();
    queue_init(&readings, sizeof(double), 4);
    multicore_reset_core1();
    multicore_launch_core1(core1_main);
    add_repeating_timer_us(TICK_MICROSECONDS, on_tick, NULL, &timer);
    for (unsigned round = 0;; round++) {
        double range = navigate(round);
        queue_try_remove(&readings, &range);
        show(range, analyse(round));
    }
}
