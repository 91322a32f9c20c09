//! Tests of the real binary on real parts. They share one executable to keep linking short.

mod channels;
mod cli;
mod end_to_end;
mod extraction;
mod rules;
mod sandbox;
mod sources;
mod speaking;
mod support;
mod verdicts;
