//! What the words around a command or input say about it.

use std::borrow::Cow;

use super::mentions_crash;
use crate::text::regex;

/// Best first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stance {
    /// Offered as a case of the bug.
    Fails,
    #[default]
    Unsaid,
    /// Shown for contrast: it works, is a result, or has been withdrawn.
    Aside,
}

/// For a command, or for the words beside any piece.
pub fn stance(words: &str) -> Stance {
    let words = &*without_flags(words);
    let denied = regex!(
        r"(?i)(n't|\bnot|\bcannot|\bno|\bnever|without|avoids?|no longer)( \w+){0,2} (crash|assert|fail|segfault|abort|hang|trouble|problem|issue|error|trigger|reproduc|complain|affect)\w*|^\W*(neither +nor|nor +\w+)\W*$|(crash|assertion|problem|it) (goes away|disappears)|\b(does|do)(n't| not)\W*$"
    );
    let rest = denied.replace_all(words, "");
    let goes_well = regex!(concat!(
        r"(?i)\b(works?|working|worked|ok|okay|fine|succeed\w*|success\w*|work-?around|cleanly|correctly|properly|gracefully|as expected",
        r"|for (comparison|reference)|in contrast|ignore|obsolete|harmless|good|all is well|(goes|went) well|unaffected|unchanged|is happy|nothing happens",
        r"|compiles|parses|verifies|round-?trips|survives|is accepted|(accepts|handles|loads) (it|this|the (file|input|ir))|(goes|runs) through|to completion",
        r"|(right|correct|proper|clean) (output|result|error|diagnostic)|(only|just) (reports|gives|prints|emits) an? (error|diagnostic)",
        r"|(finishes|completes|exits|runs|returns|comes back) (normally|instantly|immediately|quickly|at once|in (a|\d+) \w+|(with )?(status |code )?0))\b",
        r"|[✅✔]|\| *pass(es|ed)? *\||^\s*(passes|finishes|completes|terminates)\W*$",
    ));
    let works = denied.is_match(words) || goes_well.is_match(words);
    if mentions_crash(&rest) || regex!(r"(?i)(n't|\bnot|\bshould|used to) (\w+ )?(work|ok|succeed|properly|correctly)|\b(fail(s|ing|ed|ure)?|dies|breaks|asserts|bad|wrong|blows up|falls over)\b|[❌✘]").is_match(&rest) {
        Stance::Fails
    } else if works {
        Stance::Aside
    } else if regex!(r"(?i)\b(also|another|too|same|similar\w*|second|third|case|example|test|variant|command|invocation|repro\w*|reduced|minimal|smaller|simpler|triggers?)\b").is_match(words) {
        Stance::Fails
    } else {
        Stance::Unsaid
    }
}

/// `--buffer-results-to-out-params` says nothing of a result.
fn without_flags(words: &str) -> Cow<'_, str> {
    regex!(r"(^|[\s`])--?[a-z]\w*-[\w-]+").replace_all(words, "${1}--flag")
}

/// For an input, from the line that introduces it.
pub fn stance_of_input(label: &str) -> Stance {
    let label = &*without_flags(label);
    let sentence = label.trim_end_matches(['.', ':', ' ', '*']).rsplit(". ").next().unwrap_or_default();
    // In "is fine, whereas this one", the first half is about what came before.
    let turn = regex!(r"\b(whereas|while|but)($| this\b)").find(sentence);
    let sentence = &sentence[turn.map_or(0, |turn| turn.start())..];
    let output = regex!(
        r"(?i)\b(expect\w*|hop(e|ed|ing)|want(ed)?|desired|output|results?|resulting|produc(es|ed)|generates|becomes?|dumps?|instead|print$|prints|printed|stdout|gives|gave|yields|should (be|look|get)|(lower|convert|transform|fold|turn)\w* (in)?to$|^(in)?to$|^\W*(the )?(ir )?after\b)"
    );
    if offers_another_wrong_program(sentence) {
        return Stance::Fails;
    }
    let input =
        regex!(r"(?i)\b(input|reproduc\w+|repro|test ?case|reduced|minimal|following|below|crash\w*)\b");
    match output.is_match(sentence)
        && (!input.is_match(sentence) || regex!(r"(?i)(output|result)$|expected").is_match(sentence))
    {
        // A finished sentence speaks of the bug, not of the block that follows.
        _ if label.ends_with('.')
            && (label.split(' ').count() > 5 || regex!(r"\b(wrong|incorrect|differ)").is_match(sentence)) =>
        {
            Stance::Unsaid
        }
        true => Stance::Aside,
        false => stance(sentence),
    }
}

/// In "this one gives a wrong result too", the result is not what follows.
fn offers_another_wrong_program(sentence: &str) -> bool {
    regex!(r"(?i)\b(this (one|program|case)|another|second|following)\b").is_match(sentence)
        && regex!(r"(?i)\b(wrong\w*|incorrect\w*|miscompil\w*|inconsistent|instead of|differ\w*)\b")
            .is_match(sentence)
        && !regex!(r"(?i)^\W*(the|its) (\w+ )?(output|result|ir)\b").is_match(sentence)
}

/// Whether the words only say the opposite of what was said before, as in "and this one does not".
pub fn is_bare_denial(words: &str) -> bool {
    regex!(r"(?i)\b(does|do|is)(n't| not)\W*$").is_match(words)
}

/// Whether the line that introduces an input offers it as one more that fails.
pub fn says_fails_too(label: &str) -> bool {
    let fails = mentions_crash(label)
        || regex!(r"(?i)\b(fails?|dies|asserts|triggers?|reproduces)\b").is_match(label);
    fails && regex!(r"(?i)\b(too|also|as well|another|second|same|likewise|still)\b").is_match(label)
}

/// Whether a paragraph carries on about the piece before it, as in "works fine, but".
pub fn sets_aside_what_precedes(paragraph: &str) -> bool {
    let clause = regex!(
        r"^([a-z(]|This (one |command |version |input )?(is|works|runs|does)|That |It |Works)[^.,;:\n]*"
    )
    .find(paragraph);
    clause.is_some_and(|clause| {
        !paragraph[clause.end()..].starts_with(':') && stance(clause.as_str()) == Stance::Aside
    })
}

/// Whether the words give an empty file as the input.
pub fn says_input_is_empty(words: &str) -> bool {
    let said = regex!(concat!(
        r"(?im)\b(on|with|given|for|pass|passing) (an? )?(completely |totally )?empty (\S*mlir\S* )?(input( file)?|file) *([.,:;)(]|$|is\b|as\b|crash)",
        r"|(\binput( file)?|\.mlir)[`*]*(:| is| can be) \(?(just |simply |completely )?(an? )?(empty|blank)( file)? *([.,:;)(]|$)",
        r"|^\W*touch \S+\.mlir|^\W*echo( -n)? *\||^// *empty( file)?$",
    ));
    words.lines().any(|line| {
        said.find(line).is_some_and(|at| !regex!(r"\b(not|works|fine)\b").is_match(&line[..at.start()]))
    })
}
