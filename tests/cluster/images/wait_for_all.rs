//! An app that ends only when it has no child left, as `1 while wait != -1` does.

unsafe extern "C" {
    fn wait(status: *mut i32) -> i32;
}

fn main() {
    std::process::Command::new("true").spawn().unwrap();
    // SAFETY: `wait` takes a null pointer.
    while unsafe { wait(std::ptr::null_mut()) } != -1 {}
}
