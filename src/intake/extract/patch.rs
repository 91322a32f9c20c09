//! Reproducers from the tests that a diff adds.

use itertools::Itertools;

use super::command::Pipeline;
use super::{ir, lit, pair, pieces};
use crate::model::{Input, Report, Reproducer, Step};
use crate::text::{file_name, regex, safe_name};

/// One test file's part of a diff: for each hunk, the lines as they are afterwards and whether each is new.
struct Changed<'a> {
    path: &'a str,
    hunks: Vec<Vec<(bool, &'a str)>>,
}

/// One reproducer for each added chunk and each RUN line of its file.
pub fn added_tests(report: &Report) -> Vec<Reproducer> {
    let mut reproducers = vec![];
    for file in changed_tests(&report.diff) {
        let header = report.test_headers.get(file.path).cloned().unwrap_or_else(|| test_header(&file.text()));
        let mut pipelines = lit::commands(&header);
        if pipelines.is_empty() && !header.contains("RUN:") && file.path.ends_with(".mlir") {
            pipelines.push(Pipeline {
                steps: vec![Step { tool: "mlir-opt".into(), ..Step::default() }],
                output: None,
            });
        }
        for chunk in file.hunks.iter().flat_map(|hunk| added_chunks(hunk)) {
            let input = Input::new(&safe_name(file_name(file.path)), with_aliases(&chunk, &header));
            reproducers.extend(pair::pair(&pieces::Pieces::of_test(input, &pipelines)));
        }
    }
    reproducers
}

/// The test files that gain a chunk but whose RUN lines the diff does not show in full.
pub fn tests_lacking_header(report: &Report) -> Vec<String> {
    let lacks_header = |file: &Changed| {
        file.hunks.iter().flatten().any(|&(added, _)| !added)
            && file.hunks.iter().any(|hunk| !added_chunks(hunk).is_empty())
    };
    changed_tests(&report.diff).into_iter().filter(lacks_header).map(|file| file.path.to_owned()).collect()
}

/// What a chunk may need from the rest of its file: the RUN lines, and the first chunk's aliases.
pub fn test_header(file: &str) -> String {
    let runs = file.lines().filter(|line| line.contains("RUN:") || line.contains("DEFINE:"));
    let aliases = Input::chunks(file)
        .next()
        .unwrap_or_default()
        .lines()
        .filter(|line| alias_name(line).is_some() && ir::depth_change(line) == 0);
    runs.chain(aliases).flat_map(|line| [line, "\n"]).collect()
}

fn alias_name(line: &str) -> Option<&str> {
    Some(regex!(r"^([#!][\w$]+)\s*=").captures(line)?.get(1)?.as_str())
}

fn with_aliases(chunk: &str, header: &str) -> String {
    let defined: Vec<_> = chunk.lines().filter_map(alias_name).collect();
    let mut text = chunk.to_owned();
    for line in header.lines().rev() {
        let is_needed = |name: &str| {
            !defined.contains(&name)
                && regex!(r"[#!][\w$]+").find_iter(&text).any(|used| used.as_str() == name)
        };
        if alias_name(line).is_some_and(is_needed) {
            text = format!("{line}\n{text}");
        }
    }
    text
}

impl Changed<'_> {
    fn text(&self) -> String {
        self.hunks.iter().flatten().flat_map(|(_, line)| [line, "\n"]).collect()
    }
}

/// Mailers strip blanks and cut diffs short, so the counts in hunk headers cannot be trusted,
/// and a strict diff parser would refuse them.
fn changed_tests(diff: &str) -> Vec<Changed<'_>> {
    let mut files: Vec<Changed> = vec![];
    let mut in_test = false;
    for line in diff.lines() {
        if line.starts_with("diff ") || line.starts_with("-- ") && line.trim_end() == "--" {
            in_test = false;
        } else if let Some(path) = line.strip_prefix("+++ b/") {
            in_test = regex!(r"\.(mlir|ll)$").is_match(path.trim_end());
            files.extend(in_test.then(|| Changed { path: path.trim_end(), hunks: vec![] }));
        } else if let Some(file) = files.last_mut().filter(|_| in_test) {
            match (line.split_at_checked(1).unwrap_or((" ", "")), file.hunks.last_mut()) {
                (("@", _), _) => file.hunks.push(vec![]),
                ((mark @ ("+" | " "), text), Some(hunk)) => hunk.push((mark == "+", text.trim_end())),
                (("-" | "\\", _), _) => {}
                _ => in_test = false,
            }
        }
    }
    files
}

/// The whole top-level ops that a hunk adds, grouped by `// -----`.
fn added_chunks(hunk: &[(bool, &str)]) -> Vec<String> {
    let is_separator = |(_, line): &(bool, &str)| line.trim_start().starts_with("// -----");
    let mut chunks = vec![];
    for lines in hunk.split(is_separator) {
        let (mut chunk, mut item, mut depth, mut is_new) = (vec![], vec![], 0, false);
        for &(added, line) in lines {
            let is_code = !line.trim().is_empty() && !ir::is_comment(line);
            if depth == 0 && is_code {
                // Old lines may follow: diff likes to show the closing brace of a new op as context.
                is_new = added && !line.starts_with([' ', '\t', '%']) && ir::starts_ir(line)
                    || is_new && !item.is_empty() && ir::continues_ir(line) && !ir::starts_ir(line);
                if !is_new {
                    item.clear();
                    continue;
                }
            }
            item.extend((added || depth > 0).then_some(line));
            depth = (depth + ir::depth_change(line)).max(0);
            if depth == 0
                && is_code
                && (line.ends_with('}')
                    || !line.ends_with(')')
                    || line.starts_with('}')
                    || line.contains(" private "))
            {
                chunk.append(&mut item);
            }
        }
        if chunk.iter().any(|line| ir::starts_ir(line) && alias_name(line).is_none()) {
            chunks.push(chunk.iter().skip_while(|line| line.is_empty()).join("\n") + "\n");
        }
    }
    chunks
}
