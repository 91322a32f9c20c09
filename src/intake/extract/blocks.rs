//! Splits Markdown into prose and fenced code, after mending the fences that people get wrong.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::text::regex;

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub fenced: bool,
    /// Prose stays as it was typed, because unfenced IR and indented code hide in it.
    pub text: String,
}

impl Block {
    /// Code stays whole.
    pub fn paragraphs(&self) -> Vec<Self> {
        if self.fenced {
            return vec![self.clone()];
        }
        let paragraphs = self.text.split("\n\n").filter(|text| !text.trim().is_empty());
        paragraphs.map(|text| Self { fenced: false, text: text.to_owned() }).collect()
    }
}

pub fn split(markdown: &str) -> Vec<Block> {
    // An issue template's hints stay in the text, where no reader sees them.
    let visible = regex!(r"(?ms)^ {0,3}<!--.*?-->").replace_all(markdown, "");
    let markdown = mend(&super::spans::unwrap(&visible));
    let mut blocks = vec![];
    let (mut prose_start, mut code) = (0, None);
    let mut push = |fenced, text: &str| blocks.push(Block { fenced, text: text.to_owned() });
    for (event, range) in Parser::new(&markdown).into_offset_iter() {
        match (event, &mut code) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => {
                push(false, &markdown[prose_start.min(range.start)..range.start]);
                (prose_start, code) = (range.end, Some(String::new()));
            }
            (Event::Text(text), Some(code)) => code.push_str(&text),
            (Event::End(TagEnd::CodeBlock), Some(text)) => {
                push(true, text);
                code = None;
            }
            _ => {}
        }
    }
    push(false, &markdown[prose_start..]);
    blocks
}

/// The inline code spans of a stretch of prose, with their offsets.
pub fn code_spans(prose: &str) -> Vec<(usize, String)> {
    let span = |(event, range): (Event, std::ops::Range<usize>)| match event {
        Event::Code(code) => Some((range.start, code.into_string())),
        _ => None,
    };
    Parser::new(prose).into_offset_iter().filter_map(span).collect()
}

/// Drops quoted lines, which in a comment only repeat what was said.
pub fn without_quotations(markdown: &str) -> String {
    let mut fenced = false;
    let kept = markdown.lines().filter(|line| {
        let line = line.trim_start();
        fenced ^= line.starts_with("```") && line.matches("```").count() == 1;
        fenced || !line.starts_with('>')
    });
    kept.flat_map(|line| [line, "\n"]).collect()
}

/// The plain text outside quotations, code and HTML.
pub fn own_words(markdown: &str) -> String {
    let (mut words, mut hidden) = (String::new(), 0usize);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) => hidden += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => hidden -= 1,
            Event::InlineHtml(tag) if regex!(r"(?i)^<(code|pre|blockquote|tt|kbd)\b").is_match(&tag) => break,
            Event::Text(text) if hidden == 0 => words.push_str(&text),
            Event::Code(_) => words.push('…'),
            Event::SoftBreak
            | Event::HardBreak
            | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::Heading(_)) => words.push('\n'),
            _ => {}
        }
    }
    words
}

/// Gives every fence a line of its own at the margin, and unwraps quotations and layout HTML.
fn mend(markdown: &str) -> String {
    let mut mended = String::with_capacity(markdown.len() + 64);
    let mut open: Option<Fence> = None;
    // Longer than any run of tildes that people type, so that no content can close it.
    let marker = "~".repeat(24);
    for line in markdown.lines() {
        // CI logs stamp every line.
        let mut rest =
            Some(&line[regex!(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ").find(line).map_or(0, |stamp| stamp.end())..]);
        while let Some(line) = rest.take() {
            let (text, fence_follows) = match &open {
                Some(fence) => {
                    let (code, after) = fence.read(line);
                    rest = after.filter(|after| !after.trim().is_empty());
                    (code, after.is_some())
                }
                None => {
                    let unquoted = regex!(r"^ {0,3}(> ?)+").replace(line, "");
                    let quoted = unquoted.len() < line.len();
                    let unquoted = &line[line.len() - unquoted.len()..];
                    match Fence::opening(unquoted, quoted) {
                        Some((before, fence, after)) => {
                            mended.extend([&without_html(before), "\n\n", &marker, "\n"]);
                            (open, rest) = (Some(fence), Some(after).filter(|after| !after.is_empty()));
                        }
                        None => mended.extend([&without_html(unquoted), "\n"]),
                    }
                    continue;
                }
            };
            if !fence_follows || !text.trim().is_empty() {
                mended.extend([&text, "\n"]);
            }
            if fence_follows {
                mended.extend([&marker, "\n"]);
                open = None;
            }
        }
    }
    mended
}

struct Fence {
    closer: String,
    indent: usize,
    quoted: bool,
}

impl Fence {
    /// The text before an opening fence, the fence, and any code glued to it.
    fn opening(line: &str, quoted: bool) -> Option<(&str, Self, &str)> {
        let found = regex!(r"`{3,}|^\s*~{3,}|<pre\b[^>]*>(<code\b[^>]*>)?").find(line)?;
        let (before, marker, after) =
            (&line[..found.start()], found.as_str().trim_start(), &line[found.end()..]);
        let closer = if marker.starts_with('<') { "</pre>" } else { marker };
        let underlines = marker.starts_with('~') && (after.contains(['^', '~']) || marker.len() > 6);
        // Triple backticks that close on the same line are a code span.
        if underlines
            || marker.starts_with('`') && after.contains(closer)
            || before.matches('`').count() % 2 == 1
        {
            return None;
        }
        let is_language =
            !marker.starts_with('<') && regex!(r#"^\s*[\w+#.-]*\s*(title=\S+)?$"#).is_match(after);
        let glued = if is_language { "" } else { after.strip_prefix("mlir ").unwrap_or(after) };
        let indent = if before.trim().is_empty() { found.end() - marker.len() } else { 0 };
        Some((before, Self { closer: closer.to_owned(), indent, quoted }, glued))
    }

    /// The code on a line inside the fence and, if the fence ends there, what follows.
    fn read<'a>(&self, line: &'a str) -> (String, Option<&'a str>) {
        let line = if self.quoted {
            &line[regex!(r"^ {0,3}(> ?)*").find(line).map_or(0, |mark| mark.end())..]
        } else {
            line
        };
        let indent = line.bytes().take(self.indent).take_while(|&byte| byte == b' ').count();
        let line = &line[indent..];
        let (code, after) = match line.find(&self.closer) {
            Some(_) if self.closer.starts_with('~') && !line.trim().bytes().all(|byte| byte == b'~') => {
                (line, None)
            }
            // "```mlir" inside a fence opens the next block: the last one was never closed.
            Some(at) if line[..at].trim().is_empty() && regex!(r"^`+[a-z+]+$").is_match(&line[at..]) => {
                ("", Some(&line[at..]))
            }
            Some(at) => (&line[..at], Some(line[at + self.closer.len()..].trim_start_matches(['`', '~']))),
            None => (line, None),
        };
        match self.closer.as_str() {
            "</pre>" => (
                html_escape::decode_html_entities(&code.replace("<code>", "").replace("</code>", ""))
                    .into_owned(),
                after,
            ),
            _ => (code.to_owned(), after),
        }
    }
}

/// Markdown is not parsed inside HTML, so layout tags go. Nothing else may: `<f32>` is IR.
fn without_html(line: &str) -> String {
    let line = regex!(r"</?(details|summary|p|div|br|b|strong|em|blockquote|h[1-6]|ul|ol|li|span|hr)( open| ?/)?>|<!--.*?-->")
        .replace_all(line, "");
    regex!(r"</?(code|tt)>").replace_all(&line, "`").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(markdown: &str) -> Vec<String> {
        split(markdown).into_iter().filter(|block| block.fenced).map(|block| block.text).collect()
    }

    #[test]
    fn fences_as_people_type_them() {
        for markdown in [
            "```mlir\nmodule {\n}\n```",
            "Input: ```module {\n}``` and so on",
            "1. Save\n     ~~~\n     module {\n     }\n     ~~~",
            "<details><summary>IR</summary>\n```\nmodule {\n}\n```\n</details>",
            "> ```\n> module {\n> }\n> ```",
            "<pre><code>module {\n}\n</code></pre>",
            "````\nmodule {\n}\n`````",
        ] {
            assert_eq!(code(markdown), ["module {\n}\n"], "{markdown}");
        }
    }

    #[test]
    fn an_unclosed_fence_ends_where_the_next_opens() {
        assert_eq!(code("```mlir\na\n```sh\nb\n```"), ["a\n", "b\n"]);
        assert_eq!(code("run ```mlir-opt a``` now"), [""; 0]);
    }
}
