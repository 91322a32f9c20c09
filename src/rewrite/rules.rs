//! Rules that bring a stale reproducer up to date. They are data: see `rules.toml`.

use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex};
use serde::Deserialize;

use super::{filters, passes, template};
use crate::model::Reproducer;
use crate::text::{self, regex};

const BUILT_IN: &str = include_str!("../../rules.toml");

pub struct Rules {
    own: Vec<Rule>,
    /// Parsed only when something fails to load.
    built_in: OnceLock<Vec<Rule>>,
    fingerprint: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleFile {
    #[serde(default)]
    rule: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    name: String,
    /// The complaint that it answers. Without one, a complaint that holds a name from `rename`.
    when: Option<String>,
    #[serde(default)]
    rename: Vec<(String, String)>,
    #[serde(default)]
    input: Vec<(String, String)>,
    #[serde(default)]
    passes: Vec<(String, String)>,
    #[serde(default)]
    flags: Vec<(String, String)>,
    /// Passes to run last, before another tool reads the result.
    #[serde(default)]
    append: Vec<String>,
    /// It answers a stricter verifier, and not a change of syntax.
    #[serde(default)]
    repairs: bool,
    /// It drops a pass or has another do its work, and so may take the failure away.
    #[serde(default)]
    drops_passes: bool,
    example: Option<Example>,
    #[serde(skip)]
    compiled_when: OnceLock<Option<Regex>>,
}

/// A reproducer that a rule mends.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    /// The build on which it is stale, as `LADDER/VERSION`.
    pub on: String,
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub input: String,
}

impl Rules {
    /// The built-in rules, after those in the user's file.
    pub fn load(own_file: Option<&Path>) -> Result<Self> {
        let read = |path: &Path| {
            std::fs::read(path).with_context(|| format!("cannot read the rules in {}", path.display()))
        };
        let own_text = text::tidy(&text::decode(&own_file.map(read).transpose()?.unwrap_or_default()));
        let own =
            parse(&own_text).and_then(|rules| rules.iter().try_for_each(Rule::validate).map(|()| rules));
        let own = own.with_context(|| {
            format!("{} is not a valid rule file", own_file.unwrap_or(Path::new("")).display())
        })?;
        Ok(Self {
            own,
            built_in: OnceLock::new(),
            fingerprint: text::fingerprint(own_text + BUILT_IN)[..12].to_owned(),
        })
    }

    pub fn built_in() -> &'static Self {
        static RULES: LazyLock<Rules> =
            LazyLock::new(|| Rules::load(None).expect("there is no file to be wrong"));
        &RULES
    }

    /// Changes when any rule does, which makes outdated reproducers due again.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// The result of each rule that answers this complaint and changes something.
    pub fn rewrites(&self, reproducer: &Reproducer, complaint: &str) -> Vec<(String, Reproducer)> {
        // A suggestion is a guess at spelling, not at meaning.
        let complaint = regex!(r"(?m)^.*Did you mean .*$").replace_all(complaint, "");
        let rewritten =
            self.all().filter_map(|rule| Some((rule.name.clone(), rule.apply(reproducer, &complaint)?)));
        rewritten.filter(|(_, rewritten)| rewritten != reproducer).collect()
    }

    pub fn is_a_repair(&self, name: &str) -> bool {
        self.all().any(|rule| rule.name == name && rule.repairs)
    }

    pub fn drops_passes(&self, name: &str) -> bool {
        self.all().any(|rule| rule.name == name && rule.drops_passes)
    }

    /// Each rule's name and example.
    pub fn examples(&self) -> impl Iterator<Item = (&str, Option<&Example>)> {
        self.all().map(|rule| (rule.name.as_str(), rule.example.as_ref()))
    }

    fn all(&self) -> impl Iterator<Item = &Rule> {
        self.own
            .iter()
            .chain(self.built_in.get_or_init(|| parse(BUILT_IN).expect("the built-in rules are valid")))
    }
}

fn parse(text: &str) -> Result<Vec<Rule>> {
    Ok(toml::from_str::<RuleFile>(text)?.rule)
}

impl Rule {
    fn validate(&self) -> Result<()> {
        let check = || {
            ensure!(self.when.is_some() || !self.rename.is_empty(), "it needs `when` or `rename`");
            let when = text::ascii_regex(self.when.as_deref().unwrap_or_default())
                .context("`when` is not a regular expression")?;
            if let Some(pass) = self.append.iter().find(|pass| !regex!(r"^\w[\w-]*$").is_match(pass)) {
                bail!(
                    "`append` takes only the names of passes, without dashes, options or nesting, and not {pass:?}"
                );
            }
            for (pattern, replacement) in self.input.iter().chain(&self.passes).chain(&self.flags) {
                template::compile(pattern, |name| {
                    when.capture_names().any(|group| group == Some(name)).then(String::new)
                })?;
                let unknown =
                    template::filters_in(replacement).find(|filter| !filters::NAMES.contains(filter));
                ensure!(
                    unknown.is_none(),
                    "there is no filter {:?}, only {}",
                    unknown.unwrap_or_default(),
                    filters::NAMES.join(", ")
                );
            }
            Ok(())
        };
        check().with_context(|| format!("in rule {:?}", self.name))
    }

    fn apply(&self, reproducer: &Reproducer, complaint: &str) -> Option<Reproducer> {
        let when = self.compiled_when.get_or_init(|| text::ascii_regex(self.when.as_ref()?).ok());
        let groups = when.as_ref().and_then(|when| when.captures(complaint));
        if groups.is_none()
            && !(when.is_none()
                && self.rename.iter().any(|(old, _)| occurrences(complaint, old).next().is_some()))
        {
            return None;
        }
        let group = |name: &str| Some(groups.as_ref()?.name(name)?.as_str().to_owned());
        let replace = |pattern: &Regex, replacement: &str, text: &str| {
            let fill = |found: &Captures| {
                template::fill(replacement, found, text, group).unwrap_or_else(|| found[0].to_owned())
            };
            pattern.replace_all(text, fill).into_owned()
        };
        let mut rewritten = reproducer.clone();
        let mut texts: Vec<_> =
            rewritten.inputs.iter_mut().filter(|input| !input.base64).map(|input| &mut input.text).collect();
        for (pattern, replacement) in &self.input {
            let pattern = template::compile(pattern, group).ok()?;
            texts.iter_mut().for_each(|text| **text = replace(&pattern, replacement, text));
        }
        for (pattern, replacement) in &self.passes {
            let pattern = template::compile(&format!("^(?:{pattern})$"), group).ok()?;
            let mut edit = |pass: &str| pattern.is_match(pass).then(|| replace(&pattern, replacement, pass));
            rewritten.steps.iter_mut().for_each(|step| passes::edit_step(step, &mut edit));
            for text in &mut texts {
                let embedded = |found: &Captures| {
                    format!("{}{}", &found[1], passes::edit_pipeline(&found[2], &mut edit))
                };
                **text = regex!(r#"(\bpipeline: ")([^"]*)"#).replace_all(text, embedded).into_owned();
            }
        }
        for (pattern, replacement) in &self.flags {
            let pattern = template::compile(pattern, group).ok()?;
            rewritten
                .steps
                .iter_mut()
                .flat_map(|step| &mut step.flags)
                .for_each(|flag| *flag = replace(&pattern, replacement, flag));
        }
        for text in texts.into_iter().chain(rewritten.steps.iter_mut().flat_map(|step| &mut step.flags)) {
            self.rename.iter().for_each(|(old, new)| *text = rename(text, old, new));
        }
        if !self.append.is_empty()
            && let Some(step) = rewritten.steps.iter_mut().rev().skip(1).find(|step| step.is_opt())
        {
            passes::append(step, &self.append);
        }
        Some(rewritten)
    }
}

/// Where `name` stands whole: not inside a longer name, and not as an SSA value or symbol.
fn occurrences<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = usize> + 'a {
    let continues = |c: char| c.is_alphanumeric() || "_.-".contains(c);
    text.match_indices(name).map(|(at, _)| at).filter(move |&at| {
        let (before, after) = (text[..at].trim_end_matches('-'), &text[at + name.len()..]);
        let ends = !name.ends_with(continues)
            || name.ends_with('.')
            || !after.trim_start_matches('.').starts_with(|c| continues(c) && c != '.');
        ends && !before.ends_with(|c| continues(c) || "%@".contains(c))
    })
}

fn rename(text: &str, old: &str, new: &str) -> String {
    let (mut renamed, mut end) = (String::new(), 0);
    for at in occurrences(text, old) {
        renamed.extend([&text[end..at], new]);
        end = at + old.len();
    }
    renamed + &text[end..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Step;

    #[test]
    fn only_whole_names_are_renamed() {
        assert_eq!(rename("a.b a.bc x.a.b %a.b \"a.b\" a.b.c", "a.b", "N"), "N a.bc x.a.b %a.b \"N\" a.b.c");
        assert_eq!(rename("--old -old=1 --very-old --old-x", "old", "N"), "--N -N=1 --very-old --old-x");
    }

    #[test]
    fn every_built_in_rule_is_valid() {
        parse(BUILT_IN).unwrap().iter().try_for_each(Rule::validate).unwrap();
    }

    #[test]
    fn a_suggestion_sets_off_no_rule() {
        let rules = Rules {
            own: parse("[[rule]]\nname = 'r'\nrename = [['a-b', 'c']]").unwrap(),
            ..Rules::load(None).unwrap()
        };
        let reproducer =
            Reproducer::new(vec![Step { flags: vec!["--a-b".into()], ..Step::default() }], vec![]);
        assert_eq!(rules.rewrites(&reproducer, "Unknown command line argument '--a-b'").len(), 1);
        assert_eq!(
            rules
                .rewrites(&reproducer, "Unknown command line argument '--ab'\nopt: Did you mean '--a-b'?")
                .len(),
            0
        );
    }
}
