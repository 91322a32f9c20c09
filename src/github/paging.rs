//! Keeps a list's `next` links from leading on for ever.

use std::collections::HashSet;

use super::ApiError;

/// GitHub ends a list after 300 pages.
const MOST_PAGES: usize = 1000;

#[derive(Default)]
pub struct Paging {
    followed: HashSet<String>,
}

impl Paging {
    /// Gives `next` back if it may be followed.
    pub fn check(&mut self, next: Option<String>) -> Result<Option<String>, ApiError> {
        let Some(path) = next else { return Ok(None) };
        let why = match self.followed.insert(path.clone()) {
            false => "its pages lead in a circle".into(),
            true if self.followed.len() > MOST_PAGES => format!("it has more than {MOST_PAGES} pages"),
            true => return Ok(Some(path)),
        };
        Err(ApiError::Failed { path, why })
    }
}
