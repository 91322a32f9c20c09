//! Text helpers that every layer uses.

use regex::Regex;
use sha2::{Digest, Sha256};

/// A regex compiled on first use, with the classes of [`ascii_regex`].
macro_rules! regex {
    ($pattern:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            $crate::text::ascii_regex($pattern).expect("a built-in pattern is valid")
        });
        &*COMPILED
    }};
}
pub(crate) use regex;

/// Compiles with ASCII `\w`, `\d`, `\s` and `\b`: the Unicode ones cost a millisecond a pattern.
pub fn ascii_regex(pattern: &str) -> Result<Regex, regex::Error> {
    let mut ascii = String::with_capacity(pattern.len());
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match (c, if c == '\\' { chars.next() } else { None }) {
            (_, Some('w')) => ascii.push_str("[[:word:]]"),
            (_, Some('d')) => ascii.push_str("[0-9]"),
            (_, Some('s')) => ascii.push_str("[[:space:]]"),
            (_, Some('S')) => ascii.push_str("[[:^space:]]"),
            (_, Some('b')) => ascii.push_str(r"(?-u:\b)"),
            (_, escaped) => ascii.extend([c].into_iter().chain(escaped)),
        }
    }
    Regex::new(&ascii)
}

/// Bytes as text, by their byte order mark or else as UTF-8.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Text with Unix line ends, and without trailing blanks, colour codes or invisible characters.
pub fn tidy(text: &str) -> String {
    let plain = regex!(r"\x1b\[[0-9;]*[mK]|[\x00\u{feff}\u{200b}]").replace_all(text, "");
    let plain = plain.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    plain.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// The first `limit` characters, with an ellipsis where something was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Hides the user, the password and any token in the URLs that a message names.
pub fn without_credentials(text: &str) -> String {
    if !text.contains("://") {
        return text.to_owned();
    }
    let text = regex!(r"://[^/\s]+@").replace_all(text, "://");
    regex!(r"(?i)([?&][\w-]*(?:token|password|secret|key|sig)[\w-]*=)[^&\s)]+")
        .replace_all(&text, "$1…")
        .into_owned()
}

/// JSON as others write it, which may hold bytes that are no UTF-8 and halves of surrogate pairs.
pub fn parse_json<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes).or_else(|_| {
        let escape = regex!(r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})");
        let mend = |found: &regex::Captures| found.get(1).map_or(found[0].to_owned(), |_| "\u{fffd}".into());
        serde_json::from_str(&escape.replace_all(&decode(bytes), mend))
    })
}

/// The last part of a Unix or Windows path.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// A name that is safe as one part of a path or URL and cannot pass for a flag.
pub fn safe_name(name: &str) -> String {
    let safe = regex!(r"[^\w.+-]").replace_all(name, "_");
    match safe.trim_start_matches(['-', '.']) {
        "" => "_".to_owned(),
        safe => safe[safe.len().saturating_sub(100)..].to_owned(),
    }
}

/// 128 bits of SHA-256, in hex.
pub fn fingerprint(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

/// [`fingerprint`] of a value's JSON.
pub fn fingerprint_of(value: &impl serde::Serialize) -> String {
    fingerprint(serde_json::to_vec(value).expect("plain data serialises"))
}
