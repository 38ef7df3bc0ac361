//! Where the files go.

use super::container::Container;

cures! {
    "destination-in-source" => mount_a_tmpfs_beside_the_source;
    "destination-unwritable" => mount_a_tmpfs_for_the_user, let_root_enter;
    "destination-read-only" => mount_a_tmpfs_on_the_read_only_root;
    "destination-full" => raise_the_size;
    "not-in-memory" => mount_a_tmpfs_over_the_disk;
    "owner-refused" => grant_chown, run_as_the_owner, grant_dac_read_search;
    "not-staged" => run_prepare;
    "watch-locks-out" => grant_dac_override;
    "loan-suspected" => restore_the_owner_and_mode;
    "destination-unusable" => own_the_directory_in_the_way;
    "mode-unused" => give_the_mode_to_own;
    "tmp-unusable" => mount_a_tmpfs_for_temporary_files;
}

fn mount_tmpfs(container: &mut Container, place: &str) {
    let [flag] = container.printed(["--tmpfs"]);
    container.docker(&format!("{flag} {place}"));
}

fn mount_a_tmpfs_beside_the_source(container: &mut Container) {
    mount_tmpfs(container.options("prepare --copy @/in:@/in/out"), "@/apart");
    container.edit("@/in/out", "@/apart/out");
}

fn mount_a_tmpfs_for_the_user(container: &mut Container) {
    container.options("prepare --copy @/in:/run/creds/out");
    mount_tmpfs(container.docker("--user 1000"), "/run/creds");
}

fn let_root_enter(container: &mut Container) {
    container
        .sandbox
        .mkdir("out", 0o700)
        .chown("out", 1000, 1000);
    container.options("prepare --copy @/in:@/out/keys");
    let [name] = container.docker("--cap-drop ALL").printed(["DAC_OVERRIDE"]);
    container.docker(&format!("--cap-add {name}"));
}

fn mount_a_tmpfs_on_the_read_only_root(container: &mut Container) {
    container.sandbox.mkdir("creds", 0o755);
    container.before_start("mount --bind -o ro @/ @/");
    mount_tmpfs(
        container.options("prepare --copy @/in:@/creds/out"),
        "@/creds",
    );
}

fn raise_the_size(container: &mut Container) {
    container.sandbox.write("in/large", "x".repeat(100_000));
    container.options("prepare --copy @/in:/run/creds/out");
    container.docker("--tmpfs /run/creds:size=16k");
    let [flag] = container.printed(["the size of <*>"]);
    container.docker(&format!("{flag} /run/creds:size=1m"));
}

fn mount_a_tmpfs_over_the_disk(container: &mut Container) {
    // Unlike the temporary directory, cargo's is never in memory.
    let disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let place = disk.path().to_str().unwrap();
    container.options("prepare --copy @/in:/run/creds/out");
    container.before_start(&format!(
        "mkdir /run/creds; mount --bind {place} /run/creds"
    ));
    mount_tmpfs(container, "/run/creds");
    container.keeps(disk);
}

fn grant_chown(container: &mut Container) {
    container.options("prepare --owner 1000 --copy @/in:@/out");
    let [flag] = container.docker("--cap-drop ALL").printed(["--cap-add *"]);
    container.docker(&flag);
}

fn run_as_the_owner(container: &mut Container) {
    container.options("prepare --owner 1000 --copy @/in:/run/creds/out");
    container.docker("--tmpfs /run/creds").docker("--user 1001");
    container.printed(["run podprep as the app's own uid and leave out the owner"]);
    container.docker("--user 1000").edit("--owner 1000", "");
}

fn grant_dac_read_search(container: &mut Container) {
    container.sandbox.chmod("in", 0o700).chown("in", 1000, 1000);
    container.options("prepare --owner 1000 --own @/in");
    container.docker("--cap-drop ALL").docker("--cap-add CHOWN");
    let [name, flag] = container.printed(["add <*> to", "--cap-add"]);
    container.docker(&format!("{flag} {name}"));
}

fn run_prepare(container: &mut Container) {
    container.options("check --copy @/in:@/out");
    let [command] = container.printed(["run podprep <*> with these options"]);
    let run = container.sandbox.podprep(&command);
    run.words("--copy @/in:@/out").succeeds();
}

fn grant_dac_override(container: &mut Container) {
    container.options("run --watch --owner 1000 --copy @/in:@/out true");
    container.docker("--cap-drop ALL").docker("--cap-add CHOWN");
    let [name, flag] = container.printed(["add <*> to", "--cap-add"]);
    container.docker(&format!("{flag} {name}"));
}

fn restore_the_owner_and_mode(container: &mut Container) {
    container
        .sandbox
        .mkdir("shared", 0o700)
        .chown("shared", 0, 65535);
    container.options("prepare --owner 1000 --copy @/in:@/shared/app/creds");
    let [owner, mode] = container.printed(["uid <*> with", "mode <*>"]);
    let uid = owner.trim_end_matches("'s");
    container.in_image(&format!("chown {uid} @/shared && chmod {mode} @/shared"));
}

fn give_the_mode_to_own(container: &mut Container) {
    container.sandbox.chown("in/key", 1000, 0);
    container.options("run --mode 0600").docker("--user 1000");
    container.script("[ $(stat -c %a @/in/key) = 600 ]");
    let [option] = container.printed(["use <--own *>"]);
    let option = option.replace("PATH", "@/in/key").replace("MODE", "0600");
    container.edit("--mode 0600", &option);
}

fn mount_a_tmpfs_for_temporary_files(container: &mut Container) {
    container.options("doctor").env("TMPDIR", "/run/tmp");
    let [flag] = container.docker("--user 1000").printed(["--tmpfs *"]);
    container.docker(&flag);
}

fn own_the_directory_in_the_way(container: &mut Container) {
    container.sandbox.mkdir("app", 0o700);
    container.options("prepare --user 1000 --copy @/in:@/app/creds");
    let [option] = container.printed(["--own *"]);
    container.options(&option);
}
