//! Progress bars on standard error. They stay hidden where that is not a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn bytes(message: String, total: u64) -> ProgressBar {
    bar(message, total, "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}")
}

pub fn steps(message: String, total: usize) -> ProgressBar {
    bar(message, total as u64, "{msg} {wide_bar} {pos}/{len}")
}

fn bar(message: String, total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a built-in template is valid");
    ProgressBar::new(total).with_style(style).with_message(message).with_finish(ProgressFinish::AndClear)
}
