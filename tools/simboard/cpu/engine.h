/* Unicorn, reduced to one job: to execute ordinary instructions until told to stop. */
#pragma once

#include "cpu/banks.h"

typedef struct Engine Engine;

typedef struct {
    uint32_t r[13];
    uint32_t lr, pc, xpsr, msp, psp;
    uint32_t primask, basepri, faultmask, control;
} CoreRegisters;

enum {
    XPSR_EXCEPTION = 0x1FF,
    XPSR_PADDED = 1 << 9,
    XPSR_THUMB = 1 << 24,
    CONTROL_SPSEL = 1 << 1,
    CONTROL_FPCA = 1 << 2,
    CONTROL_SFPA = 1 << 3,
};

typedef struct {
    void *context;
    /*
     * Returns whether to execute the instruction at `pc`. Inside an IT block it must agree, and
     * it is not asked about instructions whose condition fails.
     */
    bool (*admit)(void *context, uint32_t pc);
} EngineClient;

/* Registers, accessed by the word. */
typedef struct {
    uint32_t start, size;
    void *context;
    uint32_t (*read)(void *context, uint32_t address);
    void (*write)(void *context, uint32_t address, uint32_t value, uint32_t lanes);
} EngineDevice;

typedef enum {
    ENGINE_STOPPED,
    ENGINE_EXCEPTION_RETURN, /* EXC_RETURN is in the pc, with its bit 0 in xPSR.T. */
    ENGINE_FETCH_FAILED,
    ENGINE_DATA_FAULT, /* For these two, the pc is at the instruction that failed. */
    ENGINE_UNDEFINED,
} EngineOutcome;

Engine *engine_new(int model, Banks *banks, EngineClient client);
void engine_free(Engine *engine);
void engine_map_device(Engine *engine, EngineDevice device);

EngineOutcome engine_run(Engine *engine, CoreRegisters *registers);

/* For use in `admit`, while the CoreRegisters are out of date. */
uint32_t engine_live_sp(Engine *engine);

/* The FPU's registers stay in the engine: s0 to s31, then FPSCR. */
enum { ENGINE_FPSCR = 32 };
uint32_t engine_float(Engine *engine, unsigned index);
void engine_set_float(Engine *engine, unsigned index, uint32_t value);

void engine_forget_code(Engine *engine, uint32_t address, uint32_t size);
