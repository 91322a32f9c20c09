//! A second pipeline that a report gives only in words: the stated one, with a flag more or less.

use super::blocks::Block;
use crate::model::{Reproducer, Step};
use crate::text::regex;

/// As in "with `--cse` added it prints 9".
pub fn with_added_flag(stated: &Reproducer, blocks: &[Block]) -> Option<Reproducer> {
    let added = regex!(
        r"(?i)\b(?:with|add(?:ing)?)\s+(?:the\s+)?(?:(?:pass|flag|option)\s+)?`*(--?[a-z][\w-]+)`*(?:[\s,]|$)"
    );
    let is_new = |flag: &&str| !stated.steps.iter().any(|step| step.has_flag(Step::flag_name(flag)));
    let telling = sentences(blocks).filter(|sentence| {
        regex!(r"(?i)\badd(ed|ing)?\b").is_match(sentence)
            && tells_of_the_output(sentence)
            && !says_it_is_right(sentence)
    });
    let flag =
        telling.filter_map(|sentence| Some(added.captures(sentence)?.get(1)?.as_str())).find(is_new)?;
    let mut twin = stated.clone();
    let first = twin.steps.first_mut().filter(|step| step.is_opt() && !step.has_flag("pass-pipeline"))?;
    // After the lowering, a pass would find nothing to work on.
    first.flags.insert(0, flag.to_owned());
    Some(twin)
}

/// As in "without `--cse` the result is right".
pub fn without_blamed_flag(stated: &Reproducer, blocks: &[Block]) -> Option<Reproducer> {
    let removed = regex!(
        r"(?i)\b(?:without|remov(?:e|ing)|drop(?:ping)?|omit(?:ting)?)\s+(?:the\s+)?(?:(?:pass|flag|option)\s+)?`*--?([a-z][\w-]+)"
    );
    let without = |sentence: &str| {
        let (name, mut twin) = (removed.captures(sentence)?.get(1)?.as_str(), stated.clone());
        twin.steps.iter_mut().for_each(|step| step.remove_flag(name));
        (twin != *stated).then_some(twin)
    };
    sentences(blocks).filter(|sentence| tells_of_the_output(sentence)).find_map(without)
}

fn sentences(blocks: &[Block]) -> impl Iterator<Item = &str> {
    let prose = blocks.iter().filter(|block| !block.fenced);
    prose.flat_map(|block| regex!(r"[.;!?]\s|\n\s*\n").split(&block.text))
}

fn tells_of_the_output(sentence: &str) -> bool {
    regex!(r"(?i)\b(print\w*|outputs?|results?|returns?|gives?|get|right|correct\w*|fine|wrong)\b")
        .is_match(sentence)
        && !regex!(r"(?i)\b(errors?|fails?|cannot|can't|not (compile|lower|run))\b").is_match(sentence)
}

/// A flag that mends the output is a way around the bug, and the stated pipeline is the one at fault.
fn says_it_is_right(sentence: &str) -> bool {
    regex!(r"(?i)\b(right|correct(ly)?|fine|expected|fix\w*|works?)\b").is_match(sentence)
}
