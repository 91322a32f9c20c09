//! Report to reproducers and reported crash, without I/O.
//!
//! A text is split into [`blocks`], a [`scan`] sorts those into [`pieces`] (inputs, commands, the rest),
//! and commands are [`pair`]ed with inputs. A pull request's added tests come from its [`patch`].

mod blocks;
mod command;
mod expected;
mod extent;
mod failure;
mod further;
mod ir;
mod labels;
mod links;
mod lit;
mod missing;
mod outputs;
mod pair;
mod patch;
mod pieces;
mod scan;
mod shell;
mod spans;
mod twin;

pub use command::tool_name;
pub use failure::mentions_crash;
pub use ir::depth_change;
pub use links::{RepositoryFile, links, repository_files};
pub use patch::{test_header, tests_lacking_header};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use self::pieces::{Command, Pieces, Source};
use crate::model::{Extraction, Input, Remark, Report, ReportKind, Reproducer, Summary};
use crate::text::{self, regex};

/// Each costs runs on every build; reports that bundle more are split by their authors.
const MOST_REPRODUCERS: usize = 50;

pub fn extract(report: &Report) -> Extraction {
    // What follows a `use` command counts only once its author has been checked, and then is `report.chosen`.
    let remarks: Vec<_> = report
        .remarks_by_people()
        .filter(|remark| !regex!(r"(?im)^\s*@\S+ +use\s*:?\s*($|`)").is_match(&remark.body))
        .collect();
    let texts = [text::tidy(&report.body)]
        .into_iter()
        .chain(remarks.iter().map(|remark| blocks::without_quotations(&text::tidy(&remark.body))));
    let texts: Vec<_> = texts.collect();
    let blocks: Vec<_> = texts.iter().map(|text| blocks::split(text)).collect();
    let mut parts: Vec<_> = blocks.iter().map(|blocks| scan::sort(blocks)).collect();
    let title = text::tidy(&report.summary.title);
    parts[0].commands.extend(scan::commands_in_title(&title));

    // On a pull request, reviewers talk of crashes that it neither has nor fixes.
    let own_parts = if report.summary.kind == ReportKind::Pull { &parts[..1] } else { &parts[..] };
    let crashes = failure::reported(&title, own_parts);
    let about_crash = !crashes.is_empty()
        || mentions_crash(&title)
        || report.summary.labels.iter().any(|label| mentions_crash(label))
        || mentions_crash(&failure::without_denials(&parts[0].prose))
            && !expected::speaks_of_a_wrong_result(&title);
    if report.summary.kind == ReportKind::Pull && !about_crash {
        let reason = Some("The pull request is not about a crash".to_owned());
        return Extraction { missing: reason.clone(), not_judged: reason, ..Extraction::default() };
    }

    for (part, text) in parts.iter_mut().zip(&texts) {
        part.add_linked(report.linked.iter().filter(|linked| text.contains(&linked.url)));
    }
    if has_empty_input(report, &format!("{title}\n{}", texts[0]), &parts) {
        parts[0].add_files(&[Input::default()]);
    }
    let tests = patch::added_tests(report);
    let words = format!("{title}\n{}", parts[0].prose);
    let may_be_bad_output = crashes.is_empty() && report.summary.kind == ReportKind::Issue;
    let valid_ir = expected::valid_ir(&words, &parts[0]).filter(|_| may_be_bad_output);
    // A flag named in passing is a last resort, and only where something failed.
    if !about_crash && valid_ir.is_none() || !tests.is_empty() {
        parts.iter_mut().for_each(|part| part.commands.retain(|command| command.source < Source::FlagsOnly));
    }
    let mut programs = vec![];
    if may_be_bad_output && (!about_crash && valid_ir.is_none() || expected::speaks_of_a_wrong_result(&words))
    {
        programs = expected::with_expected_output(&parts[0], &blocks[0]);
    }
    let described = if programs.is_empty() {
        from_conversation(&parts, &remarks, &report.summary.author)
    } else {
        programs
    };
    let mut reproducers: Vec<_> = described.into_iter().chain(tests).unique_by(essence).collect();
    let (mut untraced, mut guesses, mut has_unread_input) = (0, vec![], false);
    if !report.chosen.is_empty() {
        reproducers.clone_from(&report.chosen);
    }
    for reproducer in reproducers.iter_mut().filter(|reproducer| reproducer.expects.is_none()) {
        reproducer.expects.clone_from(&valid_ir);
        // Reporters turn the verifier off to show the invalid IR, which would then pass.
        if valid_ir.is_some() && report.chosen.is_empty() {
            reproducer.steps.iter_mut().for_each(|step| step.remove_flag("verify-each"));
        }
    }
    let is_bad_output = reproducers.iter().any(|reproducer| reproducer.expects.is_some());
    if report.chosen.is_empty() && !reproducers.is_empty() && report.summary.kind == ReportKind::Issue {
        let further = further::further(&parts, &reproducers);
        untraced = further.reproducers.len();
        reproducers.extend(further.reproducers);
        guesses = further.guesses;
        let was_read =
            |url: &String| report.linked.iter().any(|linked| linked.url == *url && linked.fault.is_none());
        let texts = report.remarks_by_people().map(|remark| &remark.body).chain([&report.body]);
        let announced: usize = texts.map(|text| further::announced_in(text)).sum();
        let lacks_one = announced >= reproducers.len() + guesses.len();
        has_unread_input = further.is_incomplete || lacks_one || !links(report).iter().all(was_read);
    }
    // People call a verifier's error a crash, but may also mean that one follows it.
    if is_bad_output && about_crash {
        untraced = reproducers.len();
    }
    let missing = match reproducers.len() {
        0 => Some(missing::what_is_missing(report, &parts)),
        count if count > MOST_REPRODUCERS => {
            reproducers.clear();
            guesses.clear();
            Some(format!("The report holds {count} reproducers, more than the limit of {MOST_REPRODUCERS}"))
        }
        _ => None,
    };
    let about_crash = about_crash || is_bad_output || valid_ir.is_some();
    let not_judged =
        missing::why_not_judged(&words, &parts, &reproducers, about_crash || !report.chosen.is_empty());
    Extraction { reproducers, untraced, guesses, has_unread_input, crashes, about_crash, not_judged, missing }
}

/// Only where nothing else can be the input: an empty file in its place would run without a crash.
fn has_empty_input(report: &Report, text: &str, parts: &[Pieces]) -> bool {
    let reads_nothing = |command: &Command| command.steps[0].files == ["/dev/null"];
    parts.iter().all(|part| part.inputs.is_empty() && part.program.is_none())
        && links(report).is_empty()
        && (labels::says_input_is_empty(text) || parts[0].commands.iter().any(reads_nothing))
}

/// A report of any crash or invalid IR that a typed command gives on this input.
pub fn typed(words: &[String], input: Input) -> Result<Report> {
    let quoted =
        words.iter().map(|word| if word == "|" { word.into() } else { shell_words::quote(word) }).join(" ");
    let line = if let [whole] = words { whole } else { &quoted };
    let pipeline = command::parse(line).and_then(|parsed| parsed.pipelines.into_iter().next());
    let mut steps = pipeline
        .with_context(|| format!("`{line}` does not start with an MLIR tool, such as mlir-opt"))?
        .steps;
    let is_another = |file: &&String| file.ends_with(".mlir") && text::file_name(file) != input.name;
    if let Some(other) = steps[0].files.iter().find(is_another) {
        bail!("the command names {other}, but its input is the file before `--`");
    }
    steps[0].files = vec![input.name.clone()];
    let (summary, body) =
        (Summary { id: "input".into(), ..Summary::default() }, "A crash or invalid IR.".into());
    Ok(Report { summary, body, chosen: vec![Reproducer::new(steps, vec![input])], ..Report::default() })
}

/// A comment without its quotations and code, where a command to the bot may stand.
pub fn own_words(comment: &str) -> String {
    blocks::own_words(&text::tidy(comment))
}

/// The reproducers in one comment alone, with the command or input that it leaves out taken from `known`.
pub fn corrected(comment: &str, known: &[Reproducer]) -> Vec<Reproducer> {
    let part = scan::sort(&blocks::split(&blocks::without_quotations(&text::tidy(comment))));
    amend(&part, known)
}

fn amend(part: &Pieces, known: &[Reproducer]) -> Vec<Reproducer> {
    let mut part = part.clone();
    part.commands.retain(|command| command.source <= Source::RunLine);
    match (part.commands.is_empty(), part.inputs.is_empty(), known) {
        (true, false, [known]) => part.commands.push(Command::of(known)),
        (false, true, [known]) => part.add_files(&known.inputs),
        _ => {}
    }
    pair::pair(&part)
}

/// The body's reproducers, as the comments complete, add to or correct them.
fn from_conversation(parts: &[Pieces], remarks: &[&Remark], reporter: &str) -> Vec<Reproducer> {
    let mut found = pair::pair(&parts[0]);
    let mut so_far = parts[0].clone();
    for (part, remark) in parts[1..].iter().zip(remarks) {
        let complete = pair::pair(part);
        let corrects = regex!(
            r"(?i)\b(correct(ed|ion)|updated (the )?(repro|test|input|ir\b|command|example|version)|(pasted|copied|posted|gave|used) the wrong|wrong (file|input|ir\b|command|flag|repro|pass|line|one)|my (bad|mistake)|forgot (the|to|a)|(real|actual|right) (command|input|repro|pass|flag)|one that (actually |really )?(crashes|fails)|typo|should (be|have been)|i meant|(new|current|latest) syntax)"
        );
        if found.is_empty() {
            so_far.append(part);
            found = if complete.is_empty() { pair::pair(&so_far) } else { complete };
        } else if corrects.is_match(&part.prose) && (remark.author == reporter || reporter.is_empty()) {
            found = Some(amend(part, &found)).filter(|amended| !amended.is_empty()).unwrap_or(found);
        } else if corrects.is_match(&part.prose) {
            // A stranger's version does not replace the reporter's: one that merely runs would read as a fix.
            found.extend(amend(part, &found));
        } else if !part.log.is_empty() || labels::stance(&part.prose) == labels::Stance::Fails {
            found.extend(complete);
        }
    }
    found
}

/// What makes two reproducers the same: not their file names, comments, indentation or dashes.
fn essence(reproducer: &Reproducer) -> (Vec<String>, Vec<String>) {
    let words = reproducer.steps.iter().flat_map(|step| [&step.tool].into_iter().chain(&step.flags));
    (
        words.map(|word| word.trim_start_matches('-').to_owned()).collect(),
        reproducer.inputs.iter().flat_map(|input| lines_of_code(&input.text)).map(str::to_owned).collect(),
    )
}

fn lines_of_code(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//")).collect()
}
