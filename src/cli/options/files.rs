//! The options that stage files.

use super::environment::EXPORT;
use crate::cli::option::{Opt, Section};
use crate::cli::values::Values;
use crate::plan::{self, Destination, FileOptions, Files, Glob, Rule, UserSpec};
use crate::report::Result;

pub static SECTION: Section = Section {
    title: "Files",
    options: &[
        &COPY.spec,
        &CONCAT.spec,
        &TEMPLATE.spec,
        &MKDIR.spec,
        &MODE.spec,
        &DIR_MODE.spec,
        &OWNER.spec,
    ],
    note: "
  OPTS is a comma list of mode=, dir-mode=, owner=, include=GLOB, exclude=GLOB and these words:
    optional  SRC may be missing or empty
    text      drop a BOM, turn CRLF into LF, and end in a newline
    follow    let links lead out of SRC
    envsubst  fill in $NAME and ${NAME} in a template, and drop .template from its name
    atomic    make the keys links that all change at once; atomic=false makes real files
  DST may begin with ~/, the home. run keeps the copies of a Kubernetes volume up to date;
  prepare does so only with --watch.
",
};

pub static COPY: Opt<Rule> = Opt::new("copy", "SRC:DST[:OPTS]", Rule::parse_copy)
    .repeatable()
    .checkable()
    .help("copy a directory's contents, or one file");

pub static CONCAT: Opt<Rule> = Opt::new("concat", "SRC,SRC:DST[:OPTS]", Rule::parse_concat)
    .repeatable()
    .checkable()
    .help("join files, or a directory's, ending each in a newline");

pub static TEMPLATE: Opt<Rule> = Opt::new("template", "SRC:DST[:OPTS]", Rule::parse_template)
    .repeatable()
    .checkable()
    .help("copy, filling in ${file:PATH} and ${env:NAME}");

static MKDIR: Opt<(Destination, FileOptions)> = Opt::new("mkdir", "DIR[:OPTS]", plan::parse_mkdir)
    .repeatable()
    .checkable()
    .help("make a directory that the owner can write");

static MODE: Opt<(Option<Glob>, u32)> = Opt::new("mode", "[GLOB=]MODE", plan::parse_glob_mode)
    .repeatable()
    .help("give staged files this mode, in octal [0400]");

static DIR_MODE: Opt<u32> = Opt::new("dir-mode", "MODE", |word| {
    plan::parse_directory_mode(&word.value()?)
})
.help("give new directories this mode [0700]");

static OWNER: Opt<UserSpec> = Opt::new("owner", "USER[:GROUP]", UserSpec::parse)
    .help("give files to this owner [whom CMD runs as]");

pub fn read(values: &Values) -> Result<Files> {
    let mut files = Files::default();
    for option in [&COPY, &CONCAT, &TEMPLATE] {
        files.rules.extend(values.all(option)?);
    }
    files.directories = values.all(&MKDIR)?;
    files.exports = values.all(&EXPORT)?;
    for (glob, mode) in values.all(&MODE)? {
        match glob {
            Some(glob) => files.glob_modes.push((glob, mode)),
            None => files.mode = Some(mode),
        }
    }
    files.dir_mode = values.last(&DIR_MODE)?;
    files.owner = values.last(&OWNER)?;
    Ok(files)
}
