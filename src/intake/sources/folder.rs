//! A folder of report files, mails and mailboxes.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use tracing::warn;

use super::{Item, file};
use crate::model::ReportId;
use crate::store::Store;

const CURSOR: &str = "folder";

/// The size and time of each file when it was last read, and the reports that were in it.
type Cursor = BTreeMap<String, ((u64, SystemTime), Vec<ReportId>)>;

/// Hands over what is new, changed or gone.
pub async fn poll(
    folder: &Path,
    repo: &str,
    store: &Store,
    accept: impl AsyncFn(Item) -> Result<()>,
) -> Result<()> {
    std::fs::read_dir(folder)
        .with_context(|| format!("cannot read the reports folder {}", folder.display()))?;
    let known: Cursor = store.get(CURSOR).await?.unwrap_or_default();
    let (mut cursor, mut files_by_id) = (Cursor::new(), HashMap::new());
    let is_visible = |name: &str| !name.starts_with(['.', '#']) && !name.ends_with('~');
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries
        .filter_entry(|entry| entry.depth() == 0 || is_visible(&entry.file_name().to_string_lossy()))
        .flatten()
    {
        let Some(stamp) = entry
            .metadata()
            .ok()
            .filter(|file| file.is_file())
            .and_then(|file| Some((file.len(), file.modified().ok()?)))
        else {
            continue;
        };
        let name = entry.path().strip_prefix(folder)?.to_string_lossy().into_owned();
        let mut ids = known.get(&name).map(|(_, ids)| ids.clone()).unwrap_or_default();
        if known.get(&name).is_none_or(|(read, _)| *read != stamp) {
            match file::read(entry.path(), repo) {
                Ok(items) => {
                    ids = items
                        .iter()
                        .filter_map(|item| {
                            if let Item::Report(report) = item {
                                Some(report.summary.id.clone())
                            } else {
                                None
                            }
                        })
                        .collect();
                    if let Some(other) = ids.iter().find_map(|id| files_by_id.get(id)) {
                        warn!(
                            "passing over {name}: {other} already holds a report with the same name or number"
                        );
                        continue;
                    }
                    for item in items {
                        accept(item).await?;
                    }
                }
                Err(problem) => warn!("{problem:#}"),
            }
        }
        files_by_id.extend(ids.iter().map(|id| (id.clone(), name.clone())));
        cursor.insert(name, (stamp, ids));
    }
    for id in known.values().flat_map(|(_, ids)| ids).filter(|id| !files_by_id.contains_key(*id)) {
        accept(Item::Removed(id.clone())).await?;
    }
    if cursor != known {
        store.set(CURSOR, &cursor).await?;
    }
    Ok(())
}
