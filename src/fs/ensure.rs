//! `--mkdir`, and the making of a home.

use super::handle::{Handle, SETGID};
use super::policy::DirPolicy;
use super::retry::{Attempt, with_retries};
use super::umask::without_umask;
use super::{access, failure, guard, walk};
use crate::report::{Result, attributes, problem, show};
use caps::Capability;
use nix::errno::Errno;
use std::path::Path;

/// `--mkdir`: the directory has this mode and owner afterwards, even if it existed.
pub fn make_directory(path: &Path, mode: u32, policy: DirPolicy) -> Result<Handle> {
    without_umask(|| {
        with_retries(|| {
            let directory = reach(path, mode, policy)?;
            repair(&directory, mode, policy)?;
            Ok(directory)
        })
    })
}

/// Creates the directory if it is missing, and returns whose it is.
pub fn make_home(path: &Path, policy: DirPolicy) -> Result<u32> {
    let mode = policy.dir_mode | 0o700;
    Ok(without_umask(|| with_retries(|| reach(path, mode, policy)))?.uid())
}

/// `check`'s counterpart of `make_directory`.
pub fn verify_directory(path: &Path, mode: u32, policy: DirPolicy) -> Result<Handle> {
    let directory = reach(path, mode, policy)?;
    if !is_as_asked(&directory, mode, policy) {
        let uid = policy.owner.uid;
        return Err(failure::wrong_owner_or_mode(
            path,
            &attributes(&directory.stat),
            mode,
            uid,
        ));
    }
    Ok(directory)
}

fn reach(path: &Path, mode: u32, policy: DirPolicy) -> Attempt<Handle> {
    walk::locate(path, policy)?.0.create(mode, policy)
}

/// An inherited setgid bit is kept, so that the volume's group still decides.
fn is_as_asked(directory: &Handle, mode: u32, policy: DirPolicy) -> bool {
    let gid = policy.owner.group(directory.inherited_group());
    directory.mode() == mode | directory.mode() & SETGID
        && directory.uid() == policy.owner.uid
        && gid.is_none_or(|gid| gid == directory.stat.st_gid)
}

fn repair(directory: &Handle, mode: u32, policy: DirPolicy) -> Attempt<()> {
    let (path, stat) = (&directory.path, &directory.stat);
    let refused = |errno| match errno {
        Errno::EPERM if !access::has_capability(Capability::CAP_CHOWN) => problem!(OwnerRefused,
            "{} cannot change the owner and mode of {}", access::who(), show(path);
            "it is {}", attributes(stat);
            "name a new subdirectory, as a volume's own root is root's; \
             or run as root with capabilities.add: [CHOWN] (with Docker, --cap-add CHOWN)")
        .into(),
        _ => failure::owner_refused(path, errno, policy),
    };
    let mode = mode | stat.st_mode & SETGID;
    if directory.mode() != mode {
        guard::set_mode(directory, mode, policy).map_err(refused)?;
    }
    let gid = policy.owner.group(directory.inherited_group());
    guard::give(directory, stat, policy.owner.uid, gid).map_err(refused)
}
