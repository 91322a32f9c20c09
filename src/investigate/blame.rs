//! Names the likely commit in a range, and notices merged fixes that did not work.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;

use crate::builds::Repository;
use crate::crash::sites;
use crate::model::{
    Build, BuildRef, Change, Commit, Crash, Finding, Fix, MergedFix, Suspect, Verdict, fixed_issues,
    pull_number, reverted, same_commit,
};
use crate::store::Store;
use crate::text::{file_name, regex};

/// Each commit whose files are looked at costs a request.
const MOST_INSPECTED: usize = 60;
const TOP_FRAMES: usize = 3;

/// Looks things up in one channel's history, and remembers what it found.
pub struct Blame<'a> {
    pub repository: Option<Repository<'a>>,
    pub store: Option<&'a Store>,
    /// `OWNER/NAME` and its address on the web.
    pub repo: Option<(&'a str, String)>,
    pub builds: &'a [Build],
    pub cache: HashMap<String, Vec<Commit>>,
}

impl Blame<'_> {
    /// Adds the compare link, the likely commit and any failed fix. `fixes` name this report.
    pub async fn explain(&mut self, finding: &mut Finding, number: Option<u64>, fixes: &[Fix]) -> Result<()> {
        if let Some(change) = &mut finding.change {
            let number = number.filter(|_| finding.verdict.is_resolved());
            let fixes = if finding.verdict.is_resolved() { fixes } else { &[] };
            change.suspect = self.suspect(change, finding.crash.as_ref(), number, fixes).await?;
            if let Some((_, web)) = &self.repo {
                change.compare_url = change
                    .before
                    .commit
                    .as_ref()
                    .zip(change.after.commit.as_ref())
                    .map(|(from, to)| format!("{web}/compare/{from}...{to}"));
                change
                    .suspect
                    .iter_mut()
                    .for_each(|suspect| suspect.url = Some(format!("{web}/commit/{}", suspect.commit)));
            }
        }
        if let (Verdict::Crashes | Verdict::Flaky, Some(newest)) = (finding.verdict, &finding.newest) {
            // An earlier attempt is old news once a later one has been merged.
            if let Some(fix) = fixes.iter().max_by_key(|fix| fix.merged_at) {
                finding.failed_fix = self
                    .containment(newest, fix)
                    .await?
                    .map(|certain| MergedFix { fix: fix.clone(), certain });
            }
        }
        Ok(())
    }

    /// Whether the build certainly contains the fix or only seems to. `None` where it does not.
    async fn containment(&self, build: &BuildRef, fix: &Fix) -> Result<Option<bool>> {
        if let Some(commit) = &build.commit {
            // The first build that contains it settles the matter for all later ones.
            let key = format!("contains {} {}", self.builds.first().map_or(0, |build| build.id), fix.commit);
            let position = |id: i64| self.builds.iter().position(|build| build.id == id);
            let since: Option<i64> = self.recall(&key).await?;
            if same_commit(commit, &fix.commit)
                || since.and_then(position).is_some_and(|since| Some(since) <= position(build.id))
            {
                return Ok(Some(true));
            }
            if let Some(repository) = &self.repository
                && let Some(contains) = repository.contains(commit, &fix.commit).await?
            {
                if contains {
                    self.remember(&key, &build.id).await?;
                }
                return Ok(contains.then_some(true));
            }
        }
        Ok(build
            .date
            .zip(fix.merged_at)
            .is_some_and(|(built, merged)| built > merged.date_naive())
            .then_some(false))
    }

    async fn suspect(
        &mut self,
        change: &Change,
        crash: Option<&Crash>,
        number: Option<u64>,
        fixes: &[Fix],
    ) -> Result<Option<Suspect>> {
        let Some((from, to)) = change.before.commit.as_deref().zip(change.after.commit.as_deref()) else {
            return Ok(None);
        };
        let commits = self
            .commits(format!("range {from} {to}"), async |repository| {
                repository.commits_between(from, to).await
            })
            .await?;
        let repo = self.repo.as_ref().map_or("", |(repo, _)| repo);
        if let Some(named) = by_name(&commits, number, fixes, repo) {
            return Ok(Some(named));
        }
        // Without the history, a fix can still be the later build's own commit.
        if let Some(fix) = fixes.iter().find(|fix| same_commit(&fix.commit, to)) {
            return Ok(Some(Suspect {
                commit: fix.commit.clone(),
                pull: fix.pull,
                why: NAMES_ISSUE.into(),
                names_issue: true,
                ..Suspect::default()
            }));
        }
        if let [only] = commits.as_slice() {
            return Ok(Some(suspect(only, "is the only commit between the two builds".into(), &commits)));
        }
        let Some(crash) = crash else { return Ok(None) };
        let mut inspected = vec![];
        for commit in worth_inspecting(&commits, crash) {
            let with_files = async |repository: &Repository| Ok(vec![repository.with_files(commit).await?]);
            inspected.extend(self.commits(format!("commit {}", commit.sha), with_files).await?);
        }
        Ok(by_files(&inspected, crash).map(|(commit, why)| suspect(commit, why, &commits)))
    }

    async fn commits(
        &mut self,
        key: String,
        fetch: impl AsyncFnOnce(&Repository) -> Result<Vec<Commit>>,
    ) -> Result<Vec<Commit>> {
        let Some(repository) = &self.repository else { return Ok(vec![]) };
        if let Some(known) = self.cache.get(&key) {
            return Ok(known.clone());
        }
        let commits = match self.recall(&key).await? {
            Some(commits) => commits,
            None => {
                let commits = fetch(repository).await?;
                self.remember(&key, &commits).await?;
                commits
            }
        };
        Ok(self.cache.entry(key).or_insert(commits).clone())
    }

    async fn recall<T: serde::de::DeserializeOwned + Send + Unpin + 'static>(
        &self,
        key: &str,
    ) -> Result<Option<T>> {
        match self.store {
            Some(store) => store.get(key).await,
            None => Ok(None),
        }
    }

    async fn remember(&self, key: &str, value: &impl serde::Serialize) -> Result<()> {
        match self.store {
            Some(store) => store.set(key, value).await,
            None => Ok(()),
        }
    }
}

const NAMES_ISSUE: &str = "says that it fixes this";

fn suspect(commit: &Commit, why: String, range: &[Commit]) -> Suspect {
    Suspect {
        commit: commit.sha.clone(),
        title: commit.title().to_owned(),
        pull: pull_number(commit.title()),
        why,
        proven: range.len() == 1,
        ..Suspect::default()
    }
}

/// The last commit that says it fixes the report, or that merged it, and is not reverted in the range.
fn by_name(commits: &[Commit], number: Option<u64>, fixes: &[Fix], repo: &str) -> Option<Suspect> {
    let number = number?;
    let fix_of = |commit: &Commit| fixes.iter().find(|fix| same_commit(&fix.commit, &commit.sha));
    let names = |commit: &Commit| {
        fix_of(commit).is_some()
            || fixed_issues(&commit.message, repo).contains(&number)
            || pull_number(commit.title()) == Some(number)
    };
    let takes_back = |commit: &Commit| reverted(commit.title(), &commit.message);
    let taken_back = commits.iter().filter_map(takes_back).flatten().collect_vec();
    let is_reverted = |commit: &Commit| {
        let pull = pull_number(commit.title()).map(|pull| format!("#{pull}"));
        taken_back.iter().any(|target| same_commit(target, &commit.sha) || Some(target) == pull.as_ref())
    };
    let commit = commits
        .iter()
        .rev()
        .find(|commit| names(commit) && takes_back(commit).is_none() && !is_reverted(commit))?;
    let named = suspect(commit, NAMES_ISSUE.into(), commits);
    Some(Suspect { names_issue: true, pull: named.pull.or(fix_of(commit).and_then(|fix| fix.pull)), ..named })
}

/// Most of LLVM's commits are not about MLIR, and titles say which are.
fn worth_inspecting<'a>(commits: &'a [Commit], crash: &Crash) -> Vec<&'a Commit> {
    let namespaces = sites(crash)
        .take(TOP_FRAMES)
        .flat_map(|site| site.split("::"))
        .map(str::to_lowercase)
        .chain(["mlir".to_owned()])
        .unique()
        .collect_vec();
    let relevance = |commit: &Commit| {
        namespaces.iter().filter(|word| commit.title().to_lowercase().contains(*word)).count()
    };
    let relevant = commits.iter().filter(|commit| commits.len() <= MOST_INSPECTED || relevance(commit) > 0);
    relevant.sorted_by_key(|commit| std::cmp::Reverse(relevance(commit))).take(MOST_INSPECTED).collect()
}

/// The one commit that touches the crash most closely. A tie is no answer.
fn by_files<'a>(commits: &'a [Commit], crash: &Crash) -> Option<(&'a Commit, String)> {
    let top: Vec<_> = sites(crash).take(TOP_FRAMES).collect();
    let evidence = |commit: &Commit| {
        let touches = |path: &String| {
            commit.files.iter().any(|file| {
                file_name(file) == file_name(path)
                    && (path.ends_with(file.as_str()) || file.ends_with(path.as_str()))
            })
        };
        let mut clues = vec![];
        if let Some(file) = crash.file.as_ref().filter(|file| touches(file)) {
            clues.push((4, format!("touches {}, where the check fails", file_name(file))));
        }
        for (depth, site) in top.iter().enumerate() {
            // A method's class names it better than `fold` or `matchAndRewrite` does.
            let parts: Vec<_> = site.rsplit("::").collect();
            let name =
                parts.get(1).filter(|class| class.starts_with(char::is_uppercase)).unwrap_or(&parts[0]);
            let in_dialect = parts.get(2).is_none_or(|dialect| {
                *dialect == "mlir"
                    || commit
                        .files
                        .iter()
                        .any(|file| file.to_lowercase().contains(&dialect.replace('_', "").to_lowercase()))
            });
            let is_word = |text: &str| regex!(r"\w+").find_iter(text).any(|word| word.as_str() == *name);
            if in_dialect
                && (is_word(&commit.functions) || commit.files.iter().any(|file| is_word(file_name(file))))
            {
                clues.push((6 - depth, format!("touches {name}, which is in the backtrace")));
            }
        }
        if let Some(file) = crash
            .frame_files
            .iter()
            .filter(|file| file.ends_with(".cpp"))
            .take(TOP_FRAMES)
            .find(|file| touches(file))
        {
            clues.push((2, format!("touches {}, which is in the backtrace", file_name(file))));
        }
        let score: usize = clues.iter().map(|(weight, _)| weight).sum();
        Some((score, clues.into_iter().max()?.1))
    };
    let best = commits
        .iter()
        .filter_map(|commit| Some((commit, evidence(commit)?)))
        .max_set_by_key(|(_, (score, _))| *score);
    best.into_iter().exactly_one().ok().map(|(commit, (_, why))| (commit, why))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::CrashKind;

    fn commit(sha: char, message: &str, file: &str, function: &str) -> Commit {
        Commit {
            sha: sha.to_string().repeat(40),
            message: message.into(),
            files: vec![file.into()],
            functions: function.into(),
        }
    }

    #[test]
    fn a_commit_that_names_the_issue_wins_unless_it_is_reverted() {
        let mut commits = vec![commit('a', "Guard (#20)\n\nFixes #7", "", ""), commit('b', "Other", "", "")];
        let named = by_name(&commits, Some(7), &[], "a/b").unwrap();
        assert_eq!((named.pull, named.names_issue, named.proven), (Some(20), true, false));
        commits.push(commit(
            'c',
            &format!("Revert \"Guard\"\n\nThis reverts commit {}. Fixes #7", "a".repeat(40)),
            "",
            "",
        ));
        assert_eq!(by_name(&commits, Some(7), &[], "a/b"), None);
        commits[2].message = "Revert \"Guard\" (#21)\n\nReverts a/b#20".into();
        assert_eq!(by_name(&commits, Some(7), &[], "a/b"), None);
    }

    #[test]
    fn the_crashing_function_outweighs_a_shared_file_and_a_tie_names_nobody() {
        let frames = vec!["mlir::DenseElementsAttr::get".into(), "mlir::arith::SubIOp::fold".into()];
        let crash = Crash {
            file: Some("/src/mlir/lib/IR/BuiltinAttributes.cpp".into()),
            frames,
            ..Crash::new(CrashKind::Assertion, "x")
        };
        let shared = commit('a', "", "mlir/lib/IR/BuiltinAttributes.cpp", "");
        let folder = commit(
            'b',
            "",
            "mlir/lib/Dialect/Arith/IR/ArithOps.cpp",
            "OpFoldResult arith::SubIOp::fold(FoldAdaptor adaptor) {",
        );
        let unrelated = commit('c', "", "clang/lib/Sema.cpp", "fold()");
        let blamed =
            |commits: &[Commit]| by_files(commits, &crash).map(|(commit, _)| commit.sha[..1].to_owned());
        assert_eq!(blamed(&[shared.clone(), folder, unrelated.clone()]).as_deref(), Some("b"));
        assert_eq!(blamed(&[shared.clone(), unrelated.clone()]).as_deref(), Some("a"));
        assert_eq!(blamed(&[shared.clone(), shared]), None);
        assert_eq!(blamed(&[unrelated]), None);
    }
}
