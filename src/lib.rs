//! Reruns MLIR crash reports on nightly builds, and says when a crash is fixed or has come back.
//!
//! Data flows through the modules in the order of `docs/architecture.md`.

pub mod builds;
pub mod cli;
pub mod config;
pub mod crash;
pub mod extract;
pub mod github;
pub mod health;
mod http;
pub mod investigate;
pub mod lab;
pub mod model;
pub mod notify;
mod progress;
pub mod sandbox;
pub mod sources;
pub mod store;
pub mod sweep;
pub mod text;
pub mod triage;
pub mod verdict;
pub mod web;
