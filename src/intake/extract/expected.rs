//! What a report without a crash expects: valid IR, or the right output of a program.

use itertools::Itertools;

use super::blocks::Block;
use super::labels::Stance;
use super::outputs::{Said, said_outputs};
use super::pieces::{Pieces, Source};
use super::{pair, twin};
use crate::model::{Expectation, ExpectedOutput, Reproducer};
use crate::text::{regex, shorten};

const MESSAGE_LIMIT: usize = 300;

/// `words` are the title and the prose.
pub fn valid_ir(words: &str, part: &Pieces) -> Option<Expectation> {
    let from_the_verifier = regex!(
        r"^'[\w.]+' op |does not dominate|null operand|<<(NULL|UNKNOWN)|no terminator|^empty block|^type of return operand|defined outside the region|^redefinition of symbol"
    );
    let says_so = regex!(
        r"(?i)\b(invalid|illegal|broken|malformed|ill-formed|unverifiable) (ir|mlir|ops?|operations?|code|output)\b|verif(ier|ication) (fail|error|reject|complain|refus)\w*|fails? (to |the )?verif|(n't|not) verify|dominance (error|violation)"
    );
    let error = part.errors.iter().find(|error| from_the_verifier.is_match(error));
    let error = match error {
        None if says_so.is_match(words) => part.errors.first().map_or("", String::as_str),
        error => error?,
    };
    Some(Expectation::ValidIr { error: shorten(error, MESSAGE_LIMIT) })
}

pub fn speaks_of_a_wrong_result(words: &str) -> bool {
    regex!(
        r"(?i)\bmis-?(compil|optimi)|semantic\w* inconsisten|\b(wrong|incorrect|unsound)\w* (fold|canonicali[sz]|lower|optimi|simplif)|\b(wrong|incorrect|inconsistent|different|unexpected|changes the|mismatch\w*)\w* (\w+ )?(results?|outputs?|values?|answers?|code|behaviou?r)\b|\b(results?|outputs?) (\w+ )?(differs?|mismatch|(is|are) (wrong|incorrect|different|inconsistent))|incorrectly prints|should (print|return)|is wrong\b"
    )
    .is_match(words)
}

/// The commands that run a program, each with what it is to print. Empty where the text does not tell that.
pub fn with_expected_output(part: &Pieces, blocks: &[Block]) -> Vec<Reproducer> {
    // The pipeline that is said to be right is needed too.
    let mut all = part.clone();
    all.commands.retain(|command| command.source <= Source::RunLine);
    all.commands.iter_mut().for_each(|command| command.stance = Stance::Unsaid);
    let programs = pair::pair(&all).into_iter().filter(Reproducer::runs_a_program).unique().collect_vec();
    let texts = programs.iter().map(Reproducer::main_text).unique().collect_vec();
    let mut reproducers = vec![];
    for (text, blocks) in texts.iter().zip(sections(blocks, &texts)) {
        let mut pipelines =
            programs.iter().filter(|program| program.main_text() == *text).cloned().collect_vec();
        let Said { right, wrong, is_called_wrong } = said_outputs(&blocks);
        // Of two outputs that are not called anything, either may be the right one.
        let surely_wrong = wrong.clone().filter(|_| is_called_wrong || right.is_some());
        if let [stated] = pipelines.as_slice() {
            let needs_a_reference = right.is_none() || wrong.is_none();
            let twin = twin::without_blamed_flag(stated, &blocks).filter(|_| needs_a_reference);
            pipelines
                .extend(twin.or_else(|| twin::with_added_flag(stated, &blocks, surely_wrong.as_deref())));
        }
        // The pass under suspicion is the one that was added.
        let length = |reproducer: &&Reproducer| {
            reproducer.steps.iter().map(|step| step.flags.concat().len()).sum::<usize>()
        };
        let reference = pipelines.iter().min_by_key(length).filter(|_| pipelines.len() > 1);
        let inputs = pipelines.iter().flat_map(|pipeline| pipeline.inputs.clone()).unique().collect_vec();
        let expected = ExpectedOutput {
            reference: reference.map(|reference| reference.steps.clone()).unwrap_or_default(),
            right: right.clone(),
            wrong: if reference.is_some() { surely_wrong } else { wrong.clone() },
        };
        let suspects = pipelines
            .iter()
            .filter(|&pipeline| Some(pipeline) != reference && (reference.is_some() || wrong.is_some()));
        reproducers.extend(suspects.map(|suspect| Reproducer {
            steps: suspect.steps.clone(),
            inputs: inputs.clone(),
            expects: Some(Expectation::Output(expected.clone())),
        }));
    }
    // Where all that is said follows the second, that may only show what became of the first.
    if reproducers.first().map(Reproducer::main_text) != texts.first().copied() {
        reproducers.clear();
    }
    reproducers
}

/// For each program, the blocks that tell of it: from the paragraph that brings it in, up to the next program's.
fn sections(blocks: &[Block], programs: &[&str]) -> Vec<Vec<Block>> {
    if let [_] = programs {
        return vec![blocks.to_vec()];
    }
    let paragraphs = blocks.iter().flat_map(Block::paragraphs).collect_vec();
    let start_of = |program: &&str| {
        let at = paragraphs.iter().position(|block| block.text.contains(program.trim()))?;
        let is_brought_in = paragraphs[..at]
            .last()
            .is_some_and(|before| !before.fenced && before.text.trim_end().ends_with(':'));
        Some(at - usize::from(is_brought_in))
    };
    let starts: Option<Vec<_>> = programs.iter().map(start_of).collect();
    let Some(starts) = starts.filter(|starts| starts.iter().all_unique()) else {
        return vec![vec![]; programs.len()];
    };
    let end_of =
        |start: usize| starts.iter().copied().filter(|&next| next > start).min().unwrap_or(paragraphs.len());
    starts.iter().map(|&start| paragraphs[start..end_of(start)].to_vec()).collect()
}
