//! A step's passes, whether they are given as flags or as a pipeline.

use itertools::Itertools;

use crate::model::Step;
use crate::text::regex;

/// Flags that change what is printed or where, and not what is done to the IR.
pub fn is_bookkeeping_flag(flag: &str) -> bool {
    regex!(r"^--?(mlir-|debug|verify-|split-input|allow-unregistered|no-implicit|emit-bytecode|dump-pass|run-reproducer|load-|irdl-file|stats|color)").is_match(flag)
        && !flag.contains("mlir-to-")
}

/// In order, without their options.
pub fn names(step: &Step) -> Vec<String> {
    let mut names = vec![];
    edit_step(&mut step.clone(), &mut |pass| {
        names.extend(pass.split('{').next().map(str::to_owned));
        None
    });
    names
}

pub fn count(step: &Step) -> usize {
    names(step).len()
}

/// Replaces each pass, written as `name` or `name{options}`, for which `edit` has a replacement.
pub fn edit_step(step: &mut Step, edit: &mut impl FnMut(&str) -> Option<String>) {
    let mut pipeline_follows = false;
    let (mut flags, mut needs_a_pipeline) = (vec![], false);
    let mut passes = vec![];
    for flag in &step.flags {
        let names_pipeline = flag.starts_with('-') && ["pass-pipeline", "p"].contains(&Step::flag_name(flag));
        match flag.split_once('=') {
            _ if pipeline_follows => {
                flags.push(edit_pipeline(flag, edit));
                passes.extend(flags.last().map(|pipeline| inside_module(pipeline)));
            }
            Some((name, pipeline)) if names_pipeline => {
                let pipeline = edit_pipeline(pipeline, edit);
                flags.push(format!("{name}={pipeline}"));
                passes.push(inside_module(&pipeline));
            }
            _ if names_pipeline || !flag.starts_with('-') || is_bookkeeping_flag(flag) => {
                flags.push(flag.clone())
            }
            split => {
                let name = Step::flag_name(flag);
                let pass = split
                    .map_or(name.to_owned(), |(_, options)| format!("{name}{{{}}}", without_braces(options)));
                match edit(&pass) {
                    Some(edited) => {
                        needs_a_pipeline |= regex!(r"^[\w.]+\(").is_match(&edited);
                        flags.extend(each_pass().find_iter(&edited).map(|pass| as_flag(pass.as_str())));
                        passes.push(inside_module(&edited));
                    }
                    None => {
                        flags.push(flag.clone());
                        passes.push(pass);
                    }
                }
            }
        }
        pipeline_follows = names_pipeline && !flag.contains('=');
    }
    // Flags cannot say where a pass nests, and cannot be mixed with a pipeline.
    if needs_a_pipeline {
        flags = step.flags.iter().filter(|flag| is_bookkeeping_flag(flag)).cloned().collect();
        flags.push(format!(
            "--pass-pipeline=builtin.module({})",
            passes.iter().filter(|pass| !pass.is_empty()).join(",")
        ));
    }
    if flags != step.flags {
        flags.retain(|flag| !regex!(r"^--?(p|pass-pipeline)=[\w.]+\(\s*\)$").is_match(flag));
    }
    step.flags = flags;
}

/// An empty replacement removes the pass.
pub fn edit_pipeline(pipeline: &str, edit: &mut impl FnMut(&str) -> Option<String>) -> String {
    let (mut edited, mut anchors, mut end) = (String::new(), vec![], 0);
    for word in each_pass().find_iter(pipeline) {
        let between = &pipeline[end..word.start()];
        anchors.truncate(anchors.len().saturating_sub(between.matches(')').count()));
        edited.push_str(between);
        end = word.end();
        if pipeline[end..].trim_start().starts_with('(') {
            anchors.push(word.as_str());
            edited.push_str(word.as_str());
            continue;
        }
        // Nesting a pass where it already is would make it run on nothing.
        let is_nested_again = |replacement: &String| {
            anchors
                .last()
                .into_iter()
                .chain([&"builtin.module"])
                .any(|anchor| replacement.starts_with(&format!("{anchor}(")))
        };
        edited.push_str(
            &edit(word.as_str())
                .filter(|replacement| !is_nested_again(replacement))
                .unwrap_or_else(|| word.as_str().to_owned()),
        );
    }
    edited.push_str(&pipeline[end..]);
    let edited = regex!(r"([(,]\s*)[\w.]+\([\s,]*\)").replace_all(&edited, "$1");
    let edited = regex!(r",(\s*,)+").replace_all(&edited, ",");
    regex!(r"(\()\s*,\s*|,\s*(\))").replace_all(&edited, "$1$2").into_owned()
}

/// Makes `passes` the last to run, on the whole module, unless they are that already.
pub fn append(step: &mut Step, passes: &[String]) {
    if names(step).ends_with(passes) {
        return;
    }
    let is_pipeline = |flag: &&mut String| {
        regex!(r"(?s)^(--?(p|pass-pipeline)=)?\s*builtin\.module\(.*\)\s*$").is_match(flag)
    };
    match step.flags.iter_mut().find(is_pipeline) {
        Some(pipeline) => {
            let end = pipeline.trim_end().len() - 1;
            pipeline.insert_str(end, &format!(",{}", passes.join(",")));
        }
        None => step.flags.extend(passes.iter().map(|pass| as_flag(pass))),
    }
}

fn inside_module(pipeline: &str) -> String {
    regex!(r"(?s)^\s*builtin\.module\((.*)\)\s*$").replace(pipeline, "$1").into_owned()
}

fn each_pass() -> &'static regex::Regex {
    regex!(r"[\w.-]+(\{([^{}]|\{([^{}]|\{[^{}]*\})*\})*\})?")
}

fn without_braces(options: &str) -> &str {
    options.strip_prefix('{').and_then(|options| options.strip_suffix('}')).unwrap_or(options)
}

fn as_flag(pass: &str) -> String {
    match pass.find('{').map(|at| (&pass[..at], without_braces(&pass[at..]).trim())) {
        Some((name, "")) => format!("--{name}"),
        Some((name, options)) => format!("--{name}={options}"),
        None => format!("--{pass}"),
    }
}

pub fn has_several(reproducer: &crate::model::Reproducer) -> bool {
    reproducer.steps.len() > 1 || reproducer.steps.iter().any(|step| count(step) > 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(flags: &[&str], old: &str, new: &str) -> Vec<String> {
        let mut step = Step { flags: flags.iter().map(|&flag| flag.into()).collect(), ..Step::default() };
        edit_step(&mut step, &mut |pass| pass.strip_prefix(old).map(|options| new.replace('*', options)));
        step.flags
    }

    #[test]
    fn flags_and_pipelines_are_edited_alike() {
        assert_eq!(edited(&["-old=a=1 b", "-cse"], "old", "new*,more"), ["--new=a=1 b", "--more", "-cse"]);
        assert_eq!(
            edited(&["-p", "any(old{a={1,2}}, cse)"], "old", "new*"),
            ["-p", "any(new{a={1,2}}, cse)"]
        );
        assert_eq!(
            edited(&["--pass-pipeline=a(old,b(cse,old),old)"], "old", ""),
            ["--pass-pipeline=a(b(cse))"]
        );
    }

    #[test]
    fn passes_are_appended_once_and_outside_any_nest() {
        for (flags, expected) in [
            (vec!["-cse"], vec!["-cse", "--a", "--b"]),
            (vec!["-p", "builtin.module(f(cse)) "], vec!["-p", "builtin.module(f(cse),a,b) "]),
            (vec!["--pass-pipeline=builtin.module(a)"], vec!["--pass-pipeline=builtin.module(a,a,b)"]),
        ] {
            let mut step = Step { flags: flags.into_iter().map(str::to_owned).collect(), ..Step::default() };
            for _ in 0..2 {
                append(&mut step, &["a".into(), "b".into()]);
                assert_eq!(step.flags, expected);
            }
        }
    }

    #[test]
    fn nesting_turns_flags_into_a_pipeline_and_is_not_doubled() {
        assert_eq!(
            edited(&["-cse", "-old=n=2", "-verify-each"], "old", "func.func(old*)"),
            ["-verify-each", "--pass-pipeline=builtin.module(cse,func.func(old{n=2}))"]
        );
        assert_eq!(
            edited(&["-p=m(func.func(old),old)"], "old", "func.func(old)"),
            ["-p=m(func.func(old),func.func(old))"]
        );
    }
}
