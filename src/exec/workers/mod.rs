//! Other machines, which take tasks from a NATS queue.

mod queue;
mod remote;
mod worker;

pub use remote::Remote;
pub use worker::work;
