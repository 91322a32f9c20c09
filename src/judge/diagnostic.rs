//! A tool's first complaint, and what its wording gives away.

use crate::model::Reproducer;
use crate::text::{regex, shorten};

const MESSAGE_LIMIT: usize = 300;
/// The quoted source line, its caret and the first note.
const CONTEXT_LINES: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// Without its location.
    pub message: String,
    /// The whole line and those that follow it.
    pub context: String,
}

impl Diagnostic {
    pub fn new(message: &str) -> Self {
        Self { message: shorten(message.trim(), MESSAGE_LIMIT), context: message.to_owned() }
    }

    /// Only the first counts: later ones tend to follow from it.
    pub fn first_in(stderr: &str) -> Option<Self> {
        let start = regex!(
            r"(?m)^(?:\S.*?: )??(?:(?:error|^Error|^JIT session error): (.*)|((?:Unknown command line argument|for the -|Too many positional|LLVM ERROR: |cannot open ).*))"
        );
        let found = start.captures(stderr)?;
        let message = found.get(1).or(found.get(2))?.as_str();
        let lines = stderr[found.get_match().start()..].lines().take(1 + CONTEXT_LINES);
        let context = lines.map(|line| shorten(line, 4000) + "\n").collect();
        Some(Self { context, ..Self::new(message.split("  Try: ").next().unwrap_or(message)) })
    }

    /// An MLIR diagnostic, as against a fatal error or a failure without a word.
    pub fn is_an_error(&self) -> bool {
        self.context
            .lines()
            .next()
            .is_some_and(|line| line.contains("error: ") || line.starts_with("Error: "))
    }

    /// A pass that has several things to complain of may not start with the same one in each run.
    pub fn is_repeated_by(&self, again: &Self) -> bool {
        let before_types = |message: &str| message.split('<').next().map(str::to_owned);
        self.message == again.message
            || !self.reads_like_the_verifier() && before_types(&self.message) == before_types(&again.message)
    }

    /// The command or a name in the input is unknown, whatever a rerun without passes would say.
    pub fn is_unknown_name(&self) -> bool {
        regex!(concat!(
            r"custom op '[^']*' is unknown|Dialect `[^']*' not found|unregistered (dialect|operation)|dialect is unknown",
            r"|Unknown command line argument|^for the -|Too many positional|cannot open |[Cc]ould not open|No such file",
            r"|does not refer to a registered pass|no such option|failed to add `|Can't add pass|unable to schedule pass",
            r"|can't run '[^']*' pass manager|trying to schedule a (dynamic )?(pass|pipeline)|expected pass pipeline|parsing (pass )?pipeline",
            r"|'-pass-pipeline' option can't be used|Cannot find option named|missing `LLVMTranslationDialectInterface`",
            r"|could not find a nested named sequence|could not find top-level transform|failed to (get|find|load) .*(target|entry|plugin|library)",
            r"|entry point not found|Symbols not found|bytecode version",
        ))
        .is_match(&self.context[..self.context.find('\n').unwrap_or(self.context.len())])
            || regex!(r"^for the -").is_match(&self.message)
    }

    /// The verifier objects to what the input means, not to a form that has since changed.
    pub fn is_refusal(&self) -> bool {
        let changed_form = regex!(concat!(
            r"requires (an? )?(\w+ )?attribute|missing (\w+ )?attribute|[sS]egment_?[sS]izes|invalid properties|\bunknown\b",
            r"|op expected \d+ (or more )?(operands|results|regions|successors)",
            r"|op requires (zero|one|a single|\d+|at least \d+) (operand|result|region|successor)",
            r"|(operand|result) group starting at|must be .*([sS]hape with static rank|tosa\.shape|scalar tensor|1D tensor of number)",
            r"|arity of mapper|expects body to terminate with|different integer types: 'index'|no longer (supported|allowed)|deprecated|use .* instead",
        ));
        // An attribute of the wrong kind is drift; one with a value out of range is not.
        let wrong_kind = self.message.contains("failed to satisfy constraint")
            && !regex!(r"whose|non-?negative|positive|minimum|maximum|at least|non-empty|power of")
                .is_match(&self.message);
        self.is_about_an_op() && !wrong_kind && !changed_form.is_match(&self.message)
    }

    /// It was raised on a finished op, as the verifier's and the passes' are, and not by the parser.
    pub fn is_about_an_op(&self) -> bool {
        self.context.contains("note: see current operation") || self.reads_like_the_verifier()
    }

    pub fn reads_like_the_verifier(&self) -> bool {
        self.shows_damaged_ir()
            || regex!(r"^'[\w.]+' op |block with no terminator|^empty block|^type of return operand|^redefinition of symbol").is_match(&self.message)
    }

    pub fn shows_damaged_ir(&self) -> bool {
        regex!(r"<<(NULL|UNKNOWN|INVALID)|does not dominate|null operand found").is_match(&self.message)
    }

    /// A test in the input asks for this very error with `expected-error {{…}}`.
    pub fn is_expected_by(&self, reproducer: &Reproducer) -> bool {
        let expectation = regex!(r"expected-error[^{\n]*\{\{(.+)\}\}");
        let first_line = self.context.lines().next().unwrap_or_default();
        let mut expected = reproducer.inputs.iter().flat_map(|input| expectation.captures_iter(&input.text));
        expected.any(|text| first_line.contains(&text[1]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(message: &str) -> Diagnostic {
        Diagnostic::first_in(&format!(
            "a.mlir:1:1: warning: old\na.mlir:2:8: error: {message}\n  %0 = x\n  ^\nb: error: second\n"
        ))
        .unwrap()
    }

    #[test]
    fn the_first_error_is_taken_without_its_location() {
        assert_eq!(error("expected ')': error: x").message, "expected ')': error: x");
        let unknown =
            Diagnostic::first_in("opt: Unknown command line argument '--x'.  Try: '/a/opt --help'").unwrap();
        assert_eq!(unknown.message, "Unknown command line argument '--x'.");
        assert!(unknown.is_unknown_name());
    }

    #[test]
    fn refusal_is_told_from_drift() {
        for (message, refusal) in [
            ("'tosa.max_pool2d' op expect all stride values to be >= 1, got 0, 0", true),
            (
                "'arith.addi' op operand #0 must be signless-non-zero-bitwidth-integer-like, but got 'i0'",
                true,
            ),
            (
                "'x.y' op attribute 'axis' failed to satisfy constraint: 32-bit integer whose value is non-negative",
                true,
            ),
            ("'x.y' op attribute 'mode' failed to satisfy constraint: Supported rounding modes", false),
            ("'tosa.tile' op expected 2 operands, but found 1", false),
            ("'tosa.transpose' op requires a single operand", false),
            ("'tosa.const' op requires attribute 'values'", false),
            ("expected integer number of results", false),
            ("custom op 'bufferization.to_tensor' expected 'to'", false),
        ] {
            assert_eq!(error(message).is_refusal(), refusal, "{message}");
        }
    }
}
