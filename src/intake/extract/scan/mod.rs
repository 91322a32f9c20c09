//! Sorts a text's lines into [`Pieces`].

mod inline;

use super::blocks::Block;
use super::command::{self, without_prompt};
use super::extent::{ir_length, is_program, shell_line};
use super::labels::{
    Stance, is_bare_denial, says_fails_too, sets_aside_what_precedes, stance, stance_of_input,
};
use super::pieces::{Command, Pieces, Source};
use super::{ir, shell};
use crate::crash::is_trace_line;
use crate::model::Input;
use crate::text::{file_name, regex};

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
        scanner.add_command(&format!("mlir-opt {}", &flags[1]), Source::FlagsOnly, Stance::Unsaid);
    }
    let commands = scanner.pieces.commands.into_iter();
    commands
        .map(|command| Command {
            source: command.source.max(Source::Title),
            stance: Stance::Unsaid,
            ..command
        })
        .collect()
}

#[derive(Default)]
struct Scanner {
    pieces: Pieces,
    /// The last line of prose, which introduces what follows.
    label: String,
    /// What the last heading says of the section under it.
    section: Stance,
    /// The file that the prose or a `cat` last named.
    name: Option<String>,
}

impl Scanner {
    fn scan(&mut self, block: &Block) {
        let text =
            if block.text.contains('$') { shell::with_variables(&block.text) } else { block.text.clone() };
        let lines: Vec<_> = text.lines().collect();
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
        } else {
            self.pieces.program = self.pieces.program.or(ir::program_language(&block.text));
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
            if ir_lines == 0 && !is_log {
                let whole = regex!(r"(?:^|:\d+: )error: (.+?)`*$").captures(line);
                let quoted = || regex!(r"(?:^|`)(?:error: )?('\w+\.[\w.]+' op [^`]+)").captures(line);
                self.pieces.errors.extend(whole.or_else(quoted).map(|error| error[1].to_owned()));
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
                let taken = length + self.shell(parsed, &rest[length..], line);
                if rest[length - 1].ends_with("echo $?") {
                    self.exit_status(rest.get(taken));
                }
                taken
            } else if regex!(r"^\S*:\d+:\d+: (error|note|warning|remark):").is_match(line) {
                printed = fenced;
                // The quoted source line and its caret.
                if rest.get(2).is_some_and(|caret| caret.trim().starts_with('^')) { 3 } else { 1 }
            } else if let Some(started) = line.strip_prefix("Starting program: ") {
                // gdb repeats the command, where `run` gave only its arguments.
                self.add_command(started, Source::Stated, Stance::Fails);
                1
            } else if without_prompt(line) == "echo $?" {
                self.exit_status(rest.get(1));
                1
            } else {
                if !fenced {
                    paragraph.extend([line.trim_start(), "\n"]);
                } else if line.len() < 100 && !line.trim().is_empty() {
                    if line.starts_with("# ") {
                        self.pieces.prose.extend([line, "\n"]);
                    }
                    self.introduce(line);
                    printed &= self.name.is_none();
                }
                1
            };
        }
        self.prose(&paragraph);
    }

    /// What `echo $?` printed for the last command.
    fn exit_status(&mut self, printed: Option<&&str>) {
        match printed.copied() {
            Some("0") => self.pieces.set_aside_last(),
            // `timeout` had to stop it.
            Some("124") => self.pieces.prose.push_str("It times out.\n"),
            _ => {}
        }
    }

    fn log(&mut self, line: &str, previous: Option<&str>) {
        if line.contains("UNREACHABLE") {
            self.pieces
                .log
                .extend([previous.filter(|previous| !is_trace_line(previous)).unwrap_or_default(), "\n"]);
        }
        self.pieces.log.extend([line, "\n"]);
        if let Some((_, arguments)) = line.split_once("Program arguments: ") {
            self.add_command(arguments, Source::ProgramArguments, Stance::Fails);
        }
        self.pieces.after_traces = Some(self.pieces.next);
    }

    /// Takes in a shell line, and says how many of the `following` lines its here-document has.
    fn shell(&mut self, parsed: command::Line, following: &[&str], line: &str) -> usize {
        let end = parsed.delimiter.as_ref().map(|delimiter| {
            following
                .iter()
                .position(|line| without_prompt(line).trim() == delimiter)
                .unwrap_or(following.len())
        });
        let stance = self.in_section(
            self.stance_of_command(line.split_once(" #").map_or(&self.label, |(_, comment)| comment)),
        );
        // The line may go on as a sentence or a comment.
        self.pieces.prose.extend([line, "\n"]);
        if let Some(file) = &parsed.file {
            self.name = Some(file_name(file).to_owned());
        }
        let text = end.map(|end| following[..end].join("\n") + "\n").or(parsed.text);
        let given = text.map(|text| self.add_input(&text, false));
        self.pieces.add_pipelines(
            parsed.pipelines,
            Source::Stated,
            given.filter(|_| parsed.file.is_none()),
            stance,
        );
        if parsed.file.is_none() {
            self.label.clear();
        }
        end.map_or(0, |end| end + 1)
    }

    fn add_input(&mut self, text: &str, printed: bool) -> usize {
        let named_inside = regex!(r"^\s*(?://|;) ?(?:[Ff]ile: ?)?(\S+\.(?:mlir|ll|td|fir))\s*:?\n")
            .captures(text)
            .map(|name| file_name(&name[1]).to_owned());
        // In "Save it as a.mlir. The output is", the name is not this block's.
        let is_called_output = regex!(r"(?i)\b(output|result)( is| was)?\W*$").is_match(&self.label);
        let name = named_inside.or(self.name.take().filter(|_| !is_called_output));
        let printed_by = self.command_that_printed(text);
        let is_printed = printed && name.is_none() || text.contains("IR Dump ") || printed_by.is_some();
        printed_by.inspect(|command| self.add_command(command, Source::RunLine, Stance::Unsaid));
        let follows_one_that_works =
            self.pieces.inputs.last().is_some_and(|last| last.stance == Stance::Aside);
        let stance = if is_printed {
            Stance::Aside
        } else if follows_one_that_works && is_bare_denial(&self.label) {
            Stance::Fails
        } else {
            self.in_section(stance_of_input(&self.label))
        };
        let input = Input { name: name.unwrap_or_default(), text: text.to_owned(), base64: false };
        let position = self.pieces.add_input(input, stance);
        if let Some(piece) = self.pieces.inputs.last_mut() {
            piece.said_to_fail = stance == Stance::Fails && says_fails_too(&self.label);
        }
        self.label.clear();
        position
    }

    /// A comment at its top that runs a tool on a file which was given before.
    fn command_that_printed<'a>(&self, text: &'a str) -> Option<&'a str> {
        let command = regex!(
            r"^\s*// *(?:(?i:output|result) of:? *|After:? *)?\$? *`?(\S*-(?:opt|translate) [^`\n]*?)`?:?\n"
        )
        .captures(text)?
        .get(1)?
        .as_str();
        let files = command::parse(command)?
            .pipelines
            .into_iter()
            .flat_map(|pipeline| pipeline.steps)
            .flat_map(|step| step.files);
        files
            .into_iter()
            .any(|file| self.pieces.inputs.iter().any(|piece| piece.input.name == file_name(&file)))
            .then_some(command)
    }

    fn stance_of_command(&self, words: &str) -> Stance {
        let follows_one_that_works =
            self.pieces.commands.last().is_some_and(|last| last.stance == Stance::Aside);
        if follows_one_that_works && is_bare_denial(words) { Stance::Fails } else { stance(words) }
    }

    fn in_section(&self, own: Stance) -> Stance {
        if own == Stance::Unsaid { self.section } else { own }
    }

    fn add_command(&mut self, line: &str, source: Source, stance: Stance) {
        if let Some(parsed) =
            command::parse(without_prompt(line)).filter(|parsed| !parsed.pipelines.is_empty())
        {
            let given = parsed.text.map(|text| self.add_input(&text, false));
            self.pieces.add_pipelines(parsed.pipelines, source, given, self.in_section(stance));
        }
    }

    fn prose(&mut self, paragraph: &str) {
        if paragraph.trim().is_empty() {
            return;
        }
        if self.label.is_empty() && sets_aside_what_precedes(paragraph) {
            self.pieces.set_aside_last();
        }
        if let Some(heading) = regex!(r"(?m)^(#+ .*|\*\*[^*]+\*\*:?)$").find_iter(paragraph).last() {
            self.section = stance(heading.as_str());
        }
        self.pieces.prose.push_str(paragraph);
        self.inline_commands(paragraph);
        paragraph.lines().for_each(|line| self.introduce(line));
    }

    fn introduce(&mut self, line: &str) {
        line.clone_into(&mut self.label);
        // A command's own file is no label for the block after it: that may be the output.
        let without_commands =
            regex!(r"\S*(-opt|-translate|-compile|-tblgen|firtool) [^`]*|\[[^\]]*\]\(http\S*|http\S*")
                .replace_all(line, "");
        let named =
            regex!(r"[\w.+-]+\.(mlir|ll|sh|py|txt|log|fir|td|pdll)\b").find_iter(&without_commands).last();
        self.name = named
            .map(|name| name.as_str().to_owned())
            .or(self.name.take().filter(|_| line.len() < 40 && without_commands.len() == line.len()));
    }
}
