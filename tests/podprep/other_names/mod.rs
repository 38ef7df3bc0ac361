//! podprep as gosu, su-exec, tini and dumb-init.
//!
//! A case states what must happen, and runs twice: with a link to podprep, and with Debian's
//! program. So each expectation is known to be the original's behaviour too.

macro_rules! on_both {
    ($name:literal: $($(#[$needs:meta])* $case:ident,)*) => {
        mod of_podprep {
            $(#[test] $(#[$needs])* fn $case() {
                super::$case(&super::Program::podprep($name))
            })*
        }
        mod of_debian {
            $(#[test] #[ignore = "needs root and Debian's program: tests/all"] fn $case() {
                super::$case(&super::Program::debian($name))
            })*
        }
    };
}

mod dumb_init;
mod gosu;
mod program;
mod su_exec;
mod tini;
