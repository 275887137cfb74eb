//! A config that nests past the limits is refused by name, however it gets that deep.

use crate::support::Project;

fn doctor(ending: &str, text: &str) -> crate::support::Output {
    let project = Project::empty();
    project.write(&format!("promptmanager.config.{ending}"), text);
    project.call("doctor").exits(2)
}

#[test]
fn deep_values_are_refused_with_the_limit() {
    let constants: String =
        (1..130).map(|n| format!("const c{n} = {}c{}{};", "[".repeat(99), n - 1, "]".repeat(99))).collect();
    for (ending, text) in [
        ("json", "[".repeat(100_000)),
        ("json", r#"{"a":"#.repeat(100_000)),
        ("json", format!("{}{}", "[".repeat(200), "]".repeat(200))),
        ("ts", format!("export default {}", "[']',".repeat(100_000))),
        ("ts", format!("export default {}", "`${".repeat(100_000))),
        ("ts", format!("const c0 = 1; {constants} export default c129")),
        ("ts", "let a = {}; for (let n = 0; n < 1000; n++) a = { a }; export default a".to_owned()),
    ] {
        doctor(ending, &text).complains("promptmanager.config.").complains("100 levels");
    }
}

#[test]
fn long_chains_are_refused_past_the_limit_and_survived_below_it() {
    let chains = [
        ("export default ", "!", "1", 1),
        ("export default 1", "+','", "", 2),
        ("export default ", "a=>", "1", 3),
        ("export default a", ".a", "", 2),
        ("export default a", "()", "", 1),
        ("export default ", "new ", "A", 1),
        ("export default ", "a?1:", "1", 4),
        ("export default 1", " as A", "", 2),
        ("", "if (a) b; else ", "b", 1),
        ("let a: ", "A<1,", "1", 1),
    ];
    for (start, link, end, tokens) in chains {
        doctor("ts", &format!("{start}{}{end}", link.repeat(100_000))).complains("limit of 10000 tokens");
        let within = doctor("ts", &format!("{start}{}{end}", link.repeat(9_900 / tokens)));
        assert!(!within.stderr.contains("10000 tokens"), "{link}: {within}");
    }
}
