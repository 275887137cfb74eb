//! Finds the secrets among a command's arguments, by their names or their looks.

use serde_json::Value;

use super::secrets::secrets_in;

/// How the keys of well-known services begin.
const KEY_PREFIXES: [&str; 10] =
    ["sk-", "sk_", "ghp_", "gho_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AIza", "eyJ"];
const MIN_KEY_LENGTH: usize = 16;
/// No word, date or version has so many letters and digits in a row.
const MIN_RANDOM_RUN: usize = 20;
const MAX_PAIRS: usize = 200;

/// For each argument, what is secret in it.
pub(crate) fn secrets_in_arguments(arguments: &[String]) -> Vec<Vec<String>> {
    let flags = std::iter::once("").chain(arguments.iter().map(String::as_str));
    flags.zip(arguments).map(|(before, argument)| secrets_after(before, argument)).collect()
}

fn secrets_after(before: &str, argument: &str) -> Vec<String> {
    let is_its_flag = before.starts_with('-') && !before.contains('=') && !argument.starts_with('-');
    secrets_under(if is_its_flag { before } else { "" }, argument)
}

fn secrets_under(name: &str, text: &str) -> Vec<String> {
    let text = text.trim().trim_matches(['"', '\'']);
    // Each level of nesting takes a call, and no real argument is this long.
    if text.matches(['=', ':']).count() > MAX_PAIRS {
        return vec![text.to_owned()];
    }
    if let Ok(value @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text) {
        return secrets_in_json(name, &value);
    }
    // `--auth github` names a way to sign in.
    let names_a_method = name.to_lowercase().ends_with("auth") && text.chars().all(char::is_alphabetic);
    let by_its_name = if names_a_method { Vec::new() } else { secrets_in(name, text) };
    if !by_its_name.is_empty() {
        return by_its_name;
    }
    // As in `--token=…`, `TOKEN=…` and `Authorization: …`.
    let pair = text.split_once(['=', ':']).filter(|(name, value)| !name.contains(' ') && !value.starts_with("//"));
    let mut secrets = Vec::new();
    match pair {
        // Such a text is a command line, and what follows its first value is the next argument.
        Some((_, value)) if text.contains('=') && value.contains(" -") => {}
        Some((name, value)) if !value.trim_matches('=').is_empty() => secrets = secrets_under(name, value),
        _ => {}
    }
    let words: Vec<String> = text.split_whitespace().map(str::to_owned).collect();
    if words.len() > 1 {
        secrets.extend(secrets_in_arguments(&words).into_iter().flatten());
    } else if secrets.is_empty() && looks_like_a_key(text) {
        secrets.push(text.to_owned());
    }
    secrets
}

fn secrets_in_json(name: &str, value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => secrets_under(name, text),
        Value::Array(items) => items.iter().flat_map(|item| secrets_in_json(name, item)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(name, value)| secrets_in_json(name, value)).collect(),
        _ => Vec::new(),
    }
}

fn looks_like_a_key(word: &str) -> bool {
    let is_random = |run: &str| {
        run.len() >= MIN_RANDOM_RUN && run.contains(|c: char| c.is_ascii_digit()) && run.contains(char::is_alphabetic)
    };
    let is_a_path = word.starts_with(['/', '.', '~', '@']);
    let has_a_known_start = word.len() >= MIN_KEY_LENGTH && KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
    has_a_known_start || (!is_a_path && word.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(line: &str) -> Vec<String> {
        let arguments: Vec<String> = line.split('|').map(str::to_owned).collect();
        secrets_in_arguments(&arguments).into_iter().flatten().collect()
    }

    #[test]
    fn a_secret_is_found_by_its_name_in_every_form() {
        let lines = [
            "--api-key|#",
            "--token=#",
            "-H|Authorization: Bearer #",
            "--header=Authorization: Bearer #",
            "-e|TOKEN=#",
            "--url=https://a.example/?key=#",
            r##"--config|{"db": {"apiKey": "#"}, "port": 1}"##,
            "-c|run --token # --verbose",
            "-c|TOKEN=# run --verbose",
        ];
        for line in lines {
            assert!(found(&line.replace('#', "a1b2c3d4")).contains(&"a1b2c3d4".to_owned()), "{line}");
        }
    }

    #[test]
    fn a_key_is_found_by_its_look_and_no_other_argument_is() {
        for key in ["sk-proj-abcdefghijklmnop", "ghp_abcdefghijklmnopqrst", "Zk3q9XbT7mW2pLr8VdN4cY+/a.b=="] {
            assert_eq!(found(&format!("-k|{key}")), [key]);
        }
        let ordinary = "-y|@scope/server-files@2026.1.14|--no-auth|--port|8080|/home/ann/docs|mcp-server-sqlite\
                        |--auth|github|--model|claude-sonnet-4-20250514|--project|sales-report-2026";
        assert_eq!(found(ordinary), [""; 0]);
    }
}
