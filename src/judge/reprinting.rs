//! An input that the newest build cannot load may load once an older build has printed it in another form.
//!
//! The generic form outlasts changes of syntax, and the custom form outlasts renamed attributes. A build in
//! between may load what the newest cannot and print it again, so an input can step up through the builds.

use std::collections::HashSet;

use super::control::in_generic_form;
use super::finding::{Finding, Need, Stage};
use super::stand_ins::{check_stand_in, find};
use crate::model::{Doubt, Outcome, Reproducer, StandInKind, Verdict};
use crate::text::regex;

const MOST_STEPS: usize = 3;

pub fn with_reprint(mut own: Finding) -> Finding {
    let history = own.history;
    let does_not_load = |newest| {
        matches!(history.outcome(newest), Outcome::DoesNotLoad { .. }) || history.is_refused_rewrite(newest)
    };
    let steps =
        own.stand_in.iter().filter(|kind| matches!(kind, StandInKind::GenericForm | StandInKind::CustomForm));
    let steps = steps.count();
    if !own.row.newest.is_some_and(does_not_load) || own.row.verdict.is_resolved() || steps >= MOST_STEPS {
        return own;
    }
    let loaded = |&build: &usize| {
        matches!(
            history.outcome(build),
            Outcome::Crash { .. } | Outcome::Ran { .. } | Outcome::InvalidIr { .. }
        )
    };
    // Printing it again on the build that printed it would get no further.
    let is_further = |&build: &usize| steps == 0 || Some(build) > history.made_on;
    let sources: Vec<_> = history.answered().filter(loaded).filter(is_further).collect();
    let has_generic_ops = regex!(r#""\w+\.[\w.]+"\s*\("#).is_match(history.reproducer.main_text());
    for kind in
        [StandInKind::GenericForm].into_iter().chain(has_generic_ops.then_some(StandInKind::CustomForm))
    {
        let Some(stand_in) = find(&history, kind, &sources) else {
            if let Some(&build) = sources.iter().rev().find(|&&build| history.can_run(build)) {
                own.ask(
                    Stage::CrossCheck,
                    Need::Reprint { build, of: history.as_run(build).clone().into(), kind },
                );
            }
            break;
        };
        let Some(mut reprinted) = check_stand_in(&own, stand_in).map(with_reprint) else { continue };
        match is_an_answer(&reprinted, &own) {
            Ok(true) => {
                reprinted.doubt_if(!reprinted.row.verdict.is_live(), Doubt::Rewritten);
                reprinted.ask_like(&own, Stage::Search);
                return reprinted;
            }
            Ok(false) => {}
            Err(need) => own.ask(Stage::CrossCheck, need),
        }
        own.ask_like(&reprinted, Stage::CrossCheck);
        if !own.needs.is_empty() {
            break;
        }
    }
    own
}

fn is_an_answer(reprinted: &Finding, own: &Finding) -> Result<bool, Need> {
    match reprinted.row.verdict {
        // The failure did show, on builds that cannot load the reprint or do not fail on it.
        Verdict::NotReproduced if own.row.witness.is_some() => Ok(false),
        Verdict::Fixed | Verdict::NotReproduced
            if reprinted.stand_in.last() == Some(&StandInKind::GenericForm) =>
        {
            keeps_every_attribute(reprinted)
        }
        Verdict::Fixed | Verdict::NotReproduced => Ok(true),
        verdict => Ok(verdict.is_live()),
    }
}

/// A build silently drops properties that it does not know, which may be what set the bug off.
fn keeps_every_attribute(generic: &Finding) -> Result<bool, Need> {
    let keys = |reproducer: &Reproducer| {
        let texts = reproducer.inputs.iter().map(|input| &input.text);
        let keys = texts.flat_map(|text| regex!(r"[{,] ?([\w.]+)\b").captures_iter(text));
        keys.map(|key| key[1].to_owned()).collect::<HashSet<_>>()
    };
    let Some(given) = generic.row.newest.map(|newest| generic.history.as_run(newest)) else {
        return Ok(false);
    };
    Ok(in_generic_form(&generic.history, given)?.is_some_and(|kept| keys(given).is_subset(&keys(&kept))))
}
