//! The policy's text. tests/cluster/plugin runs it.

use crate::support::*;

/// The pod's fields that are no structs, and that the policy reads on the way to a patch.
const SCALARS: [&str; 9] = [
    "imagePullPolicy",
    "memory",
    "name",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsNonRoot",
    "runAsUser",
    "subPath",
    "subPathExpr",
];

/// Each read of a container or a mount, from the outlines of the added containers on, that could
/// carry a struct of the pod's.
fn structs_in_patches(policy: &str) -> Vec<String> {
    let (_, rest) = policy.split_once("name: stagerOutlines").unwrap();
    let text = rest.split_whitespace().collect::<String>().replace('?', "");
    let mut found = Vec::new();
    for start in ["model.spec", "model.mounts", "r.mount"] {
        for (at, _) in text.match_indices(start) {
            let read = &text[at..];
            let end = read.find(|c: char| !c.is_alphanumeric() && !".[]".contains(c));
            let (path, after) = read.split_at(end.unwrap());
            let field = path
                .trim_end_matches(".orValue")
                .rsplit('.')
                .next()
                .unwrap();
            let is_rebuilt = [
                "(m,dyn(m.transformMap(",
                "(label,dyn(label.transformMap(",
                "(profile,dyn({",
            ]
            .iter()
            .any(|form| after.starts_with(form));
            let is_amount = field == "resources[side][resource]";
            if !SCALARS.contains(&field)
                && !is_rebuilt
                && !is_amount
                && !text[..at].ends_with("has(")
            {
                found.push(path.to_owned());
            }
        }
    }
    found
}

/// Kubernetes 1.37 refuses the pod if one does, and no 1.34 server can show that.
#[test]
fn no_struct_of_the_pods_goes_into_a_patch() {
    let policy = plugin(&["policy", "--image=podprep:1"], "").success();
    assert_eq!(structs_in_patches(&policy), [""; 0]);
    for rebuilding in [
        ".map(m, dyn(m.transformMap(k, v, v)))",
        ".optMap(label, dyn(label.transformMap(k, v, v)))",
    ] {
        assert_eq!(
            structs_in_patches(&changed(&policy, rebuilding, ",")).len(),
            1
        );
    }
}
