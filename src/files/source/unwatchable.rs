//! Sources that a watch will never see change.

use super::failure::as_mounted;
use super::resolve::Sources;
use crate::bytes;
use crate::fs::access::{self, FileType};
use crate::plan::{Export, Plan};
use crate::report::{Result, Strictness, problem, show};
use std::path::Path;

pub fn warn_if_never_changing(plan: &Plan, strictness: Strictness) -> Result<()> {
    let files = &plan.files;
    // One that only a template uses is read again with the template.
    let reaches_cmd = |export: &&Export| match export {
        Export::File { name, .. } | Export::Indirect { name } => !plan.variables.unsets(name),
        Export::Directory(_) => true,
    };
    let exports = files
        .exports
        .iter()
        .filter(|_| plan.supervision.has_command);
    for export in exports.filter(reaches_cmd) {
        strictness.warn(
            problem!(NeverChanges, "--watch cannot renew --export {}", export.label();
            "a variable is fixed when CMD starts";
            "stage the file with --copy, and have the program read it again"),
        )?;
    }
    let mounts = access::read_up_to(Path::new("/proc/self/mountinfo"), 4 << 20).unwrap_or_default();
    for path in files.rules.iter().flat_map(|rule| rule.origin.paths()) {
        let Ok(found) = Sources::default().resolve(path) else {
            continue;
        };
        let is_file = FileType::of(&found.stat) == FileType::Regular;
        if bytes::split(&mounts, b'\n').any(|line| is_sub_path_mount(line, &found.path, is_file)) {
            strictness.warn(problem!(NeverChanges,
                "--watch will not see {} change", show(&as_mounted(&found.path));
                "it is a subPath mount, which the kubelet never updates";
                "mount the whole volume, and name the key in SRC"))?;
        }
    }
    Ok(())
}

/// Whether a line of `mountinfo` mounts this file, or part of a generation at or above it.
fn is_sub_path_mount(line: &[u8], path: &Path, is_file: bool) -> bool {
    let mut fields = bytes::split(line, b' ').skip(3);
    let Some((root, mount_point)) = fields.next().zip(fields.next()) else {
        return false;
    };
    let mount_point = bytes::as_path(mount_point);
    is_file && path == mount_point
        || path.starts_with(mount_point) && bytes::contains(root, b"/..2")
}
