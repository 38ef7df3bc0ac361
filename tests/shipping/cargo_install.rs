//! `cargo install`, from outside the checkout, gives a podprep that does the main job.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use tempfile::TempDir;

use crate::{copy_of_checkout, output_of, shell_in};

/// A repository of its own, with the checkout's files in one commit.
fn repository() -> TempDir {
    let copy = copy_of_checkout();
    shell_in(
        &copy,
        "rm -rf .git; git init -q; git add -A
         git -c user.name=test -c user.email=test@example.com commit -qm test",
    );
    copy
}

fn install(source: &[&str]) -> TempDir {
    // The installs share their compiled dependencies, so they take turns.
    static BUILD_DIRECTORY: Mutex<()> = Mutex::new(());
    let _turn = BUILD_DIRECTORY.lock();

    let root = tempfile::tempdir().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["install", "--locked", "--root=."])
        // A release build, which names its commit, without the time that optimizing takes.
        .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")
        .env("CARGO_PROFILE_RELEASE_LTO", "off")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16")
        .args(source);
    output_of(
        cargo
            .arg("--target-dir")
            .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"))
            .current_dir(&root),
    );
    root
}

fn version_in(root: &Path) -> String {
    output_of(Command::new(root.join("bin/podprep")).arg("--version"))
}

fn version_of(repository: &TempDir) -> String {
    let commit = shell_in(repository, "git rev-parse HEAD");
    format!(
        "podprep {} ({})\n",
        env!("CARGO_PKG_VERSION"),
        &commit[..12]
    )
}

#[track_caller]
fn assert_does_the_main_job(root: &Path) {
    let secret = root.join("secret");
    fs::create_dir_all(secret.join("..2024_01_01")).unwrap();
    fs::write(secret.join("..2024_01_01/key"), "content\n").unwrap();
    symlink("..2024_01_01", secret.join("..data")).unwrap();
    symlink("..data/key", secret.join("key")).unwrap();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let home = root.join("home");

    let mut podprep = Command::new(root.join("bin/podprep"));
    podprep
        .arg("run")
        .arg("--home")
        .arg(&home)
        .arg(format!("--copy={}:~/.ssh", secret.display()));
    podprep.arg(format!("--wait=tcp://{}", server.local_addr().unwrap()));
    let printed = output_of(podprep.args([
        "--",
        "sh",
        "-c",
        "echo $HOME; stat -L -c '%F %a' ~/.ssh/key; cat ~/.ssh/key",
    ]));

    assert_eq!(
        printed,
        format!("{}\nregular file 400\ncontent\n", home.display())
    );
    server.set_nonblocking(true).unwrap();
    server.accept().expect("podprep asked the server");

    let injected = shell_in(
        root,
        r#"bin/kubectl-podprep inject --image podprep:1 --volume credentials \
               -f "$CHECKOUT/examples/kustomize/app/deployment.yaml""#,
    );
    assert!(injected.contains("name: podprep-stage"), "{injected}");
}

#[test]
#[ignore = "needs git and the crates registry: tests/all"]
fn from_a_git_url() {
    let repository = repository();
    let root = install(&["--git", &format!("file://{}", repository.path().display())]);
    assert_eq!(version_in(root.path()), version_of(&repository));
    assert_does_the_main_job(root.path());
}

#[test]
#[ignore = "needs git and the crates registry: tests/all"]
fn from_the_packaged_crate() {
    let repository = repository();
    let unpacked = tempfile::tempdir().unwrap();
    output_of(
        Command::new(env!("CARGO"))
            .args(["package", "--locked", "--no-verify", "--target-dir=target"])
            .current_dir(&repository),
    );
    let package = repository.path().join(concat!(
        "target/package/podprep-",
        env!("CARGO_PKG_VERSION"),
        ".crate"
    ));
    output_of(
        Command::new("tar")
            .args(["-xz", "--strip-components=1", "-f"])
            .arg(package)
            .current_dir(&unpacked),
    );
    let version = version_of(&repository);
    drop(repository);

    let root = install(&["--path", unpacked.path().to_str().unwrap()]);
    assert_eq!(version_in(root.path()), version);
    assert_does_the_main_job(root.path());
}
