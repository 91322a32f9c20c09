//! Reads a shell line as pipelines of MLIR tools, and the files that it writes or shows.

use super::shell::{Token, tokens};
use crate::model::Step;
use crate::text::{file_name, regex};

/// Flags of MLIR's tools whose value may be the next word.
const TAKES_VALUE: [&str; 16] = [
    "e",
    "p",
    "I",
    "x",
    "pass-pipeline",
    "entry-point-result",
    "shared-libs",
    "irdl-file",
    "load-pass-plugin",
    "load-dialect-plugin",
    "debug-only",
    "mlir-pass-pipeline-crash-reproducer",
    "mlir-print-ir-after",
    "mlir-print-ir-before",
    "mlir-elide-elementsattrs-if-larger",
    "compile-to",
];

/// What one shell line does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub pipelines: Vec<Pipeline>,
    /// The word that ends a here-document which follows.
    pub delimiter: Option<String>,
    /// Text given on the line itself, by `echo` or `<<<`.
    pub text: Option<String>,
    /// The file that the given text is saved as, or that `cat` shows.
    pub file: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pipeline {
    /// Files are still as the reporter wrote them.
    pub steps: Vec<Step>,
    pub output: Option<String>,
}

/// The line after any prompt, such as `$ `, `(venv) me@box:~/src$ ` or `C:\src>`.
pub fn without_prompt(line: &str) -> &str {
    let prompt = regex!(
        r"^\s*(?:\(\S+\) )?(?:(?:PS )?[A-Za-z]:\\[^>]*> ?|\[?[\w.-]+@[\w.-]+[^$#%>❯]*[$#%>❯] ?|[~/]\S*(?: \(\S+\))? ?[$#%>❯] |➜  \S+ +(?:git:\S+ (?:✗ )?)?|\S+ git:\S+ (?:✗ )?|>>> |(?i:command|cmd|run): +|(?:ba|z)?sh[\d.-]*[$#] |\$> ?|\$ +|[#%>❯➜λ›»+] +|\((?:gdb|lldb)\) )"
    );
    line[prompt.find(line).map_or(0, |prompt| prompt.end())..].trim_start()
}

/// The plain name of an MLIR-based tool: `mlir-opt` for `./bin/mlir-opt-19` or `mlir-opt.exe`.
pub fn tool_name(word: &str) -> Option<String> {
    // `OPT=bin/mlir-opt` only sets a variable.
    let name = file_name(word.split('=').next()?).trim_start_matches('$');
    let tool = regex!(
        r"^((?:[a-z][a-z0-9]*-)+(?:opt|translate)|mlir-(?:[a-z]+-)?runner|mlir-(?:reduce|query|pdll|rewrite|tblgen)|(?:iree|circt)-(?:compile|reduce|link|verilog|synth|bmc|lec)|firtool|arcilator|tco)(?:-\d+)?(?:\.exe)?$"
    );
    let variable = regex!(r"^\{?MLIR_OPT\}?$").is_match(name).then(|| "mlir-opt".to_owned());
    variable.or_else(|| Some(tool.captures(name)?[1].to_owned()))
}

/// `None` where the line neither runs an MLIR tool nor gives or shows a file.
pub fn parse(line: &str) -> Option<Line> {
    let mut parsed = Line::default();
    for statement in tokens(line).split(|token| *token == Token::Then) {
        let mut pipeline = Pipeline::default();
        let (mut shown, mut echoed) = (None, None);
        for stage in statement.split(|token| *token == Token::Pipe).map(Stage::new) {
            parsed.delimiter = parsed.delimiter.or(stage.delimiter.clone());
            parsed.text = parsed.text.or(stage.text.clone());
            if let Some((mut step, output)) = stage.step() {
                step.files.extend(shown.take());
                pipeline.steps.push(step);
                pipeline.output = output;
                continue;
            }
            let operands = || stage.words.iter().skip(1).filter(|word| !word.starts_with('-'));
            match stage.words.first().map(String::as_str) {
                Some("tee") if !pipeline.steps.is_empty() => {}
                // What FileCheck or grep makes of the output is of no interest.
                _ if !pipeline.steps.is_empty() => break,
                Some("cat" | "bat" | "tee") => shown = stage.written.clone().or(operands().next().cloned()),
                Some("echo" | "printf") if operands().next().is_some() => {
                    echoed = operands().next_back().map(|text| text.replace("\\n", "\n") + "\n");
                    shown = stage.written.clone();
                }
                _ => {}
            }
        }
        // An `echo` that feeds neither a tool nor a file only talks.
        parsed.text = parsed.text.or(echoed.filter(|_| shown.is_some() || !pipeline.steps.is_empty()));
        parsed.file = parsed.file.or(shown);
        if !pipeline.steps.is_empty() {
            parsed.pipelines.push(pipeline);
        }
    }
    (!parsed.pipelines.is_empty() || parsed.file.as_deref().is_some_and(is_input_name)).then_some(parsed)
}

/// One command of a pipeline, with its redirections sorted out.
#[derive(Default)]
struct Stage {
    words: Vec<String>,
    read: Option<String>,
    written: Option<String>,
    delimiter: Option<String>,
    text: Option<String>,
}

impl Stage {
    fn new(tokens: &[Token]) -> Self {
        let mut stage = Self::default();
        let mut operator = None;
        for token in tokens {
            let Token::Word(word) = token else {
                operator = Some(token);
                continue;
            };
            match operator.take() {
                Some(Token::Read) => stage.read = Some(word.clone()),
                Some(Token::Write) => stage.written = Some(word.clone()),
                Some(Token::HereDocument) => stage.delimiter = Some(word.clone()),
                Some(Token::HereString) => stage.text = Some(format!("{word}\n")),
                Some(_) => {}
                None => stage.words.push(word.clone()),
            }
        }
        stage
    }

    /// The MLIR tool that it runs, and the file that its output goes to.
    fn step(&self) -> Option<(Step, Option<String>)> {
        let (at, tool) = self
            .words
            .iter()
            .enumerate()
            .find_map(|(at, word)| Some((at, tool_name(word.rsplit(':').next()?)?)))?;
        let launcher = regex!(
            r"^(\w+=.*|not|env|time|timeout|sudo|nice|stdbuf|exec|gdb|lldb|valgrind|rr|catchsegv|bazel(isk)?|xvfb-run|&|docker|podman|ssh|wsl|srun|conda|uv|pixi|strace|ltrace|perf|taskset|nohup|setarch|qemu-\w+|cuda-gdb|compute-sanitizer)$"
        );
        let launched = self
            .words
            .first()
            .is_some_and(|first| launcher.is_match(first) || launcher.is_match(file_name(first)));
        if at > 0
            && (!launched
                || self.words[..at]
                    .iter()
                    .any(|word| ["ninja", "make", "build", "cmake"].contains(&word.as_str())))
        {
            return None;
        }
        let mut step = Step { tool, flags: vec![], files: vec![] };
        let mut output = self.written.clone();
        let mut words = self.words[at + 1..].iter().peekable();
        while let Some(word) = words.next() {
            match (word.starts_with('-'), Step::flag_name(word)) {
                (true, "version" | "help" | "h" | "help-hidden" | "show-dialects" | "list-passes") => {
                    return None;
                }
                (true, "") => {}
                (true, "o" | "output") => {
                    output = word
                        .split_once('=')
                        .map(|(_, path)| path.to_owned())
                        .or_else(|| words.next().cloned())
                }
                (true, name) => {
                    step.flags.push(word.clone());
                    let is_value = |next: &&String| {
                        !next.starts_with('-') && (TAKES_VALUE.contains(&name) || next.parse::<u64>().is_ok())
                    };
                    step.flags.extend(words.next_if(|next| !word.contains('=') && is_value(next)).cloned());
                }
                _ if is_input_name(word) => step.files.push(word.clone()),
                // The sentence around the command goes on, unless more flags follow a file without a suffix.
                _ if step.files.is_empty()
                    && words.peek().is_none_or(|next| next.starts_with('-'))
                    && regex!(r"(?i)repro|test|input|crash|file|bug|tmp|^[a-z]\d*$").is_match(word)
                    && !word.ends_with("es") =>
                {
                    step.files.push(word.clone());
                }
                _ => break,
            }
        }
        step.files.extend(self.read.clone());
        Some((step, output.filter(|path| !["-", "/dev/null", "NUL"].contains(&path.as_str()))))
    }
}

/// Whether a word names a file: by its suffix, its folder, or as lit's or a shell's variable.
pub fn is_input_name(word: &str) -> bool {
    regex!(r"^(%[st]\S*|\$\{?\w+\}?|\S*[/\\][^\s/\\]+|.*\w\.(mlir|mlirbc|ll|bc|txt|sh|py|ir|in|fir|td|spv|pdll|irdl|ttir|ttgir|sv|v|tmp|out|mir|test))$").is_match(word)
        && !word.contains("://")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(line: &str) -> Vec<String> {
        let pipelines = parse(without_prompt(line)).unwrap_or_default().pipelines;
        pipelines
            .iter()
            .flat_map(|pipeline| &pipeline.steps)
            .map(|step| format!("{} {:?} {:?}", step.tool, step.flags, step.files))
            .collect()
    }

    #[test]
    fn launchers_prompts_and_redirections_fall_away() {
        for line in [
            "mlir-opt --cse a.mlir",
            "(venv) me@box:~/src (main)$ A=1 timeout 5 ./bin/mlir-opt-19 a.mlir --cse -o out.mlir 2> log",
            "$ gdb -q --args mlir-opt --cse < a.mlir",
            "ninja mlir-opt && cat a.mlir | not --crash mlir-opt --cse - | FileCheck a.mlir",
            "bazel run //mlir:mlir-opt -- --cse a.mlir",
            "mlir-opt a.mlir --cse crashes with -O2",
        ] {
            assert_eq!(steps(line), [r#"mlir-opt ["--cse"] ["a.mlir"]"#], "{line}");
        }
    }

    #[test]
    fn a_mention_of_a_tool_is_no_command() {
        for line in
            ["ninja mlir-opt", "mlir-opt --version", "I built mlir-opt today", "mlir-opt: error", "gdb"]
        {
            assert_eq!(steps(line), [""; 0], "{line}");
        }
    }
}
