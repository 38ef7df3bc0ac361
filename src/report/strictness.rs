//! Which warnings end a run: `--deny`, less `--allow`.

use super::kind::Kind;
use super::log;
use super::problem::{Problem, Result};

/// The set of warnings that count as errors. A step is given one only until CMD starts: after
/// that, no warning is worth ending CMD for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Strictness(u128);

const _: () = assert!(Kind::ALL.len() <= u128::BITS as usize);

impl Strictness {
    /// Every warning is only logged.
    pub const NONE: Strictness = Strictness(0);

    pub fn new(denied: &[Kind], allowed: &[Kind]) -> Strictness {
        Strictness(bits(denied) & !bits(allowed))
    }

    pub fn denies(self, kind: Kind) -> bool {
        self.0 & bits(&[kind]) != 0
    }

    /// Logs the warning, or returns it as an error if it is denied.
    pub fn warn(self, problem: Problem) -> Result<()> {
        if self.denies(problem.kind) {
            let name = problem.kind.name();
            return Err(problem.with_other_fix(format_args!("accept it with --allow {name}")));
        }
        log::warn(problem);
        Ok(())
    }
}

/// For a warning that is an error unless `--allow` names it.
pub fn refuse(problem: Problem) -> Result<()> {
    if log::is_allowed(problem.kind) {
        return Ok(());
    }
    Err(problem)
}

fn bits(kinds: &[Kind]) -> u128 {
    kinds.iter().fold(0, |bits, kind| bits | 1 << *kind as u32)
}
