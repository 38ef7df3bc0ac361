//! The OPT `envsubst`: templates as nginx's image takes them.

use crate::support::*;

const SITE: &str = "listen ${PORT};\nproxy_set_header Host $host;\nroot $ROOT/html;\n";

#[test]
fn it_fills_in_what_is_set_and_drops_template_from_the_name() {
    let sandbox = Sandbox::new();
    sandbox.write("in/sub/default.conf.template", SITE);
    let run = |options: &str| {
        let run = sandbox.podprep(&format!("prepare --template @/in:@/out{options}"));
        run.env("PORT", "80").env("ROOT", "/srv")
    };
    run("").fails(65, "placeholder-ignored").says("envsubst");
    run(":envsubst").succeeds().without_warning();
    assert_eq!(sandbox.keys("out"), ["sub/", "sub/default.conf"]);
    assert_eq!(
        sandbox.read("out/sub/default.conf"),
        "listen 80;\nproxy_set_header Host $host;\nroot /srv/html;\n"
    );
}

#[test]
#[ignore = "needs GNU envsubst: tests/all"]
fn it_agrees_with_gnu_envsubst_given_the_variables_that_are_set() {
    const PIECES: [&str; 19] = [
        "$", "$", "${", "{", "}", "}", "A", "A", "AB", "EMPTY", "UNSET", "_1", "1", ":-x", "\\",
        "\r\n", " ", "\"", "é",
    ];
    let mut text = String::new();
    let mut seed: u64 = 1;
    for _ in 0..20_000 {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
        text.push_str(PIECES[(seed >> 33) as usize % PIECES.len()]);
    }
    let sandbox = Sandbox::new();
    sandbox.write("in.json", &text);
    let with_variables = |run: Run| {
        let run = run.env("A", "\"$AB").env("AB", "b");
        run.env("EMPTY", "").env("_1", "c").succeeds().stdout
    };
    let gnu = sandbox.program("sh -c");
    let gnu = with_variables(gnu.arg("envsubst '${A} ${AB} ${EMPTY} ${_1}' <@/in.json"));
    with_variables(sandbox.podprep("prepare --template @/in.json:@/out.json:envsubst"));
    assert!(gnu != text && sandbox.read("out.json") == gnu);
}
