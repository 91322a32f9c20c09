//! A second pipeline that a report gives only in words: the stated one, with a flag more or less.

use super::blocks::Block;
use crate::model::{Reproducer, Step};
use crate::rewrite::passes::{self, is_bookkeeping_flag};
use crate::text::regex;

/// Each is tried on the whole command.
const MOST_SENTENCES: usize = 10;

/// As in "with `--cse` added it prints 9". A `wrong` output that another sentence gives is the stated pipeline's own.
pub fn with_added_flag(stated: &Reproducer, blocks: &[Block], wrong: Option<&str>) -> Option<Reproducer> {
    let blames_an_addition = |sentence: &&str| {
        regex!(r"(?i)\badd(ed|ing)?\b").is_match(sentence)
            && tells_of_another_output(sentence)
            && !says_it_is_right(sentence)
            && wrong.is_none_or(|wrong| sentence.contains(wrong))
    };
    sentences(blocks)
        .filter(blames_an_addition)
        .take(MOST_SENTENCES)
        .find_map(|sentence| add_flag(stated, sentence))
}

fn add_flag(stated: &Reproducer, sentence: &str) -> Option<Reproducer> {
    let added = regex!(
        r"(?i)\b(?:with|add(?:ing)?)\s+(?:the\s+)?(?:(?:pass|flag|option)\s+)?`*(--?[a-z][\w-]+)`*(?:[\s,]|$)"
    );
    let flag = added.captures(sentence)?.get(1)?.as_str();
    if is_bookkeeping_flag(flag) || stated.steps.iter().any(|step| step.has_flag(Step::flag_name(flag))) {
        return None;
    }
    let (step, index) =
        match regex!(r"(?i)\b(?:(after)|before)\s+(?:the\s+)?`*--?([a-z][\w-]+)").captures(sentence) {
            Some(place) => stated.steps.iter().enumerate().find_map(|(number, step)| {
                let index = step.flags.iter().position(|flag| Step::flag_name(flag) == &place[2])?;
                Some((number, index + usize::from(place.get(1).is_some())))
            })?,
            // After the lowering, a pass would find nothing to work on.
            None => (0, 0),
        };
    let mut twin = stated.clone();
    let step = twin.steps.get_mut(step).filter(|step| step.is_opt() && !step.has_flag("pass-pipeline"))?;
    step.flags.insert(index, flag.to_owned());
    Some(twin)
}

/// As in "without `--cse` the result is right".
pub fn without_blamed_flag(stated: &Reproducer, blocks: &[Block]) -> Option<Reproducer> {
    let removed = regex!(
        r"(?i)\b(?:without|remov(?:e|ing)|drop(?:ping)?|omit(?:ting)?)\s+(?:the\s+)?(?:(?:pass|flag|option)\s+)?`*-{0,2}([a-z][\w-]+)"
    );
    let without = |sentence: &str| {
        let (name, mut twin) = (removed.captures(sentence)?.get(1)?.as_str(), stated.clone());
        let mut drop_it = |pass: &str| (pass.split('{').next() == Some(name)).then(String::new);
        twin.steps
            .iter_mut()
            .filter(|step| step.is_opt())
            .for_each(|step| passes::edit_step(step, &mut drop_it));
        (twin != *stated).then_some(twin)
    };
    sentences(blocks)
        .filter(|sentence| removed.is_match(sentence) && tells_of_another_output(sentence))
        .take(MOST_SENTENCES)
        .find_map(without)
}

fn sentences(blocks: &[Block]) -> impl Iterator<Item = &str> {
    let prose = blocks.iter().filter(|block| !block.fenced);
    prose.flat_map(|block| regex!(r"[.;!?]\s|\n\s*\n").split(&block.text))
}

fn tells_of_another_output(sentence: &str) -> bool {
    let output =
        regex!(r"(?i)\b(print\w*|outputs?|results?|returns?|gives?|get|right|correct\w*|fine|wrong)\b");
    let no_difference = regex!(r"(?i)\b(even|same|still|also|too|either|no|not|cannot|nothing)\b|n't\b");
    let other_matter = regex!(r"(?i)\b(errors?|fails?|dump\w*|debug\w*|runner)\b");
    output.is_match(sentence) && !no_difference.is_match(sentence) && !other_matter.is_match(sentence)
}

/// A flag that mends the output is a way around the bug, and the stated pipeline is the one at fault.
fn says_it_is_right(sentence: &str) -> bool {
    regex!(r"(?i)\b(right|correct(ly)?|fine|expected|fix\w*|works?)\b").is_match(sentence)
}
