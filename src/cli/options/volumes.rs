//! The options that prepare volumes.

use crate::cli::option::{Opt, Section};
use crate::cli::values::Values;
use crate::plan::{Own, Seed, Volumes};
use crate::report::Result;

pub static SECTION: Section = Section {
    title: "Volumes",
    options: &[&OWN.spec, &SEED.spec],
    note: "
  Both take the OPTS owner=, exclude=GLOB and optional (PATH or SRC may be missing). --own also
  takes mode=, dir-mode= and quick (trust a PATH that is already right). --seed also takes
  include=GLOB, or-empty (a missing SRC gives an empty directory) and replace (overwrite files
  that differ; by default, every name that exists stays).
",
};

pub static OWN: Opt<Option<Own>> = Opt::new("own", "PATH[:OPTS]", Own::parse)
    .repeatable()
    .checkable()
    .help("give PATH and all below it to the owner");

pub static SEED: Opt<Seed> = Opt::new("seed", "SRC:DST[:OPTS]", Seed::parse)
    .repeatable()
    .checkable()
    .help("copy the image's files to a volume that lacks them");

pub fn read(values: &Values) -> Result<Volumes> {
    let owned = values.all(&OWN)?;
    Ok(Volumes {
        without_path: owned.iter().filter(|own| own.is_none()).count(),
        owned: owned.into_iter().flatten().collect(),
        seeded: values.all(&SEED)?,
    })
}
