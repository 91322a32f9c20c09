use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Abilities, Crash, Expectation, ExpectedOutput};
use crate::text::{self, regex};

/// What a report gives the bot to work with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extraction {
    pub reproducers: Vec<Reproducer>,
    /// How many of them, at the end, are only said to fail too, with no trace of their own.
    pub untraced: usize,
    /// What else in the report might fail.
    pub guesses: Vec<Guess>,
    /// It holds or links to an input that is neither among the reproducers nor among the guesses.
    pub has_unread_input: bool,
    /// Every failure that the report shows, the main one first.
    pub crashes: Vec<Crash>,
    /// It speaks of a failure that the bot can judge: a crash, a hang, invalid IR or a wrong result.
    pub about_crash: bool,
    /// Why a run that ends well says nothing about this report.
    pub not_judged: Option<String>,
    /// Why there is no reproducer.
    pub missing: Option<String>,
}

impl Extraction {
    pub fn has_reproducers_of(&self, other: &Self) -> bool {
        self.reproducers
            .iter()
            .map(Reproducer::fingerprint)
            .eq(other.reproducers.iter().map(Reproducer::fingerprint))
    }

    /// Those of [`Self::runnable`] for which any crash is the one that was meant.
    pub fn without_a_trace(&self) -> impl Iterator<Item = &Reproducer> {
        let offered = self.guesses.iter().filter(|guess| !guess.is_aside).map(|guess| &guess.reproducer);
        self.reproducers.iter().rev().take(self.untraced).chain(offered)
    }

    /// The reproducers, and after them the guesses.
    pub fn runnable(&self) -> impl Iterator<Item = &Reproducer> {
        self.reproducers.iter().chain(self.guesses.iter().map(|guess| &guess.reproducer))
    }
}

/// An input or command that the report does not offer as a reproducer, completed from one that it does.
/// It becomes one by failing as reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guess {
    pub reproducer: Reproducer,
    /// The words around it call it a result, or say that it works.
    pub is_aside: bool,
}

/// A pipeline of tools and the files that it reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reproducer {
    pub steps: Vec<Step>,
    pub inputs: Vec<Input>,
    /// `None` where the report is about a crash or a hang.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expects: Option<Expectation>,
}

/// One tool. A step without files reads what the step before it printed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Step {
    pub tool: String,
    pub flags: Vec<String>,
    pub files: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    pub text: String,
    /// Set for bytecode, which `text` then holds in Base64.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub base64: bool,
}

impl Input {
    pub fn new(name: &str, text: impl Into<String>) -> Self {
        Self { name: text::safe_name(name), text: text.into(), base64: false }
    }

    /// MLIR bytecode and LLVM bitcode stay as they are; anything else is text.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Self {
        if bytes.starts_with(b"ML\xefR") || bytes.starts_with(b"BC\xc0\xde") {
            Self { base64: true, ..Self::new(name, BASE64_STANDARD.encode(bytes)) }
        } else {
            Self::new(name, text::tidy(&text::decode(bytes)))
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        if self.base64 {
            BASE64_STANDARD.decode(&self.text).unwrap_or_default()
        } else {
            self.text.clone().into_bytes()
        }
    }

    pub fn is_script(&self) -> bool {
        self.text.starts_with("#!")
    }

    /// LLVM IR, TableGen or FIRRTL, which no `*-opt` tool loads.
    pub fn is_in_another_language(&self) -> bool {
        [".ll", ".bc", ".td", ".fir"].iter().any(|suffix| self.name.ends_with(suffix))
    }

    /// The parts that `--split-input-file` would run one by one.
    pub fn chunks(text: &str) -> impl Iterator<Item = &str> {
        regex!(r"(?m)^[ \t]*// -----+[ \t]*$\n?").split(text)
    }
}

impl Step {
    /// Whether the tool is built on MLIR's `opt` driver and so takes its options.
    pub fn is_opt(&self) -> bool {
        self.tool.ends_with("-opt")
    }

    pub fn is_runner(&self) -> bool {
        self.tool.ends_with("-runner")
    }

    /// A flag without its dashes and value.
    pub fn flag_name(flag: &str) -> &str {
        flag.trim_start_matches('-').split('=').next().unwrap_or_default()
    }

    pub fn has_flag(&self, name: &str) -> bool {
        self.flags.iter().any(|flag| Self::flag_name(flag) == name)
    }

    /// Drops a flag, with its value where that is the next word.
    pub fn remove_flag(&mut self, name: &str) {
        let mut value_follows = false;
        self.flags.retain(|flag| {
            let is_value = value_follows && !flag.starts_with('-');
            let named = flag.starts_with('-') && Self::flag_name(flag) == name;
            value_follows = named && !flag.contains('=');
            !named && !is_value
        });
    }

    pub fn arguments(&self) -> impl Iterator<Item = &String> {
        self.files.iter().chain(&self.flags)
    }
}

impl Reproducer {
    pub fn new(steps: Vec<Step>, inputs: Vec<Input>) -> Self {
        Self { steps, inputs, expects: None }
    }

    pub fn runs_a_program(&self) -> bool {
        self.steps.last().is_some_and(Step::is_runner)
    }

    pub fn expected_output(&self) -> Option<&ExpectedOutput> {
        match &self.expects {
            Some(Expectation::Output(expected)) => Some(expected),
            _ => None,
        }
    }

    /// The pipeline that must print the same, where there is one.
    pub fn reference(&self) -> Option<Self> {
        let steps =
            self.expected_output().map(|expected| &expected.reference).filter(|steps| !steps.is_empty())?;
        Some(Self {
            steps: steps.clone(),
            inputs: self.inputs.clone(),
            expects: Some(Expectation::Output(ExpectedOutput::default())),
        })
    }

    /// Names its history: a reproducer that a person edits starts a new one.
    pub fn fingerprint(&self) -> String {
        text::fingerprint_of(&Self::new(self.steps.clone(), self.inputs.clone()))
    }

    /// Its own command, and on a second line that of its reference.
    pub fn command(&self) -> String {
        [self.own_command()]
            .into_iter()
            .chain(self.reference().map(|reference| reference.command()))
            .join("\n")
    }

    /// As one would type it into a shell.
    pub fn own_command(&self) -> String {
        let quote = |word: &String| match regex!(r"^[\w.,:=+/@%-]+$").is_match(word) {
            true => word.clone(),
            false => shell_words::quote(word).into_owned(),
        };
        let line = |step: &Step| [&step.tool].into_iter().chain(step.arguments()).map(quote).join(" ");
        self.steps.iter().map(line).join(" | ")
    }

    /// Where in `inputs` the file is that the first tool works on.
    pub fn main_input(&self) -> Option<usize> {
        let files = &self.steps.first()?.files;
        self.inputs.iter().position(|input| files.contains(&input.name) && !input.is_script())
    }

    pub fn main_text(&self) -> &str {
        self.main_input().map_or("", |main| &self.inputs[main].text)
    }

    /// The dialects that its ops name, in custom or generic form.
    pub fn dialects(&self) -> Vec<String> {
        let op = regex!(
            r#"(?m)(?:^|[={])\s*(?:"([a-z_]\w*)\.[\w.]+"\s*\(|([a-z_]\w*)\.[a-z_][\w.]*\s*(?:[^\w\s.=,}]|\s\w|$))"#
        );
        let found = self.inputs.iter().flat_map(|input| op.captures_iter(&input.text));
        let names = found.filter_map(|op| Some(op.get(1).or(op.get(2))?.as_str()));
        names.unique().sorted().map(str::to_owned).collect()
    }

    pub fn tool_missing_from(&self, build: &Abilities) -> Option<&str> {
        self.steps.iter().map(|step| step.tool.as_str()).find(|tool| build.name_of_tool(tool).is_none())
    }

    /// The same, with another text in the file that the first tool works on.
    pub fn with_main_input(&self, text: &str) -> Option<Self> {
        let (main, mut changed) = (self.main_input()?, self.clone());
        changed.inputs[main] = Input::new(&self.inputs[main].name, text);
        Some(changed)
    }
}
