//! A real git repository for source channels.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Repository {
    path: PathBuf,
    pub commits: Vec<String>,
}

impl Repository {
    pub fn new(path: PathBuf) -> Self {
        fs::create_dir_all(&path).unwrap();
        git(&path, &["init", "--quiet", "--initial-branch=main"], "");
        Self { path, commits: vec![] }
    }

    /// One commit a day, from the first of January 2026.
    pub fn commit(&mut self, file: &str, content: &str, message: &str) {
        let date = format!("{}T10:00:00Z", day(self.commits.len()));
        fs::write(self.path.join(file), content).unwrap();
        git(&self.path, &["add", "."], &date);
        git(
            &self.path,
            &[
                "-c",
                "user.name=Test",
                "-c",
                "user.email=test@example.org",
                "commit",
                "--quiet",
                "--allow-empty",
                "-m",
                message,
            ],
            &date,
        );
        self.commits.push(git(&self.path, &["rev-parse", "HEAD"], &date));
    }

    pub fn name(&self, index: usize) -> &str {
        &self.commits[index][..12]
    }
}

pub fn day(index: usize) -> chrono::NaiveDate {
    chrono::NaiveDate::from_ymd_opt(2026, 1, 1).unwrap() + chrono::Days::new(index as u64)
}

fn git(folder: &Path, arguments: &[&str], date: &str) -> String {
    let output = Command::new("git")
        .args(arguments)
        .current_dir(folder)
        .env("GIT_COMMITTER_DATE", date)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
