//! The ways to make an input smaller, from the boldest to the finest. Many give invalid IR; the run decides.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::Depth;
use super::outline::{Line, Outline};
use crate::text::regex;

const STUB: &str = "builtin.unrealized_conversion_cast to";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    DropComments,
    /// Remove statements, and stand in for those of their results that are still used.
    Stub,
    /// Remove statements and all that uses them.
    Cut,
    /// Remove an op, and use its first operand in place of its result. That needs no types.
    Bypass,
    /// Put a statement's body in its place.
    Unwrap,
    /// Run a body's blocks one after another, without their branches.
    Straighten,
    /// Make a function return nothing.
    DropResults,
    /// Turn a function's stand-ins into arguments, and drop the arguments that it does not use.
    TidyArguments,
}

#[derive(Clone, Debug)]
pub struct Edit {
    kind: Kind,
    /// The ids of the statements' first lines.
    targets: BTreeSet<usize>,
}

pub fn all<'a>(outline: &'a Outline, depth: Depth) -> impl Iterator<Item = Edit> + 'a {
    let edit = |kind, statements: &[usize]| Edit {
        kind,
        targets: statements.iter().map(|&statement| outline.first_line(statement).id).collect(),
    };
    let nested = outline
        .statements
        .iter()
        .filter(|statement| !statement.children.is_empty())
        .map(|statement| &statement.children);
    let halvings = [&outline.roots].into_iter().chain(nested).flat_map(move |block| {
        let is_structure = |&statement: &usize| {
            regex!(r"^\s*(\^|\{-#|[\w.]*\b(return|yield|terminator|br|cond_br|condition)\b)")
                .is_match(&outline.first_line(statement).text)
        };
        let body = block.iter().copied().filter(|statement| !is_structure(statement)).collect_vec();
        let sizes =
            std::iter::successors(Some(body.len().div_ceil(2)), |&size| (size > 1).then(|| size.div_ceil(2)))
                .filter(|&size| size > 0);
        sizes.flat_map(|size| body.rchunks(size).map(|chunk| edit(Kind::Stub, chunk))).collect_vec()
    });
    let each = move |kind| (0..outline.statements.len()).rev().map(move |statement| edit(kind, &[statement]));
    // These can make a narrower case than the reporter's, such as two operands that are one, which may be fixed alone.
    let is_allowed =
        move |kind: &Kind| !matches!(kind, Kind::Bypass | Kind::Straighten) || depth == Depth::Details;
    let fine =
        [Kind::DropResults, Kind::Cut, Kind::Bypass, Kind::Unwrap, Kind::Straighten, Kind::TidyArguments];
    let fine = fine.into_iter().filter(is_allowed).flat_map(each);
    [edit(Kind::DropComments, &[])].into_iter().chain(halvings).chain(fine)
}

impl Edit {
    /// Forgets the targets that are gone. False where that leaves nothing to remember.
    pub fn narrow_to(&mut self, outline: &Outline) -> bool {
        self.targets.retain(|&id| outline.statement(id).is_some());
        !self.targets.is_empty() || self.kind == Kind::DropComments
    }

    /// Whether it does all that `other` does, and so fails if that did.
    pub fn includes(&self, other: &Self) -> bool {
        self.kind == other.kind && other.targets.is_subset(&self.targets)
    }

    /// `None` where it changes nothing.
    pub fn apply(&self, outline: &Outline) -> Option<Vec<Line>> {
        let targets = self.targets.iter().filter_map(|&id| outline.statement(id)).collect_vec();
        let changes = match self.kind {
            Kind::DropComments => (0..outline.lines.len())
                .filter(|&line| regex!(r"^\s*($|//( [^-e]|$)|; )").is_match(&outline.lines[line].text))
                .map(|line| (line, None))
                .collect(),
            Kind::Stub | Kind::Cut => remove(outline, targets, self.kind == Kind::Stub),
            Kind::Bypass => bypass(outline, *targets.first()?)?,
            Kind::Unwrap => unwrap(outline, *targets.first()?)?,
            Kind::Straighten => straighten(outline, *targets.first()?)?,
            Kind::DropResults => drop_results(outline, *targets.first()?)?,
            Kind::TidyArguments => tidy_arguments(outline, *targets.first()?)?,
        };
        let edited = outline.lines.iter().enumerate().filter_map(|(index, line)| match changes.get(&index) {
            Some(change) => change.as_deref().map(|text| line.with_text(text)),
            None => Some(line.clone()),
        });
        let differs = changes.iter().any(|(&line, text)| text.as_deref() != Some(&outline.lines[line].text));
        differs.then(|| edited.collect())
    }
}

/// The new text of each line that changes, or `None` to delete it.
type Changes = HashMap<usize, Option<String>>;

fn remove(outline: &Outline, mut pending: Vec<usize>, with_stubs: bool) -> Changes {
    let (mut changes, mut removed) = (Changes::new(), vec![]);
    let stub = |statement: usize| {
        let line = outline.first_line(statement);
        Some(format!(
            "{}= {STUB} {}",
            line.text
                .split_once('=')
                .filter(|(results, _)| with_stubs && results.trim_start().starts_with('%'))?
                .0,
            line.types.as_ref()?
        ))
    };
    while let Some(statement) = pending.pop() {
        if !changes.contains_key(&outline.statements[statement].lines.start) {
            changes.extend(outline.statements[statement].lines.clone().map(|line| (line, None)));
            removed.push(statement);
            if stub(statement).is_none() {
                pending.extend(outline.users(statement).filter_map(|line| outline.owners[line]));
            }
        }
    }
    let still_used = removed
        .into_iter()
        .filter(|&statement| outline.users(statement).any(|line| !changes.contains_key(&line)))
        .collect_vec();
    changes.extend(
        still_used.into_iter().map(|statement| (outline.statements[statement].lines.start, stub(statement))),
    );
    changes
}

fn bypass(outline: &Outline, statement: usize) -> Option<Changes> {
    let value = regex!(r"%[\w$.#]+");
    let [result] = outline.statements[statement].defines[..] else { return None };
    let operand = value.find_iter(&outline.first_line(statement).text).nth(1)?.as_str();
    let rewire = |line: usize| {
        let replace =
            |name: &regex::Captures| (if &name[0] == result { operand } else { &name[0] }).to_owned();
        (line, Some(value.replace_all(&outline.lines[line].text, replace).into_owned()))
    };
    let removed = outline.statements[statement].lines.clone().map(|line| (line, None));
    result.starts_with('%').then(|| outline.users(statement).map(rewire).chain(removed).collect())
}

fn unwrap(outline: &Outline, statement: usize) -> Option<Changes> {
    let wrapper = &outline.statements[statement];
    let indent = |statement: usize| {
        outline.first_line(statement).text.len() - outline.first_line(statement).text.trim_start().len()
    };
    let shift = " ".repeat(indent(*wrapper.children.first()?).saturating_sub(indent(statement)));
    // Ops outside any function load, but no one would want to read them.
    if outline.first_line(statement).text.contains("func ") {
        return None;
    }
    let mut changes = remove(outline, vec![statement], true);
    for &child in wrapper.children.iter().filter(|&&child| {
        !regex!(r"^\s*(\^|[\w.]*\b(yield|terminator)\b)").is_match(&outline.first_line(child).text)
    }) {
        let text = |line: usize| {
            outline.lines[line].text.strip_prefix(&shift).unwrap_or(&outline.lines[line].text).to_owned()
        };
        changes.extend(outline.statements[child].lines.clone().map(|line| (line, Some(text(line)))));
    }
    Some(changes)
}

fn straighten(outline: &Outline, statement: usize) -> Option<Changes> {
    let (_, all_but_the_end) = outline.statements[statement].children.split_last()?;
    let control = regex!(r"^\s*(\^\w+(\(\))?:|[\w.]*\b(br|cond_br|switch|return|Branch\w*|Return\w*)\b)");
    let steering = all_but_the_end.iter().filter(|&&child| control.is_match(&outline.first_line(child).text));
    Some(
        steering
            .flat_map(|&child| outline.statements[child].lines.clone())
            .map(|line| (line, None))
            .collect(),
    )
}

fn drop_results(outline: &Outline, function: usize) -> Option<Changes> {
    let header = regex!(r"^(.*\bfunc .*?\)) -> .*?( attributes .*| *\{)$")
        .captures(&outline.first_line(function).text)?;
    let returns = outline.statements[function].children.iter().filter_map(|&child| {
        let keyword = regex!(r"^\s*[\w.]*\breturn\b").find(&outline.first_line(child).text)?;
        Some((outline.statements[child].lines.start, Some(keyword.as_str().to_owned())))
    });
    Some(
        returns
            .chain([(
                outline.statements[function].lines.start,
                Some(format!("{}{}", &header[1], &header[2])),
            )])
            .collect(),
    )
}

fn tidy_arguments(outline: &Outline, function: usize) -> Option<Changes> {
    let lines = outline.statements[function].lines.clone();
    let header = regex!(r"^(.*\bfunc [^(]*\()(.*?)(\)( +-> .*| +attributes .*| *\{))$")
        .captures(&outline.first_line(function).text)?;
    let declared =
        header[2].split('%').skip(1).map(|argument| format!("%{}", argument.trim_end_matches([',', ' '])));
    let is_used = |argument: &String| {
        !outline
            .lines_with(argument.split(':').next().unwrap_or_default().trim(), lines.start + 1..lines.end)
            .is_empty()
    };
    let stub = |line: usize| {
        let (value, result_type) = outline.lines[line]
            .text
            .trim()
            .split_once(&format!(" = {STUB} "))
            .filter(|(value, _)| !value.contains([':', ',']))?;
        Some((line, format!("{value}: {result_type}")))
    };
    let stubs = lines.clone().filter_map(stub).collect_vec();
    let arguments =
        declared.filter(is_used).chain(stubs.iter().map(|(_, argument)| argument.clone())).join(", ");
    Some(
        stubs
            .iter()
            .map(|&(line, _)| (line, None))
            .chain([(lines.start, Some(format!("{}{arguments}{}", &header[1], &header[3])))])
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::super::outline::{lines, text};
    use super::*;

    const INPUT: &str = "func.func @f(%x: i8, %y: i8) -> i8 {\n  %a = foo.a %x\n  %b = scf.if %a {\n    foo.b %x\n    scf.yield %a\n  }\n  return %b\n}\n";

    fn edited(kind: Kind, line: usize) -> String {
        let lines =
            lines(INPUT, "%0 = \"foo.a\"(%arg0) : (i8) -> i1 loc(\"a\":2:8)\n}) : (i1) -> i8 loc(\"a\":3:8)");
        text(&Edit { kind, targets: [line].into() }.apply(&Outline::new(&lines)).unwrap())
    }

    #[test]
    fn a_removed_value_is_stood_in_for_or_takes_its_users_along() {
        assert_eq!(edited(Kind::Stub, 2), INPUT.replace("foo.a %x", &format!("{STUB} i1")));
        assert_eq!(edited(Kind::Cut, 2), "func.func @f(%x: i8, %y: i8) -> i8 {\n}\n");
        assert_eq!(edited(Kind::Bypass, 2), INPUT.replace("  %a = foo.a %x\n", "").replace("%a", "%x"));
        assert!(edited(Kind::Unwrap, 3).contains(&format!("%b = {STUB} i8\n  foo.b %x\n  return")));
    }

    #[test]
    fn a_cut_down_keeps_the_reporters_operands_and_branches() {
        let lines = lines(INPUT, "");
        let narrows = |depth| {
            all(&Outline::new(&lines), depth).any(|edit| matches!(edit.kind, Kind::Bypass | Kind::Straighten))
        };
        assert_eq!((narrows(Depth::Ops), narrows(Depth::Details)), (false, true));
    }

    #[test]
    fn branches_and_their_labels_go_together() {
        let lines =
            lines("func @f() {\n  cond_br %c, ^a, ^b\n^a:\n  foo.a\n  return\n^b:\n  return\n}\n", "");
        let straightened = Edit { kind: Kind::Straighten, targets: [1].into() }.apply(&Outline::new(&lines));
        assert_eq!(text(&straightened.unwrap()), "func @f() {\n  foo.a\n  return\n}\n");
    }

    #[test]
    fn a_function_sheds_results_and_arguments() {
        assert_eq!(edited(Kind::DropResults, 1), INPUT.replace(" -> i8", "").replace("return %b", "return"));
        assert_eq!(edited(Kind::TidyArguments, 1), INPUT.replace(", %y: i8", ""));
    }
}
