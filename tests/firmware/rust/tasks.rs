//! Tasks as embassy's macro expands them. Each works in a function that no other calls.

#![no_std]
#![no_main]
#![allow(non_snake_case, dead_code)]

mod runtime;

use core::future::poll_fn;
use core::hint::black_box;
use core::pin::{Pin, pin};
use core::task::{Context, Poll};
use embassy_executor::raw::{Executor, Pool, TaskHeader, storage_size};
use embassy_sync::mutex::Mutex;

macro_rules! task {
    ($name:ident, $outer:ident, $inner:ident, $count:literal, |$argument:pat_param| $body:expr) => {
        fn $outer(argument: u32) -> impl Future<Output = ()> {
            async fn $inner(argument: u32) {
                let $argument = argument;
                $body
            }
            $inner(argument)
        }

        fn $name(index: usize, argument: u32) -> &'static TaskHeader {
            static POOL: Pool<{ $count * storage_size($outer) }> = Pool::new();
            POOL.spawn(index, $outer(argument))
        }
    };
}

async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|context| match core::mem::replace(&mut has_yielded, true) {
        true => Poll::Ready(()),
        false => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await // yields
}

#[inline(always)]
fn burn(turns: u32) {
    for turn in 0..black_box(turns) {
        black_box(turn);
    }
}

#[inline(never)]
fn red() {
    burn(300)
}

#[inline(never)]
fn green() {
    burn(301)
}

static LOCK_A: Mutex = Mutex::new();
static LOCK_B: Mutex = Mutex::new();

async fn take_both(first: &Mutex, second: &Mutex) {
    let _first = first.lock().await;
    yield_now().await;
    let _second = second.lock().await; // second lock
}

task!(dsp, __dsp_task, __dsp_task_inner_function, 1, |_| loop {
    burn(if cfg!(faster) { 300 } else if cfg!(slower) { 500 } else { 400 });
    yield_now().await;
});

task!(blink, __blink_task, __blink_task_inner_function, 3, |index| loop {
    if index == 0 { red() } else { green() }
    yield_now().await;
});

task!(left, __left_task, __left_task_inner_function, 1, |_| {
    take_both(&LOCK_A, &LOCK_B).await // left waits
});

task!(right, __right_task, __right_task_inner_function, 1, |_| {
    take_both(&LOCK_B, &LOCK_A).await // right waits
});

task!(once, __once_task, __once_task_inner_function, 1, |_| yield_now().await);

async fn count(turns: u32) {
    loop {
        burn(100 + 300 * turns);
        yield_now().await;
    }
}

// Their code is the same but for the places in their panics.
task!(tick, __tick_task, __tick_task_inner_function, 1, |turns| count(turns).await);
task!(tock, __tock_task, __tock_task_inner_function, 1, |turns| count(turns).await);

/// `walker` waits in each of these in turn, and `witness` works in the `sees` that goes with it.
macro_rules! places {
    ($($place:ident $turns:literal),*) => {$(
        mod $place {
            pub async fn wait() {
                unsafe { crate::SEES = sees };
                crate::yield_now().await
            }

            #[inline(never)]
            fn sees() {
                crate::burn($turns)
            }
        }
    )*};
}

places!(plain 300, wrapped 301, pinned 302, boxed 303);
static mut SEES: fn() = || ();
static mut HEAP: [u64; 8] = [0; 8];

/// As a `select` or a timeout holds its future.
enum Maybe<F> {
    Done(u64),
    Waiting(F),
}

impl<F: Future<Output = ()>> Future for Maybe<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        match unsafe { self.get_unchecked_mut() } {
            Self::Waiting(future) => unsafe { Pin::new_unchecked(future) }.poll(context),
            Self::Done(_) => Poll::Ready(()),
        }
    }
}

fn on_heap<F>(future: F) -> Pin<&'static mut F> {
    let place = (&raw mut HEAP).cast::<F>();
    unsafe {
        place.write(future);
        Pin::new_unchecked(&mut *place)
    }
}

// Most places come late, so that no earlier sample has shown their words.
task!(walker, __walker_task, __walker_task_inner_function, 1, |_| for round in 0u32.. {
    plain::wait().await;
    if round > 550 {
        Maybe::Waiting(wrapped::wait()).await;
        pin!(pinned::wait()).await;
    }
    if round > 630 {
        on_heap(boxed::wait()).await;
    }
});

task!(witness, __witness_task, __witness_task_inner_function, 1, |_| loop {
    unsafe { SEES() };
    yield_now().await;
});

fn __cortex_m_rt_SysTick() {}

fn __cortex_m_rt_main() -> ! {
    #[cfg(twins)]
    Executor(&[tick(0, 0), tock(0, 1)]).run();
    #[cfg(places)]
    Executor(&[walker(0, 0), witness(0, 0)]).run();
    #[cfg(not(any(twins, places)))]
    Executor(&[dsp(0, 0), blink(0, 0), blink(1, 1), left(0, 0), right(0, 0), once(0, 0)]).run()
}
