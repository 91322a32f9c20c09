//! Writes a reduced reproducer as a regression test in LLVM's style.

use anyhow::Result;
use itertools::Itertools;

use super::OnBuild;
use crate::judge::read;
use crate::model::{BUILD_ROOT, Ending, Job, Reproducer};
use crate::text::regex;

pub struct LitTest {
    pub text: String,
    /// Why it has not been seen to pass.
    pub untried: Option<&'static str>,
}

/// `fixed` is a build on which the report's failure is gone, if there is one.
pub async fn lit_test(reproducer: &Reproducer, fixed: Option<&OnBuild<'_>>) -> Result<LitTest> {
    let Some(fixed) = fixed else {
        let untried =
            Some("no build has the fix yet. If the fix is a diagnostic, make the test again with that build");
        return Ok(LitTest { text: checking_output(reproducer, None), untried });
    };
    let output = fixed.run(Job::printing(reproducer.clone())).await?.output;
    let diagnostics = diagnostics_in(&output.stderr);
    if output.ending == Ending::Exit(0) && diagnostics.is_empty() {
        return Ok(LitTest { text: checking_output(reproducer, Some(&output.stdout)), untried: None });
    }
    let is_about_the_input = reproducer.steps.len() == 1 && read(&output).crash().is_none();
    let annotated = with_expectations(reproducer.main_text(), &diagnostics);
    if let Some(mut verifying) = reproducer.with_main_input(&annotated).filter(|_| is_about_the_input) {
        verifying.steps[0].remove_flag("verify-diagnostics");
        verifying.steps[0].flags.push("--verify-diagnostics".into());
        if fixed.run(Job::new(verifying.clone())).await?.output.ending == Ending::Exit(0) {
            return Ok(LitTest {
                text: format!("// RUN: {}\n\n{annotated}", run_line(&verifying)),
                untried: None,
            });
        }
    }
    if !diagnostics.is_empty() && read(&output).crash().is_none() {
        // `not` fails on a crash, and the message may have no place in the file.
        let (command, message) = (run_line(reproducer), &diagnostics[0].message);
        let steps = command.rsplitn(2, " | ").collect_vec();
        let command = steps[1..].iter().map(|earlier| format!("{earlier} | ")).join("") + "not " + steps[0];
        return Ok(LitTest {
            text: format!(
                "// RUN: {command} 2>&1 | FileCheck %s\n\n// CHECK: error: {message}\n{}",
                reproducer.main_text()
            ),
            untried: None,
        });
    }
    Ok(LitTest {
        text: checking_output(reproducer, None),
        untried: Some("the reduced input still fails on the build that has the fix"),
    })
}

/// Passes once the tool gets to its end. `printed` is what the fixed build prints.
fn checking_output(reproducer: &Reproducer, printed: Option<&str>) -> String {
    let input = reproducer.main_text();
    if let Some(reference) = reproducer.reference() {
        let (own, other) =
            (run_line(&Reproducer { expects: None, ..reproducer.clone() }), run_line(&reference));
        // A buffer is printed with its address.
        let tidy = if input.contains("@printMemref") { " | sed 's/base@ = [^ ]*//'" } else { "" };
        return format!(
            "// RUN: {own}{tidy} > %t.got\n// RUN: {other}{tidy} > %t.expected\n// RUN: diff %t.got %t.expected\n\n{input}"
        );
    }
    // Without a fixed build, only a public function is sure to outlast the passes.
    let functions = regex!(r"\bfunc (private |nested )?(@[\w.$]+)").captures_iter(input);
    let mut lasting = functions.filter(|function| {
        printed.map_or(function.get(1).is_none(), |printed| printed.contains(&function[2]))
    });
    let ends_in_ir = reproducer.steps.last().is_some_and(|step| !step.is_runner());
    match lasting.next().filter(|_| ends_in_ir) {
        Some(function) => format!(
            "// RUN: {} | FileCheck %s\n\n// CHECK-LABEL: {}\n{input}",
            run_line(reproducer),
            &function[2]
        ),
        None => format!("// RUN: {}\n\n{input}", run_line(reproducer)),
    }
}

fn run_line(reproducer: &Reproducer) -> String {
    const INPUT: &str = "recheck_input";
    let mut named = reproducer.clone();
    let main = reproducer.main_input().map(|main| reproducer.inputs[main].name.clone());
    named
        .steps
        .iter_mut()
        .flat_map(|step| &mut step.files)
        .filter(|file| Some(&**file) == main.as_ref())
        .for_each(|file| *file = INPUT.into());
    let command =
        Job::new(named).reproducer.command().replace('\n', " ").replace('%', "%%").replace(INPUT, "%s");
    let command = command.replace("mlir-cpu-runner", "mlir-runner");
    // As the tests in mlir/test/mlir-tblgen have it.
    let command = command.replace(&format!("{BUILD_ROOT}/include"), "%S/../../include");
    regex!(&format!(r"{BUILD_ROOT}/lib/lib(\w+)\.so")).replace_all(&command, "%$1").into_owned()
}

struct Diagnostic {
    line: usize,
    severity: String,
    message: String,
}

fn diagnostics_in(stderr: &str) -> Vec<Diagnostic> {
    let diagnostic = regex!(r"(?m)^(?:\S*?:(\d+):(?:\d+:)? )?([Ee]rror|warning|remark|note): (.*)");
    let found =
        diagnostic.captures_iter(stderr).filter(|found| !found[3].starts_with("see current operation"));
    let parse = |found: regex::Captures| {
        // Both tools give these characters a meaning, and match any part of a message.
        let message = regex!(r"\{\{|\}\}|\[\[")
            .split(&found[3])
            .next()
            .unwrap_or_default()
            .trim_end_matches(['}', ' '])
            .to_owned();
        Diagnostic {
            line: found.get(1).and_then(|line| line.as_str().parse().ok()).unwrap_or(0),
            severity: found[2].to_owned(),
            message,
        }
    };
    found.map(parse).collect()
}

fn with_expectations(input: &str, diagnostics: &[Diagnostic]) -> String {
    let mut annotated = String::new();
    for (text, line) in input.lines().zip(1..) {
        let indent = &text[..text.len() - text.trim_start().len()];
        for Diagnostic { severity, message, .. } in
            diagnostics.iter().filter(|diagnostic| diagnostic.line == line)
        {
            annotated += &format!("{indent}// expected-{severity} @below {{{{{message}}}}}\n");
        }
        annotated.extend([text, "\n"]);
    }
    annotated
}
