//! Each property, on seeded strings of its own words.

use super::*;

fn setting(name: &str) -> usize {
    std::env::var(name).map_or(1, |value| value.parse().expect(name))
}

fn holds(property: &Property, inputs: usize) {
    let mut random = fastrand::Rng::with_seed(setting("TEST_SEED") as u64);
    let words = property.words();
    let inputs = inputs * setting("TEST_EFFORT");
    let mut accepted = 0;
    for _ in 0..inputs {
        let mut input = Vec::new();
        let longest = 1 << random.usize(1..6);
        for _ in 0..random.usize(..=longest) {
            match random.u8(..16) {
                0 => input.push(random.u8(..)),
                _ => input.extend(words[random.usize(..words.len())]),
            }
        }
        let outcome = std::panic::catch_unwind(|| (property.check)(&input));
        accepted += usize::from(
            outcome.unwrap_or_else(|_| panic!("broken by b\"{}\"", input.escape_ascii())),
        );
    }
    assert!(
        accepted > inputs / 100,
        "only {accepted} of {inputs} inputs went deep enough to show anything"
    );
}

macro_rules! seeded {
    ($($name:ident: $property:ident on $inputs:literal,)*) => {$(
        #[test]
        fn $name() {
            holds(&$property, $inputs);
        }
    )*};
}

seeded! {
    accounts: ACCOUNTS on 10_000,
    annotations: ANNOTATIONS on 10_000,
    body: BODY on 1000,
    command_line: COMMAND_LINE on 1000,
    dns: DNS on 5000,
    glob: GLOB on 10_000,
    header: HEADER on 10_000,
    http: HTTP on 10_000,
    placeholder: PLACEHOLDER on 5000,
    program: PROGRAM on 5000,
    record: RECORD on 5000,
    key_material: KEY_MATERIAL on 3000,
    template: TEMPLATE on 10_000,
    text: TEXT on 10_000,
    values: VALUES on 10_000,
}

#[cfg(feature = "plugin")]
seeded! {
    log: LOG on 3000,
    manifest: MANIFEST on 10_000,
}
