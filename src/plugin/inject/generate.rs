//! The containers, volumes and mounts that `inject` adds.

use serde_json::{Value, json};

use super::added::{COPIES, HOME, ROOT, SOURCES, TOKEN_DIRECTORY, TOOLS};
use super::image_files::{Home, Preparer};
use super::options::Options;
use super::request::Request;
use super::resources::Need;
use super::staging::{CopyOptions, Stager, Staging};
use crate::plugin::error::Invalid;
use crate::plugin::model::limits::Limits;
use crate::plugin::model::{Container, Pod};
use crate::plugin::yaml::Node;

const BINARY_IN_IMAGE: &str = "/podprep";

/// A file takes a whole page, podprep stages at most 10,000, and a refresh holds old beside new.
/// Only what is used costs memory.
const COPIES_SIZE: &str = "96Mi";
const TOOLS_SIZE: &str = "8Mi";

/// With SETUID, root acts as the owner in a directory that the app is using. Pod Security
/// `baseline` allows both.
const GIVING_AND_ENTERING: &[&str] = &["CHOWN", "SETUID"];

/// A container, and the emptyDir of its name.
pub struct Addition<'a> {
    pub name: &'a str,
    pub model: &'a Container<'a>,
    pub runs_in_app_image: bool,
    pub container: Node,
    pub volume: Node,
}

pub struct Generator<'a> {
    pub pod: &'a Pod<'a>,
    pub request: &'a Request,
    pub staging: &'a Staging<'a>,
    pub options: &'a Options,
    pub limits: &'a Limits<'a>,
    /// The installer's name.
    pub installer: &'a str,
}

/// What the three kinds of container differ in.
struct Outline<'a> {
    name: &'a str,
    model: &'a Container<'a>,
    runs_in_app_image: bool,
    /// With any, it runs as root.
    capabilities: &'a [&'a str],
    args: Vec<String>,
    /// With these arguments for its startup probe, it stays as a native sidecar.
    probe: Option<Vec<String>>,
    mounts: Vec<Node>,
    staged_volumes: usize,
    empty_dir: Value,
}

impl<'a> Generator<'a> {
    pub fn installer(&self, model: &'a Container<'a>) -> Result<Addition<'a>, Invalid> {
        let mut addition = self.build(Outline {
            name: self.installer,
            model,
            runs_in_app_image: false,
            capabilities: &[],
            args: vec!["install".into(), "--no-env".into(), installed_binary()],
            probe: None,
            mounts: vec![mount(self.installer, TOOLS, None, Access::ReadWrite)],
            staged_volumes: 1,
            empty_dir: json!({ "medium": "Memory", "sizeLimit": TOOLS_SIZE }),
        })?;
        // With no uid stated it runs as the USER of podprep's image, whatever the app's may be.
        if model.uid.is_none()
            && let Some(context) = addition.container.get_mut("securityContext")
        {
            context.set("runAsNonRoot", json!(true));
        }
        Ok(addition)
    }

    pub fn stager(&self, stager: &'a Stager<'a>) -> Result<Addition<'a>, Invalid> {
        let mut flags = vec!["--no-env".to_owned()];
        flags.extend(stager.owner.map(|owner| format!("--owner={owner}")));
        let mut mounts = vec![mount(&stager.name, COPIES, None, Access::ReadWrite)];
        for volume in &stager.volumes {
            // Each gets a directory of its own, since the root of an emptyDir is root's and open to
            // all. With --mkdir and `optional`, an empty Secret is an empty directory.
            let source = format!("{SOURCES}/{volume}");
            let copy = format!("{COPIES}/{volume}");
            let CopyOptions { mode, is_atomic } = self.staging.copies[volume];
            // Whoever may read the files may enter their directory.
            let readers = mode & 0o044;
            let dir_mode = 0o700 | readers | (readers >> 2);
            flags.push(format!("--mkdir={copy}:mode={dir_mode:04o}"));
            flags.push(format!(
                "--copy={source}:{copy}:optional,mode={mode:04o},dir-mode={dir_mode:04o},\
                 atomic={is_atomic}"
            ));
            mounts.push(mount(volume, &source, None, Access::ReadOnly));
        }
        let args = vec!["prepare".to_owned()];
        let mut probe = None;
        if self.request.watches() {
            flags.insert(0, "--watch".to_owned());
            probe = Some([vec!["check".to_owned()], flags.clone()].concat());
        }
        self.build(Outline {
            name: &stager.name,
            model: stager.model,
            runs_in_app_image: stager.runs_in_app_image(),
            capabilities: match stager.owner {
                None => &[],
                Some(_) if self.request.watches() => GIVING_AND_ENTERING,
                Some(_) => &["CHOWN"],
            },
            args: [args, flags].concat(),
            probe,
            mounts,
            staged_volumes: stager.volumes.len(),
            empty_dir: json!({ "medium": "Memory", "sizeLimit": COPIES_SIZE }),
        })
    }

    pub fn preparer(&self, preparer: &'a Preparer<'a>) -> Result<Addition<'a>, Invalid> {
        let mut args = vec!["prepare".to_owned(), "--no-env".to_owned()];
        if preparer.home != Home::Untouched {
            args.push(format!("--passwd={ROOT}/etc"));
        }
        args.extend(preparer.owner.map(|owner| format!("--owner={owner}")));
        if preparer.home == Home::Found {
            args.push(format!("--home={HOME}"));
            let volumes = preparer.writable.iter().chain(&preparer.mounted);
            let volumes = [HOME].into_iter().chain(volumes.map(String::as_str));
            args.extend(volumes.map(|path| format!("--keep-home={path}")));
        }
        for path in &preparer.writable {
            // For a path that the image lacks, the kubelet would make a directory of root's.
            args.push(format!(
                "--seed={path}:{ROOT}/files{path}:optional,or-empty"
            ));
        }
        let mut addition = self.build(Outline {
            name: &preparer.name,
            model: preparer.model,
            runs_in_app_image: true,
            capabilities: preparer.owner.map_or(&[], |_| GIVING_AND_ENTERING),
            args,
            probe: None,
            mounts: vec![mount(&preparer.name, ROOT, None, Access::ReadWrite)],
            staged_volumes: 1,
            empty_dir: json!({}),
        })?;
        // To tell whether the app can write its home, it needs the same view of the image.
        if preparer.home == Home::Found
            && !preparer.model.has_read_only_root
            && let Some(context) = addition.container.get_mut("securityContext")
        {
            context.set("readOnlyRootFilesystem", json!(false));
        }
        // Without --home, a new passwd entry gets the inherited one.
        match preparer.home {
            Home::Stated(home) => addition.container.set("env", vec![home_variable(home)]),
            Home::Untouched | Home::Found => addition.container.remove("env"),
        }
        Ok(addition)
    }

    /// If an earlier run made this container, fields that are not set here stay as they are.
    fn build(&self, outline: Outline<'a>) -> Result<Addition<'a>, Invalid> {
        let name = outline.name;
        let model = outline.model;
        let mut container = match self.pod.containers.iter().find(|c| c.name == name) {
            Some(earlier) => earlier.node.clone(),
            None => named(name),
        };
        let mut mounts = outline.mounts;
        let mut command = vec![BINARY_IN_IMAGE.to_owned()];
        if outline.runs_in_app_image {
            command = vec![installed_binary()];
            mounts.push(mount(self.installer, TOOLS, None, Access::ReadOnly));
            container.set("image", model.image);
            container.set_or_remove("imagePullPolicy", model.pull_policy);
            // The image's WORKDIR may be a volume that only the app mounts.
            container.set("workingDir", "/");
        } else {
            container.set("image", self.options.image.as_str());
            container.set("imagePullPolicy", pull_policy_beside(model));
            container.remove("workingDir");
        }
        // Admission gives the service account's token to each container that has nothing mounted
        // in its place. No volume's name begins with a dot, so this directory stays empty.
        mounts.push(mount(
            name,
            TOKEN_DIRECTORY,
            Some(".no-token"),
            Access::ReadOnly,
        ));

        container.set("command", json!(command));
        container.set("args", json!(outline.args));
        let is_sidecar = outline.probe.is_some();
        // Later containers wait for a native sidecar's startupProbe, and for nothing else.
        let probe = outline.probe.map(|args| {
            json!({
                "exec": { "command": ([command, args].concat()) },
                "periodSeconds": 1,
                "timeoutSeconds": 5,
                "failureThreshold": 120,
            })
        });
        container.set_or_remove("restartPolicy", is_sidecar.then_some("Always"));
        container.set_or_remove("startupProbe", probe);
        let need = Need {
            model: model.node,
            spec: self.pod.spec,
            is_sidecar,
            volumes: outline.staged_volumes,
        };
        let resources = self.options.resources.for_container(&need, self.limits);
        container.set_or_remove("resources", resources);
        container.set(
            "securityContext",
            security_context(model, outline.capabilities)?,
        );
        container.set("volumeMounts", mounts);

        let mut volume = named(name);
        volume.set("emptyDir", outline.empty_dir);
        Ok(Addition {
            name,
            model,
            runs_in_app_image: outline.runs_in_app_image,
            container,
            volume,
        })
    }
}

/// What the app mounts of its preparer's volume. An outer path comes before one inside it.
pub fn mounts_from(preparer: &Preparer) -> Vec<Node> {
    let volume = preparer.name.as_str();
    let mut mounts = Vec::new();
    for path in &preparer.writable {
        mounts.push(mount(
            volume,
            path,
            Some(&format!("files{path}")),
            Access::ReadWrite,
        ));
    }
    if preparer.home == Home::Found {
        mounts.push(mount(volume, HOME, Some("home"), Access::ReadWrite));
    }
    for file in &preparer.account_files {
        mounts.push(mount(
            volume,
            file,
            file.strip_prefix('/'),
            Access::ReadOnly,
        ));
    }
    mounts
}

fn home_variable(home: &str) -> Node {
    let mut variable = named("HOME");
    variable.set("value", home);
    variable
}

/// A cluster that demands `Always` of the app demands it of podprep. The policy sees a pod with its
/// defaults filled in, so the default counts here too.
fn pull_policy_beside(model: &Container) -> &'static str {
    if model.always_pulls() {
        "Always"
    } else {
        "IfNotPresent"
    }
}

fn installed_binary() -> String {
    format!("{TOOLS}/podprep")
}

fn named(name: &str) -> Node {
    json!({ "name": name }).into()
}

#[derive(PartialEq)]
enum Access {
    ReadOnly,
    ReadWrite,
}

fn mount(volume: &str, path: &str, sub_path: Option<&str>, access: Access) -> Node {
    let is_read_only = access == Access::ReadOnly;
    let mut mount = named(volume);
    mount.set("mountPath", path);
    mount.set_or_remove("subPath", sub_path);
    if is_read_only {
        mount.set("readOnly", json!(true));
    }
    mount
}

/// The model's user and SELinux label, with no privilege but these capabilities.
fn security_context(model: &Container, capabilities: &[&str]) -> Result<Node, Invalid> {
    let mut context = Node::from(json!({
        "allowPrivilegeEscalation": false,
        "capabilities": { "drop": ["ALL"] },
        "readOnlyRootFilesystem": true,
    }));
    for field in ["runAsUser", "runAsGroup", "runAsNonRoot", "seLinuxOptions"] {
        if let Some(value) = model.node.get(&format!("securityContext.{field}"))? {
            context.set(field, value.clone());
        }
    }
    if !capabilities.is_empty() {
        context.set("runAsUser", json!(0));
        context.set(
            "capabilities",
            json!({ "drop": ["ALL"], "add": capabilities }),
        );
    }
    // Not a copy: a profile that is cut to the app's system calls may lack podprep's.
    if model.has("securityContext.seccompProfile") {
        context.set("seccompProfile", json!({ "type": "RuntimeDefault" }));
    }
    Ok(context)
}
