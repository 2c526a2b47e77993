// The shape and the names that embassy's executor has in an ELF, for where there is no Rust
// compiler. Each task spends its time in a function that no other calls.
#include "cortex_m.h"

#ifndef DSP_TURNS
#define DSP_TURNS 400
#endif
// With "sev; wfe", the wait never sleeps.
#ifndef WAIT
#define WAIT "wfe"
#endif

static volatile uint32_t sink;

#define WORK(name, turns)                      \
    extern "C" NOINLINE void name()            \
    {                                          \
        for (unsigned i = 0; i < (turns); i++) \
            sink = i;                          \
    }

WORK(fir, DSP_TURNS)
WORK(red, 200)
WORK(green, 200)
WORK(pid, 200)
WORK(send, 150)
WORK(receive, 150)
WORK(debounce, 100)

struct Header {
    volatile bool is_queued;
    void (*poll)(Header *task);
};

template <typename Future> struct TaskStorage {
    Header raw;
    Future future;
};

NOINLINE void register_waker(Header **waker)
{
    sink = *waker != nullptr;
}

namespace embassy_executor::raw
{
namespace TaskStorage
{
template <typename Future> NOINLINE void poll(Header *task)
{
    Header *waker = task;
    register_waker(&waker);
    reinterpret_cast<::TaskStorage<Future> *>(task)->future.poll();
    sink = 0;
}
} // namespace TaskStorage

struct Executor {
    Header *tasks[6];
    NOINLINE void poll();
    NOINLINE void run();
};

void Executor::poll()
{
    for (Header **task = tasks; *task; task++) {
        if ((*task)->is_queued) {
            (*task)->is_queued = false;
            (*task)->poll(*task);
        }
    }
}

void Executor::run()
{
    for (;;) {
        poll();
        __asm volatile(WAIT);
    }
}
} // namespace embassy_executor::raw

using embassy_executor::raw::Executor;

#define TASK(name, count, body)                        \
    namespace __##name##_task                          \
    {                                                  \
        struct Future {                                \
            void (*work)();                            \
            __attribute__((always_inline)) void poll() \
            {                                          \
                body;                                  \
            }                                          \
        };                                             \
    }                                                  \
    namespace name                                     \
    {                                                  \
    TaskStorage<__##name##_task::Future> POOL[count];  \
    }

namespace app
{
TASK(dsp, 1, fir())
TASK(blink, 2, work())
TASK(control, 1, pid())
namespace tx
{
TASK(run, 1, send())
}
namespace rx
{
TASK(run, 1, receive())
}
} // namespace app

template <typename Future> static Header *spawn(TaskStorage<Future> &task, void (*work)() = nullptr)
{
    task.raw.poll = embassy_executor::raw::TaskStorage::poll<Future>;
    task.future.work = work;
    return &task.raw;
}

static Executor thread, urgent;

extern "C" void PendSV_Handler()
{
    urgent.poll();
    sink = 0;
}

extern "C" void SysTick_Handler()
{
    debounce();
    for (Header **task = thread.tasks; *task; task++)
        (*task)->is_queued = true;
    urgent.tasks[0]->is_queued = true;
    SCB_ICSR = ICSR_PENDSVSET;
}

int main()
{
    thread = { { spawn(app::dsp::POOL[0]), spawn(app::blink::POOL[0], red),
                 spawn(app::blink::POOL[1], green), spawn(app::tx::run::POOL[0]),
                 spawn(app::rx::run::POOL[0]) } };
    urgent = { { spawn(app::control::POOL[0]) } };
    systick_start(TICK_CYCLES);
    thread.run();
}
