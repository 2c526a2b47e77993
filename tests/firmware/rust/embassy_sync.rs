//! A mutex with the names by which fpprof knows embassy's. It wakes no waiter.

#![no_std]

pub mod mutex {
    use core::cell::Cell;
    use core::future::poll_fn;
    use core::task::Poll;

    pub struct Mutex(Cell<bool>);
    unsafe impl Sync for Mutex {}

    pub struct MutexGuard<'a, T> {
        mutex: &'a Mutex,
        _value: T,
    }

    impl Mutex {
        pub const fn new() -> Self {
            Self(Cell::new(false))
        }

        pub fn lock(&self) -> impl Future<Output = MutexGuard<'_, ()>> {
            poll_fn(move |_| match self.0.replace(true) {
                true => Poll::Pending,
                false => Poll::Ready(MutexGuard { mutex: self, _value: () }),
            })
        }
    }

    impl<T> Drop for MutexGuard<'_, T> {
        fn drop(&mut self) {
            self.mutex.0.set(false);
        }
    }
}
