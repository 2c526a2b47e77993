//! An executor with the names and the layout by which fpprof knows embassy's.

#![no_std]

pub mod raw {
    use core::cell::{Cell, UnsafeCell};
    use core::mem::MaybeUninit;
    use core::pin::Pin;
    use core::task::{Context, RawWaker, RawWakerVTable, Waker};

    #[cfg(target_has_atomic = "8")]
    struct State {
        spawned: Cell<bool>,
        run_queued: Cell<bool>,
    }

    #[cfg(target_has_atomic = "8")]
    impl State {
        fn get(&self) -> (bool, bool) {
            (self.spawned.get(), self.run_queued.get())
        }
        fn set(&self, spawned: bool, queued: bool) {
            self.spawned.set(spawned);
            self.run_queued.set(queued);
        }
    }

    #[cfg(not(target_has_atomic = "8"))]
    struct State {
        state: Cell<u8>,
    }

    #[cfg(not(target_has_atomic = "8"))]
    impl State {
        fn get(&self) -> (bool, bool) {
            (self.state.get() & 1 != 0, self.state.get() & 2 != 0)
        }
        fn set(&self, spawned: bool, queued: bool) {
            self.state.set(u8::from(spawned) | u8::from(queued) << 1);
        }
    }

    pub struct TaskHeader {
        poll_fn: Cell<Option<unsafe fn(&'static TaskHeader)>>,
        state: State,
    }

    impl TaskHeader {
        /// A call, as it is without LTO, through which the task's address must be followed.
        #[inline(never)]
        fn as_ptr(&self) -> *const () {
            (&raw const *self).cast()
        }
    }

    struct UninitCell<T>(MaybeUninit<UnsafeCell<T>>);

    #[repr(C)]
    pub struct TaskStorage<F> {
        raw: TaskHeader,
        future: UninitCell<F>,
    }

    static VTABLE: RawWakerVTable =
        RawWakerVTable::new(|task| RawWaker::new(task, &VTABLE), wake, wake, |_| ());

    unsafe fn wake(task: *const ()) {
        let state = unsafe { &(*task.cast::<TaskHeader>()).state };
        state.set(state.get().0, true);
        unsafe { core::arch::asm!("sev") };
    }

    impl<F: Future + 'static> TaskStorage<F> {
        unsafe fn poll(task: &'static TaskHeader) {
            let this = unsafe { &*task.as_ptr().cast::<Self>() };
            let future = UnsafeCell::raw_get(this.future.0.as_ptr());
            let waker = unsafe { Waker::new(task.as_ptr(), &VTABLE) };
            let future = unsafe { Pin::new_unchecked(&mut *future) };
            if future.poll(&mut Context::from_waker(&waker)).is_ready() {
                this.raw.state.set(false, false);
            }
        }
    }

    /// Only bytes, as on stable Rust, where a static cannot name the type of a future.
    #[repr(align(4))]
    pub struct Pool<const BYTES: usize>(UnsafeCell<[u8; BYTES]>);
    unsafe impl<const BYTES: usize> Sync for Pool<BYTES> {}

    pub const fn storage_size<F>(_: fn(u32) -> F) -> usize {
        size_of::<TaskStorage<F>>()
    }

    impl<const BYTES: usize> Pool<BYTES> {
        pub const fn new() -> Self {
            Self(UnsafeCell::new([0; BYTES]))
        }

        pub fn spawn<F: Future + 'static>(&self, index: usize, future: F) -> &'static TaskHeader {
            let task = unsafe { &*self.0.get().cast::<TaskStorage<F>>().add(index) };
            unsafe { UnsafeCell::raw_get(task.future.0.as_ptr()).write(future) };
            task.raw.poll_fn.set(Some(TaskStorage::<F>::poll));
            task.raw.state.set(true, true);
            &task.raw
        }
    }

    pub struct Executor<'a>(pub &'a [&'static TaskHeader]);

    impl Executor<'_> {
        pub fn poll(&self) {
            for task in core::hint::black_box(self.0) {
                if task.state.get() == (true, true) {
                    task.state.set(true, false);
                    unsafe { task.poll_fn.get().unwrap_unchecked()(task) };
                }
            }
        }

        pub fn run(&self) -> ! {
            loop {
                self.poll();
                unsafe { core::arch::asm!("wfe") };
            }
        }
    }
}
