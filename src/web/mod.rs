//! The dashboard: the same templates served over HTTP or written out as a static site.

mod chart;
mod export;
mod metrics;
mod pages;
mod server;

pub use export::export;
pub use server::serve;

use crate::config::Config;
use crate::store::Store;

/// The site's own files. It loads nothing from elsewhere.
const ASSETS: [(&str, &str, &str); 2] = [
    ("style.css", "text/css", include_str!("../../templates/style.css")),
    ("filter.js", "text/javascript", include_str!("../../templates/filter.js")),
];

#[derive(Clone)]
pub struct Site {
    pub config: std::sync::Arc<Config>,
    pub store: Store,
}
