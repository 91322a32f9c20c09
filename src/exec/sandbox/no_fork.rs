//! Forking a loaded tool is written for x86-64. Elsewhere each run loads it afresh.

use std::io;

use nix::sys::wait::WaitStatus;
use nix::unistd::Pid;

use super::launch::{Launch, Streams};

#[derive(Default)]
pub struct Forks {}

impl Forks {
    pub fn run(&mut self, launch: &Launch, streams: &Streams) -> io::Result<WaitStatus> {
        launch.run(streams)
    }

    pub fn holds(&self, _: Pid) -> bool {
        false
    }
}
