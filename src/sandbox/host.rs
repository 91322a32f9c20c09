//! The side of the sandbox that stays outside.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::Semaphore;

use super::cell::Cell;
use super::init::Order;
use super::mounts::{View, bwrap_arguments};
use super::symbols::Symbols;
use super::{Ending, Job, RawResult, Sharing};
use crate::config::Limits;

/// How long past the time limit the init may take to answer.
const GRACE: Duration = Duration::from_secs(30);
/// Each slot takes turns between two reproducers, with a fork and then ordinary runs for each.
const IDLE_PER_SLOT: usize = 4;
/// Each holds four file descriptors, of which a process usually has 1,024.
const MOST_IDLE: usize = 32;

/// Which jobs a sandbox may take, and bubblewrap's arguments.
type Purpose = (Sharing, Vec<OsString>);

pub struct Sandbox {
    init: PathBuf,
    limits: Limits,
    slots: Semaphore,
    symbols: Arc<Symbols>,
    /// The longest unused comes first.
    idle: Mutex<VecDeque<(Purpose, Cell)>>,
}

impl Sandbox {
    /// `init` is the bot's own binary.
    pub fn new(init: PathBuf, limits: Limits) -> Self {
        Self {
            init,
            slots: Semaphore::new(limits.jobs.get().into()),
            limits,
            symbols: Arc::default(),
            idle: Mutex::default(),
        }
    }

    /// How many jobs run at once.
    pub fn width(&self) -> usize {
        self.limits.jobs.get().into()
    }

    /// Runs an empty job, to fail early and with advice where nothing could run.
    pub async fn check(&self) -> Result<()> {
        self.enter(Job::default(), None).await.map(drop)
    }

    /// An error means that the sandbox failed, and says nothing about the job.
    pub async fn run(&self, job: &Job, build: &Path) -> Result<RawResult> {
        let slots =
            self.slots.acquire_many(if job.alone { self.limits.jobs.get().into() } else { 1 }).await?;
        let tools = job.reproducer.steps.iter().map(|step| step.tool.as_str());
        let view = View::new(build, tools)
            .with_context(|| format!("cannot find the tool in {}/bin", build.display()))?;
        let mut result = self.enter(job.clone(), Some(&view)).await?;
        drop(slots);
        if result.ending != Ending::Exit(0) {
            let symbols = self.symbols.clone();
            let name_frames = move || view.hide_root(&symbols.name_frames(&result.stderr, &view));
            result.stderr = tokio::task::spawn_blocking(name_frames).await?;
        }
        Ok(result)
    }

    async fn enter(&self, job: Job, view: Option<&View>) -> Result<RawResult> {
        let purpose = (job.sharing.clone(), bwrap_arguments(view, &self.init, self.limits.disk.0));
        let order = Order {
            job,
            programs: view.map(|view| view.programs.clone()).unwrap_or_default(),
            bin: view.map(|view| view.bin().to_owned()).unwrap_or_default(),
            limits: self.limits.clone(),
        };
        let exchange = async |cell: Cell| {
            let answer = tokio::time::timeout(self.limits.timeout + GRACE, cell.carry_out(&order));
            answer.await.context("the sandbox did not answer")?
        };
        // An idle sandbox may end at any moment.
        let reused = match self.take_idle(&purpose) {
            Some(cell) => exchange(cell).await.ok(),
            None => None,
        };
        let (cell, result) = match reused {
            Some(answered) => answered,
            None => exchange(Cell::start(&purpose.1)?).await?,
        };
        self.keep_idle(purpose, cell);
        Ok(result)
    }

    fn take_idle(&self, purpose: &Purpose) -> Option<Cell> {
        let mut idle = self.idle.lock().expect("no holder panics");
        idle.retain_mut(|(_, cell)| cell.is_alive());
        let latest = idle.iter().rposition(|(kept_for, _)| kept_for == purpose)?;
        idle.remove(latest).map(|(_, cell)| cell)
    }

    fn keep_idle(&self, purpose: Purpose, cell: Cell) {
        let mut idle = self.idle.lock().expect("no holder panics");
        if purpose.0 != Sharing::Never {
            idle.push_back((purpose, cell));
        }
        if idle.len() > MOST_IDLE.min(IDLE_PER_SLOT * self.width()) {
            idle.pop_front();
        }
    }
}
