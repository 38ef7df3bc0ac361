//! `--export`, `--set` and `--require`.
//!
//! They are part of staging, so that a variable and a file that come from one Secret come from one
//! generation of it, and so that a run which fails on a variable has published nothing.

use super::content::{Part, SourceFile};
use super::failure;
use super::listing::{Entry, Listing};
use super::resolve::Found;
use super::template::expand_assignment;
use super::text::refuse_utf16;
use super::value::{self, Reader};
use crate::bytes;
use crate::fs::access::FileType;
use crate::plan::{Assignment, Environment, Export, is_shell_name};
use crate::report::{self, Problem, Result, Shown, problem, show};
use nix::errno::Errno;
use std::path::Path;

/// Linux's limit on one variable, with its name, `=` and NUL.
const MAX_VARIABLE_BYTES: u64 = 131_072;
/// No stack limit lets Linux pass on more than this in all.
const MAX_ENVIRONMENT_BYTES: u64 = 6 << 20;

/// What is to be done, in the order of the fields.
#[derive(Default)]
pub struct VariableWork<'a> {
    pub exports: &'a [Export],
    pub assignments: &'a [Assignment],
    pub required: &'a [Vec<u8>],
    /// `--only-for` has skipped the exports and the files that an assignment may need.
    pub skips_unfilled: bool,
}

/// A variable's name and its new value. None removes it.
pub type Change = (Vec<u8>, Option<Vec<u8>>);

struct Variables<'a, 'r> {
    environment: Environment,
    changes: Vec<Change>,
    bytes: u64,
    reader: &'a mut Reader<'r>,
}

impl VariableWork<'_> {
    pub fn is_empty(&self) -> bool {
        self.exports.is_empty() && self.assignments.is_empty() && self.required.is_empty()
    }

    pub fn read(&self, environment: &Environment, reader: &mut Reader<'_>) -> Result<Vec<Change>> {
        if self.is_empty() {
            return Ok(Vec::new());
        }
        let mut variables = Variables {
            environment: environment.clone(),
            changes: Vec::new(),
            bytes: 0,
            reader,
        };
        for export in self.exports {
            match export {
                Export::File { name, file } => {
                    let file = variables.reader.file(file)?;
                    variables.export(name, file)?;
                }
                Export::Indirect { name } => variables.export_indirect(name, environment)?,
                Export::Directory(path) => variables.export_directory(path)?,
            }
        }
        for assignment in self.assignments {
            match expand_assignment(assignment, &variables.environment, variables.reader) {
                Ok(parts) => variables.set(&assignment.name, &parts, "its VALUE")?,
                Err(problem) if self.skips_unfilled => {
                    report::detail(format_args!("skipped, since {}", problem.message));
                }
                Err(problem) => return Err(problem),
            }
        }
        self.check_required(&variables.environment)?;
        Ok(variables.changes)
    }

    fn is_exported_indirectly(&self, wanted: &[u8]) -> bool {
        self.exports.iter().any(|export| match export {
            Export::Indirect { name } => name == wanted,
            _ => false,
        })
    }

    /// Names all that are missing, so that one failed start is enough to learn of them.
    fn check_required(&self, environment: &Environment) -> Result<()> {
        let mut missing = String::new();
        let mut alternatives = String::new();
        for name in self.required {
            if environment.non_empty(name).is_some() {
                continue;
            }
            report::append(&mut missing, ", ", &Shown(name));
            if self.is_exported_indirectly(name) {
                alternatives +=
                    &format!(", or name a file that is not empty in {}_FILE", Shown(name));
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        Err(
            problem!(VariableMissing, "required, but unset or empty: {missing}";
            "give it a value in this container's env (with Docker, -e){alternatives}"),
        )
    }
}

impl Variables<'_, '_> {
    /// The convention of Docker's official images, down to an empty variable counting as unset.
    fn export_indirect(&mut self, name: &[u8], starting: &Environment) -> Result<()> {
        let file_variable = [name, b"_FILE"].concat();
        let Some(path) = starting.non_empty(&file_variable) else {
            return Ok(());
        };
        if starting.non_empty(name).is_some() {
            let name = Shown(name);
            return Err(
                problem!(ExportInvalid, "{name} and {name}_FILE are both set";
                "set only one of them; if the image sets {name}, set it to an empty value"),
            );
        }
        let path = value::absolute(Path::new(path))?;
        let file = self.reader.file_named_by(&Shown(&file_variable), &path)?;
        self.export(name, file)?;
        self.environment.unset(&file_variable);
        self.changes.push((file_variable, None));
        Ok(())
    }

    fn export_directory(&mut self, named: &Path) -> Result<()> {
        let root = match self.reader.sources.resolve(named) {
            Ok(root) if FileType::of(&root.stat) == FileType::Directory => root,
            Ok(_) => return Err(failure::unreadable(named, Errno::ENOTDIR)),
            Err(errno) => return Err(failure::unreadable(named, errno)),
        };
        self.reader.sources.note_root(&root);
        let changes_before = self.changes.len();
        let mut listing = Listing::of(&root.path, self.reader.sources)?;
        while let Some(Entry { path, .. }) = listing.next_entry()? {
            let name = bytes::split_path(&path).1.as_encoded_bytes();
            if !is_shell_name(name) {
                report::detail(format_args!("{} cannot be a variable's name", Shown(name)));
                continue;
            }
            let found = self.resolve_within(&path, &root.path)?;
            if FileType::of(&found.stat) == FileType::Regular {
                let file = self.reader.found(found)?;
                self.export(name, file)?;
            }
        }
        if self.changes.len() == changes_before {
            return Err(
                problem!(SourceEmpty, "--export finds no variable in {}", show(named);
                "no file in it has a name of only letters, digits and _";
                "check the Secret's keys and the mount, or write --export NAME=FILE"),
            );
        }
        Ok(())
    }

    /// Whoever can write the directory could otherwise have root read any file into a variable.
    fn resolve_within(&mut self, path: &Path, root: &Path) -> Result<Found> {
        match self.reader.sources.resolve(path) {
            Ok(found) if found.path.starts_with(root) => Ok(found),
            Ok(found) => Err(problem!(SourceEscapes,
                "{} is a link that leaves {}", show(&failure::as_mounted(path)), show(root);
                "it leads to {}", show(&found.path);
                "remove the link, or export each file by --export NAME=FILE")),
            Err(errno) => Err(failure::unreadable(path, errno)),
        }
    }

    fn export(&mut self, name: &[u8], file: SourceFile) -> Result<()> {
        let source = show(&failure::as_mounted(&file.path)).to_string();
        self.set(name, &[Part::File(file)], &source)
    }

    fn set(&mut self, name: &[u8], parts: &[Part], source: &str) -> Result<()> {
        let overhead = name.len() as u64 + 2;
        let size = parts
            .iter()
            .map(Part::length)
            .fold(overhead, u64::saturating_add);
        if size > MAX_VARIABLE_BYTES {
            let cause = "a variable has at most 131,072 bytes, with its name";
            return Err(unfit(source, name, cause));
        }
        self.bytes += size;
        if self.bytes > MAX_ENVIRONMENT_BYTES || self.changes.len() >= failure::MAX_FILES {
            let cause = "with it, the variables would pass 6 MiB, or 10,000 in number";
            return Err(unfit(source, name, cause));
        }
        let mut value = Vec::new();
        for part in parts {
            match part {
                Part::Bytes(bytes) => value.extend_from_slice(bytes),
                Part::File(file) => {
                    let content = file.read_whole(self.reader.sources)?;
                    if content.contains(&0) {
                        refuse_utf16(&content, &file.path)
                            .map_err(|_| unfit(source, name, "it is UTF-16, with NUL bytes"))?;
                        return Err(unfit(source, name, "it holds a NUL byte"));
                    }
                    value.extend(content);
                }
            }
        }
        self.environment.set(name, &value);
        self.changes.push((name.to_vec(), Some(value)));
        Ok(())
    }
}

fn unfit(source: &str, name: &[u8], cause: &str) -> Problem {
    problem!(ExportInvalid, "{source} cannot be the variable {}", Shown(name);
        "{cause}";
        "save text as UTF-8; stage anything else with --copy, and give the program its path")
}
