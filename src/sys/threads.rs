//! Threads that cannot outlive the call that starts them.
//!
//! podprep forks, changes its credentials and execs as a program with one thread. `std::thread`
//! would also bring thread names, spawn hooks and a table for reporting stack overflows, none of
//! which is of use here.

use nix::libc::{self, c_void, pthread_t};
use std::mem::MaybeUninit;
use std::ptr;

const STACK_BYTES: usize = 512 * 1024;

type Work<'a> = &'a (dyn Fn() + Sync);

/// Joins when it is dropped, and so also if the caller's own work panics.
struct Thread(pthread_t);

/// Runs `work` on a new thread and on this one, and returns when both have ended. If a limit
/// refuses the thread, it is done without. A panic on the new thread ends the process.
pub fn side_by_side(work: Work<'_>) {
    // SAFETY: the thread is dropped, and so joined, before `work` is.
    let _thread = unsafe { start(&work) };
    work();
}

/// # Safety
///
/// The result must be dropped while `work` is still alive.
unsafe fn start(work: &Work<'_>) -> Option<Thread> {
    let mut attributes = MaybeUninit::uninit();
    let mut thread = MaybeUninit::uninit();
    let argument = ptr::from_ref(work).cast_mut().cast();
    // SAFETY: the attributes are initialised before they are used, and the thread's id is read only
    // if it was written. `run` gets the pointer that it expects, to work that is `Sync`.
    unsafe {
        if libc::pthread_attr_init(attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), STACK_BYTES);
        let error = libc::pthread_create(thread.as_mut_ptr(), attributes.as_ptr(), run, argument);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (error == 0).then(|| Thread(thread.assume_init()))
    }
}

extern "C" fn run(work: *mut c_void) -> *mut c_void {
    // SAFETY: `start` passed a pointer to a `Work` that lives until this thread is joined.
    let work = unsafe { *work.cast::<Work<'_>>() };
    work();
    ptr::null_mut()
}

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: the thread is joinable, and this is its only join.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }
}
