//! What the spec gives grounds to suspect, where nothing is proved. The program's last words only
//! put the suspects in order.

use crate::posix::Path;
use std::cmp::Reverse;

use super::{Explained, access, identity, image, keys};
use crate::plugin::why::case::Case;
use crate::plugin::why::complaint::{Complaint, Errno};
use crate::plugin::why::cure::Diagnosis;
use crate::plugin::why::log::Log;

const OF_READ_ONLY: &[&str] = &["read-only", "readonly", "temp", "tmp"];
const OF_STORAGE: &[&str] = &["denied", "permission", "database", "data", "lock", "writ"];
const OF_PASSWD: &[&str] = &["user", "uid", "login", "passwd", "home", "null input: name"];
const OF_KEYS: &[&str] = &["key", "secret", "cert", "credential", "token", "mode"];

/// A suspect whose path or errno the last words give counts as much as this many hints.
const NAMED: usize = 3;

pub fn of(case: &Case, log: &Log) -> Vec<Explained> {
    let Some(container) = case.container() else {
        return Vec::new();
    };
    let words = Complaint::of(&Vec::from_iter(log.last_words.iter().map(String::as_str)));
    let is_unprivileged = case.uid().map_or(container.is_non_root, |uid| uid != 0);
    let mut suspects: Vec<(usize, Explained)> = Vec::new();
    let count = |hints: &[&str]| hints.iter().filter(|hint| words.says(&[hint])).count();
    let mut add = |weight: usize, found: Option<Explained>| {
        suspects.extend(found.map(|(rule, diagnosis)| (weight, (rule, in_doubt(diagnosis)))));
    };
    let refusing = |errno: Errno, path: &Path| {
        let complaint = &Complaint::supposed(errno, path);
        access::judge(&Case { complaint, ..*case })
    };
    let weight_if_named = |top: &Path| {
        let mut paths = words.paths.iter();
        if paths.any(|path| Path::new(path).starts_with(top)) {
            NAMED
        } else {
            0
        }
    };
    let is_denied = words.errno == Some(Errno::Denied);

    for mounted in case.mounts() {
        let path = mounted.mount.path;
        if mounted.is_storage() && !mounted.mount.is_read_only && is_unprivileged {
            let found = refusing(Errno::Denied, path);
            add(
                count(OF_STORAGE) + weight_if_named(path),
                found.filter(|_| case.pod.fs_group.is_none() || is_denied),
            );
        }
    }
    let in_image = words.path().filter(|path| case.mount_of(path).is_none());
    if container.has_read_only_root {
        let tmp = Some(Path::new("/tmp")).filter(|tmp| case.mount_of(tmp).is_none());
        let cause = "the root is read-only, and most programs write somewhere".to_owned();
        let diagnosis = match tmp {
            Some(tmp) => image::make_writable(case, format!("{cause}, such as in /tmp"), tmp),
            None => Some(Diagnosis::new(
                cause,
                "mount an emptyDir where this one does",
            )),
        };
        let is_told = words.errno == Some(Errno::ReadOnly);
        add(
            count(OF_READ_ONLY) + if is_told { NAMED } else { 0 },
            diagnosis.map(|it| ("read-only-root", it)),
        );
    }
    if container.uid.is_some_and(|uid| uid != 0) {
        let cause = format!("the image's files were not made for {}", case.user());
        let advice = "name the directory that the program writes in podprep/writable";
        let unplaced = ("image-path-unwritable", Diagnosis::new(cause, advice));
        let placed = in_image.and_then(|path| refusing(Errno::Denied, path));
        if case.mount_of(Path::new("/etc/passwd")).is_none() {
            let diagnosis = identity::no_passwd_entry(case);
            add(
                count(OF_PASSWD),
                diagnosis.map(|it| ("passwd-entry-missing", it)),
            );
        }
        if !container.has_read_only_root {
            add(count(OF_STORAGE), placed.or(Some(unplaced)));
        }
    }
    for mounted in case
        .mounts()
        .into_iter()
        .filter(|it| it.volume.holds_secrets())
    {
        let complaint = &Complaint::supposed(Errno::Denied, mounted.mount.path);
        let case = Case { complaint, ..*case };
        let closed = keys::unreadable(&case, mounted).map(|it| ("secret-unreadable", it));
        let open = || keys::too_open(&case).map(|it| ("secret-too-open", it));
        add(
            count(OF_KEYS) + weight_if_named(mounted.mount.path),
            closed.or_else(open),
        );
    }
    suspects.sort_by_key(|(weight, _)| Reverse(*weight));
    suspects.into_iter().map(|(_, found)| found).collect()
}

fn in_doubt(mut diagnosis: Diagnosis) -> Diagnosis {
    diagnosis.cause = format!("perhaps {}", diagnosis.cause);
    diagnosis
}
