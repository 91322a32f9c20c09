use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;

use crate::model::CommentId;
use crate::triage::Filter;

const REPORT_HELP: &str = "An issue or pull request number, its URL, or a file: Markdown, the output of \
    `gh issue view --json`, an llvm-bugs page, a list mail, a commit message or a patch. `-` is standard input";

/// Reruns MLIR crash reports on nightly builds, and says when a crash is fixed or has come back.
#[derive(Parser)]
#[command(
    name = "mlir-recheck",
    version,
    after_help = "\
Getting started:
  mlir-recheck check bug.md --builds ~/llvm/build   One report on your own build; needs no configuration
  mlir-recheck try ~/llvm/build --backlog URL       What your build fixes and breaks; needs no configuration
  mlir-recheck init                                 Write a configuration that watches LLVM
  mlir-recheck doctor                               Is everything set up?
  mlir-recheck sweep                                Read the reports and rerun them; only drafts by default
  mlir-recheck list --queue ready-to-close          What can be closed
  mlir-recheck comments                             What the bot would say

The token is read from GITHUB_TOKEN. RUST_LOG=debug or warn changes how much is logged."
)]
pub struct Args {
    /// The configuration file [default: ./config.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print one JSON value on standard output
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Subcommand,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Make one pass: poll, take the newest build, rerun what is due, draft or send comments
    ///
    /// Exits with 0 when the pass completed, and with 1 when a source, a download or a comment
    /// failed. It can be interrupted at any point; the next pass carries on.
    Sweep,
    /// Sweep and send digests on their schedules, and serve the dashboard, until stopped
    ///
    /// Starts with a sweep, and stops cleanly on SIGTERM or Ctrl-C.
    Run,
    /// Show what would be run for a report. Needs no configuration
    #[command(
        after_help = "Example:\n  gh issue view 132162 --json number,title,body,comments > bug.json\n  mlir-recheck extract bug.json"
    )]
    Extract {
        #[arg(help = REPORT_HELP)]
        report: String,
    },
    /// Give one report's verdict and range, and store nothing
    #[command(
        after_help = "Example:\n  mlir-recheck check bug.md --builds ~/mlir-builds\n  mlir-recheck check crash.mlir --builds ~/llvm/build -- mlir-opt --canonicalize"
    )]
    Check {
        #[command(flatten)]
        target: Target,
        /// Exit with 0 where the failure is gone, 1 where it is live, 125 where the bot cannot tell, and 2 after an error
        #[arg(long)]
        exit_code: bool,
    },
    /// Run the whole backlog on your build, and list what it fixes and breaks. Stores nothing
    ///
    /// Exits with 1 when the build breaks something, and with 2 after an error.
    #[command(
        after_help = "Example:\n  mlir-recheck try ~/llvm/build --backlog https://example.org/backlog.json"
    )]
    Try(TryOptions),
    /// Shrink a report's passes and input while it fails in the same way
    ///
    /// Prints the input, with the command in a comment on its first line.
    #[command(after_help = "Example:\n  mlir-recheck reduce bug.md --builds ~/llvm/build > small.mlir")]
    Reduce {
        #[command(flatten)]
        target: Target,
        /// Stop after this long, with the smallest found so far
        #[arg(long, value_name = "TIME", default_value = "2m", value_parser = humantime_serde::re::humantime::parse_duration)]
        budget: Duration,
        /// Print a regression test for lit. With a build that has the fix, it expects that build's errors
        #[arg(long)]
        lit: bool,
    },
    /// List the reports with their verdicts
    #[command(
        after_help = "Example:\n  mlir-recheck list --verdict crashes --label 'mlir:*' --quiet-for 180d"
    )]
    List {
        #[command(flatten)]
        filter: Filter,
        /// How to print them
        #[arg(long, ignore_case = true, default_value = "table", conflicts_with = "json")]
        format: Format,
    },
    /// Decide on a report's verdict, or undo that. A decision holds until the evidence changes
    #[command(
        after_help = "Example:\n  mlir-recheck mark 123 duplicate-of 98\n  mlir-recheck list --marked wrong,seen,duplicate"
    )]
    Mark {
        /// Its number or address, or the name of its file
        report: String,
        #[arg(ignore_case = true)]
        mark: MarkWord,
        /// After `duplicate-of`, the report that it repeats
        original: Option<String>,
    },
    /// Show one report's verdict, evidence and history per build
    Show {
        /// Its number or address, or the name of its file
        report: String,
        /// Write the reproducer, a script that runs it, its output and the IR before the failing pass into this folder
        #[arg(long, value_name = "DIR")]
        save: Option<PathBuf>,
    },
    /// List the waiting comments, or reword, send or drop some
    #[command(after_help = "Example:\n  mlir-recheck comments --full\n  mlir-recheck comments send 3 4")]
    Comments(CommentOptions),
    /// Preview the digest of all that has changed since the last one, or send it
    Digest {
        /// Send it and those of the areas now, unless there is nothing to say
        #[arg(long)]
        send: bool,
        /// Preview the digest of this area
        #[arg(long, conflicts_with = "send")]
        area: Option<String>,
        /// Also write it as HTML
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Serve the dashboard without sweeping, or write it as a static site
    Dashboard {
        /// Write the site into this folder
        #[arg(long, value_name = "DIR")]
        export: Option<PathBuf>,
    },
    /// Check the configuration, token, sandbox, builds and mail, and say how to mend each
    Doctor,
    /// Write a commented configuration that watches LLVM in draft mode
    Init,
    /// Run jobs from the NATS queue of [workers], until stopped
    ///
    /// Give it the bot's configuration. It needs neither the GitHub token nor the database.
    Worker,
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  mlir-recheck completions bash > ~/.local/share/bash-completion/completions/mlir-recheck"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
pub struct Target {
    #[arg(help = REPORT_HELP)]
    pub report: String,
    /// Use the builds in this folder (NAME/bin/TOOL for each, or one bin/) in place of the configured channels.
    /// Repeat it to add folders of older builds
    #[arg(long, value_name = "DIR")]
    pub builds: Vec<PathBuf>,
    /// The command to run, such as `mlir-opt --cse`. REPORT is then its input
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(clap::Args)]
pub struct TryOptions {
    /// An LLVM build folder, with bin/mlir-opt
    pub build: PathBuf,
    /// The same checkout without your change. What differs from the stored answers counts only if it differs from this too
    #[arg(long, value_name = "BUILD")]
    pub base: Option<PathBuf>,
    /// The backlog.json of a bot's dashboard. It then needs no configuration
    #[arg(long, value_name = "FILE|URL")]
    pub backlog: Option<String>,
    #[command(flatten)]
    pub filter: Filter,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Markdown,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum MarkWord {
    /// The verdict is wrong: it leaves the queues, and its comment is withdrawn
    Wrong,
    /// Nothing is left to do: it leaves the queues
    Seen,
    /// It repeats the report ORIGINAL
    DuplicateOf,
    /// Undo its mark
    Clear,
}

#[derive(clap::Args)]
pub struct CommentOptions {
    /// Print each comment's text
    #[arg(long)]
    pub full: bool,
    /// Also list what was sent, dropped or withdrawn
    #[arg(long)]
    pub all: bool,
    #[command(subcommand)]
    pub action: Option<CommentAction>,
}

#[derive(clap::Subcommand)]
pub enum CommentAction {
    /// Reword a waiting comment in $VISUAL or $EDITOR. The bot then leaves its text alone
    Edit {
        id: CommentId,
        /// Take the text from this file instead. `-` is standard input
        #[arg(long, value_name = "FILE")]
        file: Option<String>,
    },
    /// How many drafts were sent and dropped, and how many verdicts were marked wrong
    Count,
    /// Post these comments on GitHub, after checking that each still holds
    Send {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<CommentId>,
    },
    /// Decide against these comments for good. A report whose fix they tell of is marked as seen
    Drop {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<CommentId>,
    },
}
