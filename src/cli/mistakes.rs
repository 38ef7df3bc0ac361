//! What to say of a flag or a variable that podprep does not know.

use super::option::{Spec, VARIABLE_PREFIX, has_prefix};
use super::options;
use crate::bytes;
use crate::posix::OsBytes;
use crate::report::{Problem, Shown, problem, show};
use std::ffi::OsStr;

/// No option's name is nearly this long, and the comparison takes time for each byte.
const MAX_COMPARED_BYTES: usize = 64;

/// What the shell and other tools call a job, and podprep's option for it.
const SYNONYMS: [(&str, &str); 14] = [
    ("cd", "workdir"),
    ("chdir", "workdir"),
    ("chmod", "mode"),
    ("chown", "own"),
    ("cp", "copy"),
    ("cwd", "workdir"),
    ("env", "set"),
    ("envsubst", "template"),
    ("gid", "user"),
    ("group", "user"),
    ("perms", "mode"),
    ("uid", "user"),
    ("wait-for", "wait"),
    ("working-dir", "workdir"),
];

pub fn unknown_flag(written: &str) -> Problem {
    let (flag, after_space) = bytes::cut(written.as_bytes(), b' ');
    let typed = flag.strip_prefix(b"--").unwrap_or(flag);
    let flag = Shown(flag);
    let see_help = "see --help; CMD's own options go after CMD";
    let Some(spec) = nearest(typed) else {
        return problem!(Usage, "unknown option {flag}"; "{see_help}");
    };
    let name = spec.name;
    if after_space.is_some() {
        return problem!(Usage, "{flag} and its value are one argument, with a space in it";
            "write --{name}=VALUE");
    }
    if typed == name.as_bytes() {
        let commands: Vec<&str> = spec.commands.iter().map(|command| command.name()).collect();
        return problem!(Usage, "this command has no --{name}";
            "it is an option of: podprep {}", commands.join(", "));
    }
    problem!(Usage, "unknown option {flag}"; "did you mean --{name}? Otherwise {see_help}")
}

pub fn is_own_variable(name: &OsStr) -> bool {
    has_prefix(name) && options::all().any(|option| option.has_variable(name))
}

/// For a `PODPREP_*` that is no option.
pub enum UnknownVariable {
    /// It is within two edits of one that is.
    Mistyped(Problem),
    Other(Problem),
}

pub fn unknown_variable(name: &OsStr) -> Option<UnknownVariable> {
    let typed = name.as_bytes().strip_prefix(VARIABLE_PREFIX.as_bytes())?;
    if is_service_link(name.as_bytes()) || is_own_variable(name) {
        return None;
    }
    let distance = |variable: &String| edit_distance(name.as_bytes(), variable.as_bytes());
    let specs = options::all().filter(|spec| spec.name != "help");
    if typed.len() <= MAX_COMPARED_BYTES
        && let Some(meant) = specs.map(Spec::variable).min_by_key(distance)
        && distance(&meant) <= 2
    {
        return Some(UnknownVariable::Mistyped(
            problem!(UnknownVariable, "{} is not an option of podprep", show(name);
                "did you mean {meant}? If it is not for podprep, add --allow unknown-variable"),
        ));
    }
    let fix = match nearest(typed) {
        Some(spec) => format!("did you mean {}?", spec.variable()),
        None => "remove it; podprep run --help lists the options".to_owned(),
    };
    Some(UnknownVariable::Other(
        problem!(UnknownVariable, "{} is not an option of podprep, and is ignored", show(name);
            "{fix}"),
    ))
}

/// Kubernetes makes such variables for each Service whose name begins with podprep.
fn is_service_link(name: &[u8]) -> bool {
    name.ends_with(b"_SERVICE_HOST") || name.ends_with(b"_PORT") || bytes::contains(name, b"_PORT_")
}

/// The option that `typed` is likely to mean, whatever its case and separators.
fn nearest(typed: &[u8]) -> Option<&'static Spec> {
    let normalise = |byte: &u8| match byte {
        b'_' => b'-',
        letter => letter.to_ascii_lowercase(),
    };
    let typed: Vec<u8> = typed
        .iter()
        .take(MAX_COMPARED_BYTES)
        .map(normalise)
        .collect();
    let synonym = SYNONYMS.iter().find(|(word, _)| word.as_bytes() == typed);
    let typed = synonym.map_or(typed.as_slice(), |(_, name)| name.as_bytes());
    let distance = |spec: &&Spec| edit_distance(typed, spec.name.as_bytes());
    let nearest = options::all().min_by_key(distance)?;
    // A slip of the fingers changes a letter or two. Further off, a guess would mislead.
    let max_distance = if typed.len() < 4 { 1 } else { 2 };
    (distance(&nearest) <= max_distance).then_some(nearest)
}

/// Levenshtein's distance, keeping one row of its table.
fn edit_distance(one: &[u8], other: &[u8]) -> usize {
    let mut row: Vec<usize> = (0..=other.len()).collect();
    for byte in one {
        let mut diagonal = row[0];
        row[0] += 1;
        for (index, other_byte) in other.iter().enumerate() {
            let replaced = diagonal + usize::from(other_byte != byte);
            diagonal = row[index + 1];
            row[index + 1] = replaced.min(diagonal + 1).min(row[index] + 1);
        }
    }
    row[other.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_distance_counts_insertions_deletions_and_replacements() {
        for (one, other, distance) in [
            ("copy", "copy", 0),
            ("cpy", "copy", 1),
            ("kitten", "sitting", 3),
            ("", "own", 3),
        ] {
            assert_eq!(edit_distance(one.as_bytes(), other.as_bytes()), distance);
            assert_eq!(edit_distance(other.as_bytes(), one.as_bytes()), distance);
        }
    }
}
