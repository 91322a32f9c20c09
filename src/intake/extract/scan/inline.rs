//! Commands, flags and IR inside a sentence.

use std::cell::LazyCell;

use super::Scanner;
use crate::intake::extract::blocks::code_spans;
use crate::intake::extract::ir;
use crate::intake::extract::labels::{Stance, stance};
use crate::intake::extract::pieces::Source;
use crate::model::Input;
use crate::rewrite::passes::is_bookkeeping_flag;
use crate::text::regex;

impl Scanner {
    pub(super) fn inline_commands(&mut self, paragraph: &str) {
        let known = self.pieces.commands.len();
        let spans = if paragraph.contains('`') { code_spans(paragraph) } else { vec![] };
        for (index, (at, code)) in spans.iter().enumerate() {
            // "`a` works, but `b` crashes": the words up to the next span speak of this one.
            let after = &paragraph[*at..spans.get(index + 1).map_or(paragraph.len(), |(next, _)| *next)];
            let clause = after.rsplit('`').next().unwrap_or_default();
            // In "If I run `a`, it works", they only begin after the comma.
            let end = if clause.starts_with(',') {
                regex!(r"[;.\n]|\b(whereas|while|but)\b")
            } else {
                regex!(r"[,;.\n]|\b(whereas|while|but)\b")
            };
            let clause = end.split(clause).next().unwrap_or_default();
            let since_last_span = paragraph[..*at].rsplit('`').next().unwrap_or_default();
            let before =
                regex!(r"[,.\n]|\b(whereas|while|but)\b").split(since_last_span).last().unwrap_or_default();
            let said = self.stance_of_command(&format!("{before} {clause}"));
            if regex!(r"^--?[a-z][\w-]{2,}([= ]|$)").is_match(code) {
                self.add_flags(code, said);
            } else if ir::starts_ir(code)
                && !ir::is_excerpt(code)
                && (code.ends_with('}') || code.contains(['@', '"']) && code.contains([':', '(']))
            {
                // Any block of IR is a better guess than a few words of it.
                self.pieces.add_input(Input { text: format!("{code}\n"), ..Input::default() }, Stance::Aside);
            } else if code.contains(' ') {
                self.add_command(code, Source::Stated, said);
            }
        }
        if self.pieces.commands[known..].iter().all(|command| command.source == Source::FlagsOnly) {
            self.unmarked_commands(paragraph);
        }
        if self.pieces.commands.len() == known {
            self.unmarked_flags(paragraph);
        }
    }

    /// As in "I ran mlir-opt --cse a.mlir."
    fn unmarked_commands(&mut self, paragraph: &str) {
        let unmarked = regex!(
            r#"(?m)(?:^|[\s:("'])((?:\S*/)?(?:[a-z][\w-]*-(?:opt|translate|compile|tblgen)|firtool)(?:-\d+)? +(?:--?[a-z]|[–—]|\S+\.(?:mlir|ll|td|fir)\b).*?)(?:[.,:;]? *$|[.,:;] |`)"#
        );
        let in_paragraph = LazyCell::new(|| stance(paragraph));
        for line in paragraph.lines() {
            let in_line = LazyCell::new(|| stance(line));
            for found in unmarked.captures_iter(line) {
                // One line may give the command that works, and the next the one that fails.
                let said = if *in_line == Stance::Aside { *in_line } else { *in_paragraph };
                self.add_command(&found[1], Source::Stated, said);
            }
        }
    }

    /// As in "It crashes with --cse."
    fn unmarked_flags(&mut self, paragraph: &str) {
        let unmarked =
            regex!(r"(?i:\b(?:with|using|running|run|the|under)) ((?:--[a-z][\w-]{2,}(?:=\S*\w)? ?)+)");
        if let Some(flags) = unmarked.captures(paragraph) {
            self.add_flags(flags[1].trim_end(), stance(paragraph));
        }
    }

    fn add_flags(&mut self, flags: &str, stance: Stance) {
        if !flags.split(' ').all(is_bookkeeping_flag) {
            let translates = regex!(r"mlir-to-|import-llvm|serialize-spirv").is_match(flags);
            let tool = if translates { "mlir-translate" } else { "mlir-opt" };
            self.add_command(&format!("{tool} {flags}"), Source::FlagsOnly, stance);
        }
    }
}
