//! Sorts a text's lines into inputs, commands, logs and prose.

use super::blocks::{Block, code_spans};
use super::command::{self, Pipeline, without_prompt};
use super::{ir, shell};
use crate::crash::is_trace_line;
use crate::model::{Input, Linked, Reproducer, Step};
use crate::text::{file_name, regex};

/// A command or quoted text that runs longer than this is a stray quote or backslash.
const MOST_COMMAND_LINES: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Pieces {
    pub inputs: Vec<Piece>,
    pub commands: Vec<Command>,
    /// What crashing tools printed.
    pub log: String,
    pub prose: String,
    /// The position of the next piece.
    next: usize,
}

/// A file that the text gives.
#[derive(Clone, Debug)]
pub struct Piece {
    pub position: usize,
    /// Its name is empty unless the text gives one.
    pub input: Input,
    /// It shows a result, or a variant that works.
    pub is_output: bool,
}

#[derive(Clone, Debug)]
pub struct Command {
    pub position: usize,
    pub steps: Vec<Step>,
    pub output: Option<String>,
    pub source: Source,
    /// The position of the input that it comes with.
    pub own_input: Option<usize>,
    /// The text says that this one does not crash.
    pub works: bool,
}

/// Where a command stands, most trusted first. Only the best kind present is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Stated,
    RunLine,
    /// Often of an earlier run, before the input was reduced.
    ProgramArguments,
    Title,
    /// A tool with neither flag nor file, on a line of its own.
    Bare,
    /// Flags without a tool.
    FlagsOnly,
}

impl Command {
    pub fn of(reproducer: &Reproducer) -> Self {
        Self {
            position: 0,
            steps: reproducer.steps.clone(),
            output: None,
            source: Source::Stated,
            own_input: None,
            works: false,
        }
    }
}

pub fn sort(blocks: &[Block]) -> Pieces {
    let mut scanner = Scanner::default();
    for block in blocks {
        scanner.scan(block);
    }
    scanner.pieces
}

pub fn commands_in_title(title: &str) -> Vec<Command> {
    let mut scanner = Scanner::default();
    scanner.prose(title);
    if let Some(flags) =
        regex!(r"(?:^|[\s\]])((?:--?[a-z][a-z0-9]*-[\w-]+(?:=\S+)? ?|--[a-z]{3,} ?)+)").captures(title)
    {
        scanner.add_command(&format!("mlir-opt {}", &flags[1]), Source::FlagsOnly, None);
    }
    let commands = scanner.pieces.commands.into_iter();
    commands
        .map(|command| Command { source: command.source.max(Source::Title), works: false, ..command })
        .collect()
}

/// The commands of a test's `RUN:` lines.
pub fn run_lines(text: &str) -> Vec<Pipeline> {
    let lines = regex!(r"(?m)^\s*(?://|;|#)\s*RUN:(.*)$").captures_iter(text);
    let joined: String = lines
        .map(|line| {
            line[1]
                .trim()
                .strip_suffix('\\')
                .map_or_else(|| line[1].to_owned() + "\n", |start| start.to_owned() + " ")
        })
        .collect();
    joined.lines().filter_map(command::parse).flat_map(|line| line.pipelines).collect()
}

impl Pieces {
    /// A test and the commands of its file's RUN lines.
    pub fn of_test(input: Input, pipelines: &[Pipeline]) -> Self {
        let mut pieces =
            Self { inputs: vec![Piece { position: 0, input, is_output: false }], next: 1, ..Self::default() };
        pieces.add_pipelines(pipelines.to_vec(), Source::RunLine, Some(0), false);
        pieces
    }

    pub fn append(&mut self, later: &Self) {
        let shift = self.next;
        self.inputs.extend(
            later.inputs.iter().map(|piece| Piece { position: piece.position + shift, ..piece.clone() }),
        );
        self.commands.extend(later.commands.iter().map(|command| Command {
            position: command.position + shift,
            own_input: command.own_input.map(|position| position + shift),
            ..command.clone()
        }));
        self.next += later.next;
    }

    pub fn add_files(&mut self, files: &[Input]) {
        for file in files {
            self.add_input(file.clone(), false);
        }
    }

    pub fn add_linked<'a>(&mut self, linked: impl Iterator<Item = &'a Linked>) {
        for linked in linked {
            for file in &linked.files {
                let first = file
                    .text
                    .lines()
                    .find(|line| !line.trim().is_empty() && !ir::is_comment(line))
                    .unwrap_or_default();
                if file.base64 || file.is_script() || ir::starts_ir(first) {
                    let position = self.add_input(file.clone(), false);
                    let stored = linked
                        .commands
                        .iter()
                        .filter_map(|line| command::parse(line))
                        .flat_map(|line| line.pipelines);
                    self.add_pipelines(stored, Source::RunLine, Some(position), false);
                } else {
                    // A log, or notes with a command in them.
                    let notes = sort(&super::blocks::split(&file.text));
                    self.append(&notes);
                }
            }
        }
    }

    fn add_input(&mut self, input: Input, is_output: bool) -> usize {
        let position = self.next;
        self.next += 1;
        if !is_output {
            self.add_pipelines(run_lines(&input.text), Source::RunLine, Some(position), false);
            if input.text.contains("mlir_reproducer") {
                let step =
                    Step { tool: "mlir-opt".into(), flags: vec!["--run-reproducer".into()], files: vec![] };
                self.add_pipelines(
                    [Pipeline { steps: vec![step], output: None }],
                    Source::Bare,
                    Some(position),
                    false,
                );
            }
        }
        self.inputs.push(Piece { position, input, is_output });
        position
    }

    fn add_pipelines(
        &mut self,
        pipelines: impl IntoIterator<Item = Pipeline>,
        source: Source,
        own_input: Option<usize>,
        works: bool,
    ) {
        for Pipeline { steps, output } in pipelines {
            let is_bare = own_input.is_none()
                && steps.iter().all(|step| step.flags.is_empty() && step.files.is_empty());
            let source = if is_bare { source.max(Source::Bare) } else { source };
            self.commands.push(Command { position: self.next, steps, output, source, own_input, works });
            self.next += 1;
        }
    }
}

#[derive(Default)]
struct Scanner {
    pieces: Pieces,
    /// The last line of prose, which introduces what follows.
    label: String,
    /// The file that the prose or a `cat` last named.
    name: Option<String>,
}

impl Scanner {
    fn scan(&mut self, block: &Block) {
        let lines: Vec<_> = block.text.lines().collect();
        if block.fenced && block.text.starts_with("#!") {
            if self.name.as_deref().is_some_and(|name| !name.ends_with(".mlir")) {
                self.add_input(&block.text, false);
            }
            // A script that only runs the tool is the command.
            if !lines.iter().any(|line| regex!(r"\$\{?1").is_match(line)) {
                self.scan_lines(&lines[1..], true);
            }
        } else if !block.fenced || !is_program(&lines) {
            self.scan_lines(&lines, block.fenced);
        }
        if block.fenced {
            self.label.clear();
        }
    }

    fn scan_lines(&mut self, lines: &[&str], fenced: bool) {
        // IR that follows a command or a diagnostic in a transcript is what the tool printed.
        let (mut at, mut printed, mut paragraph) = (0, false, String::new());
        while let Some(&line) = lines.get(at) {
            let rest = &lines[at..];
            let is_log = is_trace_line(line);
            let ir_lines = if is_log { 0 } else { ir_length(rest, fenced) };
            let command = (ir_lines == 0 && !is_log).then(|| shell_line(rest)).flatten();
            if ir_lines > 0 || command.is_some() || is_log || line.trim().is_empty() {
                self.prose(&std::mem::take(&mut paragraph));
            }
            at += if is_log {
                self.log(line, at.checked_sub(1).map(|previous| lines[previous]));
                if !fenced && !line.starts_with([' ', '\t']) {
                    self.inline_commands(line);
                }
                printed = fenced;
                1
            } else if ir_lines > 0 {
                self.add_input(&(rest[..ir_lines].join("\n") + "\n"), printed);
                ir_lines
            } else if let Some((parsed, length)) = command {
                printed = fenced && !parsed.pipelines.is_empty();
                length + self.shell(parsed, &rest[length..], line)
            } else if regex!(r"^\S*:\d+:\d+: (error|note|warning|remark):").is_match(line) {
                printed = fenced;
                // The quoted source line and its caret.
                if rest.get(2).is_some_and(|caret| caret.trim().starts_with('^')) { 3 } else { 1 }
            } else {
                if !fenced {
                    paragraph.extend([line.trim_start(), "\n"]);
                } else if line.len() < 100 && !line.trim().is_empty() {
                    self.introduce(line);
                    printed &= self.name.is_none();
                }
                1
            };
        }
        self.prose(&paragraph);
    }

    fn log(&mut self, line: &str, previous: Option<&str>) {
        if line.contains("UNREACHABLE") {
            self.pieces
                .log
                .extend([previous.filter(|previous| !is_trace_line(previous)).unwrap_or_default(), "\n"]);
        }
        self.pieces.log.extend([line, "\n"]);
        if let Some((_, arguments)) = line.split_once("Program arguments: ") {
            self.add_command(arguments, Source::ProgramArguments, Some(false));
        }
    }

    /// Takes in a shell line, and says how many of the `following` lines its here-document has.
    fn shell(&mut self, parsed: command::Line, following: &[&str], line: &str) -> usize {
        let end = parsed.delimiter.as_ref().map(|delimiter| {
            following
                .iter()
                .position(|line| without_prompt(line).trim() == delimiter)
                .unwrap_or(following.len())
        });
        let works = says_it_works(line.split_once(" #").map_or(&self.label, |(_, comment)| comment));
        if let Some(file) = &parsed.file {
            self.name = Some(file_name(file).to_owned());
        }
        let text = end.map(|end| following[..end].join("\n") + "\n").or(parsed.text);
        let given = text.map(|text| self.add_input(&text, false));
        self.pieces.add_pipelines(
            parsed.pipelines,
            Source::Stated,
            given.filter(|_| parsed.file.is_none()),
            works,
        );
        if parsed.file.is_none() {
            self.label.clear();
        }
        end.map_or(0, |end| end + 1)
    }

    fn add_input(&mut self, text: &str, printed: bool) -> usize {
        let named_inside = regex!(r"^\s*(?://|;) ?(?:[Ff]ile: ?)?(\S+\.(?:mlir|ll))\s*:?\n")
            .captures(text)
            .map(|name| file_name(&name[1]).to_owned());
        let name = named_inside.or(self.name.take());
        let is_output =
            printed && name.is_none() || text.contains("IR Dump ") || introduces_output(&self.label);
        self.label.clear();
        self.pieces.add_input(
            Input { name: name.unwrap_or_default(), text: text.to_owned(), base64: false },
            is_output,
        )
    }

    fn add_command(&mut self, line: &str, source: Source, works: Option<bool>) -> bool {
        let Some(parsed) = command::parse(without_prompt(line)).filter(|parsed| !parsed.pipelines.is_empty())
        else {
            return false;
        };
        let given = parsed.text.map(|text| self.add_input(&text, false));
        self.pieces.add_pipelines(
            parsed.pipelines,
            source,
            given,
            works.unwrap_or_else(|| says_it_works(&self.label)),
        );
        true
    }

    fn prose(&mut self, paragraph: &str) {
        if paragraph.trim().is_empty() {
            return;
        }
        self.pieces.prose.push_str(paragraph);
        self.inline_commands(paragraph);
        paragraph.lines().for_each(|line| self.introduce(line));
    }

    fn inline_commands(&mut self, paragraph: &str) {
        let known = self.pieces.commands.len();
        let spans = if paragraph.contains('`') { code_spans(paragraph) } else { vec![] };
        for (index, (at, code)) in spans.iter().enumerate() {
            // "`a` works, but `b` crashes": the words up to the next span speak of this one.
            let after = &paragraph[*at..spans.get(index + 1).map_or(paragraph.len(), |(next, _)| *next)];
            let clause = after
                .rsplit('`')
                .next()
                .unwrap_or_default()
                .split([',', ';', '.', '\n'])
                .next()
                .unwrap_or_default();
            let before = paragraph[..*at].rsplit(['.', '\n', '`', ',']).next().unwrap_or_default();
            let works = says_it_works(&format!("{before} {clause}"));
            if regex!(r"^--?[a-z][\w-]{2,}([= ]|$)").is_match(code)
                && !code.split(' ').all(command::is_bookkeeping_flag)
            {
                let tool = if regex!(r"mlir-to-|import-llvm|serialize-spirv").is_match(code) {
                    "mlir-translate"
                } else {
                    "mlir-opt"
                };
                self.add_command(&format!("{tool} {code}"), Source::FlagsOnly, Some(works));
            } else if ir::starts_ir(code) && !ir::is_excerpt(code) && code.ends_with('}') {
                self.add_input(&format!("{code}\n"), false);
            } else if code.contains(' ') {
                self.add_command(code, Source::Stated, Some(works));
            }
        }
        if self.pieces.commands[known..].iter().all(|command| command.source == Source::FlagsOnly) {
            // Not marked as code: "I ran mlir-opt --cse a.mlir."
            let unmarked = regex!(
                r#"(?m)(?:^|[\s:("'])((?:\S*/)?[a-z][\w-]*-(?:opt|translate|compile)(?:-\d+)? +(?:--?[a-z]|[–—]|\S+\.(?:mlir|ll)\b).*?)(?:[.,:;]? *$|[.,:;] |`)"#
            );
            for found in unmarked.captures_iter(paragraph) {
                self.add_command(&found[1], Source::Stated, Some(says_it_works(paragraph)));
            }
        }
    }

    fn introduce(&mut self, line: &str) {
        line.clone_into(&mut self.label);
        // A command's own file is no label for the block after it: that may be the output.
        let without_commands =
            regex!(r"\S*-(opt|translate|compile) [^`]*|\[[^\]]*\]\(http\S*|http\S*").replace_all(line, "");
        let named =
            regex!(r"[\w.+-]+\.(mlir|ll|sh|py|txt|log|fir|pdll)\b").find_iter(&without_commands).last();
        self.name = named
            .map(|name| name.as_str().to_owned())
            .or(self.name.take().filter(|_| line.len() < 40 && without_commands.len() == line.len()));
    }
}

fn is_program(lines: &[&str]) -> bool {
    let before_ir = lines
        .iter()
        .take_while(|line| !ir::starts_ir(line) && !is_trace_line(line) && shell_line(&[line]).is_none());
    before_ir.into_iter().any(|line| ir::is_other_language(line))
}

/// How many lines of IR, with their leading comments, start here.
fn ir_length(lines: &[&str], fenced: bool) -> usize {
    let skipped = |line: &&&str| ir::is_comment(line) || line.trim().is_empty();
    let comments = if ir::is_comment(lines[0]) {
        lines.iter().take(MOST_COMMAND_LINES).take_while(skipped).count()
    } else {
        0
    };
    if !lines.get(comments).is_some_and(|line| ir::starts_ir(line)) {
        return 0;
    }
    let (mut length, mut depth) = (0, 0);
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let is_ir = ir::continues_ir(line);
        if !is_ir {
            let ends = is_trace_line(line)
                || regex!(r"^\S*:\d+:\d+: |^EOF$").is_match(line)
                || shell_line(&lines[index..=index]).is_some();
            if ends
                || depth <= 0 && (!fenced || without_prompt(line) != line.trim_start() || line.ends_with(':'))
            {
                break;
            }
        } else if index > comments
            && depth <= 0
            && regex!(r"^\s*// ?(\S+\.mlir:?$|-+// IR Dump)").is_match(line)
        {
            break;
        }
        if is_ir || depth > 0 || line.starts_with([' ', '\t']) {
            length = index + 1;
            depth += ir::depth_change(line);
        }
    }
    // In prose, one line such as "tosa.add %a is folded" is a sentence.
    if !fenced && length == 1 && !lines[0].ends_with('}') { 0 } else { length }
}

/// The shell command that starts here, and how many lines it takes.
fn shell_line(lines: &[&str]) -> Option<(command::Line, usize)> {
    let mut line = without_prompt(lines[0]).to_owned();
    let first = line.split_whitespace().next()?;
    let gives_text = ["echo", "printf"].contains(&first);
    if !gives_text && !regex!(r"^(cat|bat|tee) |-(opt|translate|runner|reduce|compile)|MLIR_OPT|firtool|arcilator|\\$|^(tco|circt-|mlir-|iree-)").is_match(&line) || first.contains('`') {
        return None;
    }
    let mut length = 1;
    while let Some(next) = lines.get(length).filter(|_| length < MOST_COMMAND_LINES) {
        let in_quotes = || {
            (gives_text || line.contains("<<<") || line.contains("pipeline"))
                && !shell::quotes_close(&line)
                && lines[length..]
                    .iter()
                    .take(MOST_COMMAND_LINES)
                    .take_while(|line| gives_text || !line.is_empty() && !is_trace_line(line))
                    .any(|line| line.contains(['"', '\'']))
        };
        match line.strip_suffix(['\\', '^']) {
            Some(start) => line = format!("{start} {}", next.trim_start().trim_start_matches("> ")),
            None if in_quotes() => line = format!("{line}\n{next}"),
            None if line.ends_with('|')
                || line.ends_with("&&")
                || regex!(r"^\s*(--?[a-z][\w-]+(=|$| -| \\| \S+\.mlir)|\| *\S+-(opt|translate|runner))")
                    .is_match(next) =>
            {
                line = format!("{line} {}", next.trim_start());
            }
            None => break,
        }
        length += 1;
    }
    let parsed = command::parse(line.trim_end_matches('.'))?;
    // "mlir-opt crashes on this" is a sentence; "mlir-opt" alone is a command.
    let says_nothing = |pipeline: &Pipeline| {
        pipeline.steps.iter().all(|step| step.flags.is_empty() && step.files.is_empty())
    };
    let is_sentence = parsed.file.is_none()
        && parsed.text.is_none()
        && parsed.delimiter.is_none()
        && line.contains(' ')
        && parsed.pipelines.iter().all(says_nothing);
    (!is_sentence).then_some((parsed, length))
}

fn says_it_works(words: &str) -> bool {
    let denied =
        regex!(r"(?i)(n't|\bnot|\bno|\bnever|without)( \w+)? (crash|assert|fail|segfault|abort|hang)\w*");
    let works = denied.is_match(words)
        || regex!(r"(?i)\b(works?|working|worked|ok|okay|fine|succeeds|successful(ly)?|workaround)\b")
            .is_match(words);
    works
        && !regex!(r"(?i)(n't|\bnot|\bshould|used to) (\w+ )?(work|ok|succeed)|\bfail")
            .is_match(&denied.replace_all(words, ""))
        && !super::mentions_crash(&denied.replace_all(words, ""))
}

fn introduces_output(label: &str) -> bool {
    // A finished sentence speaks of the bug, not of the block that follows.
    if label.ends_with('.') && label.split(' ').count() > 5 {
        return false;
    }
    let sentence = label.trim_end_matches(['.', ':', ' ', '*']).rsplit(". ").next().unwrap_or_default();
    let output = regex!(
        r"(?i)\b(expect\w*|hop(e|ed|ing)|want(ed)?|desired|output|results?|resulting|produc(es|ed)|generates|becomes?|dumps?|instead|prints|gives|yields|should (be|look|get)|(lower|convert|transform|fold|turn)\w* (in)?to$|^\W*after\b)"
    );
    let input =
        regex!(r"(?i)\b(input|reproduc\w+|repro|test ?case|reduced|minimal|following|below|crash\w*)\b");
    (output.is_match(sentence)
        && (!input.is_match(sentence) || regex!(r"(?i)(output|result)$|expected").is_match(sentence)))
        || says_it_works(sentence)
}
