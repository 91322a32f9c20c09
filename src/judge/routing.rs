//! Which channel a reproducer goes to.

use super::Symptom;
use crate::model::{Abilities, Reproducer};

/// The first channel that can run the reproducer and show its failure, else the first that comes closest.
/// Each channel is given by its newest working build.
pub fn route(reproducer: &Reproducer, symptom: &Symptom, channels: &[Option<&Abilities>]) -> Option<usize> {
    let needs_test_passes = reproducer.needs_test_passes();
    let shortfall = |build: &Abilities| {
        let lacks_tool = reproducer.tool_missing_from(build).is_some();
        (lacks_tool, needs_test_passes && !build.test_passes, symptom.missing_check(build).is_some())
    };
    channels
        .iter()
        .enumerate()
        .filter_map(|(index, build)| Some((shortfall((*build)?), index)))
        .min()
        .map(|(_, index)| index)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Crash, CrashKind, Step};

    #[test]
    fn a_report_goes_to_the_first_channel_that_can_show_it() {
        let channel = |tool: &str, assertions, test_passes| Abilities {
            tools: [tool.into()].into(),
            assertions,
            test_passes,
            ..Abilities::default()
        };
        let channels = [
            channel("mlir-opt", false, false),
            channel("mlir-opt", true, false),
            channel("mlir-opt", false, true),
            channel("iree-opt", false, false),
        ];
        let routed = |tool: &str, flag: &str, kind| {
            let reproducer = Reproducer {
                steps: vec![Step { tool: tool.into(), flags: vec![flag.into()], files: vec![] }],
                inputs: vec![],
            };
            route(
                &reproducer,
                &Symptom { reported: vec![Crash::new(kind, "x")] },
                &channels.each_ref().map(Some),
            )
        };
        assert_eq!(routed("mlir-opt", "--cse", CrashKind::Signal), Some(0));
        assert_eq!(routed("mlir-opt", "--cse", CrashKind::Assertion), Some(1));
        assert_eq!(routed("mlir-opt", "--pass-pipeline=any(cse,test-fold)", CrashKind::Assertion), Some(2));
        assert_eq!(routed("iree-opt", "--cse", CrashKind::Assertion), Some(3));
    }
}
