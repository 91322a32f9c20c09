use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::net::TcpListener;

use super::Setup;
use super::output::Output;
use super::run::until_stopped;
use crate::store::Store;
use crate::web::{self, Site};

pub async fn dashboard(setup: &Setup, export: Option<&Path>, output: Output) -> Result<()> {
    let config = setup.config()?;
    let store = Store::open_existing(&config.data_dir).await?;
    let site = Site::new(config, store)?;
    let Some(folder) = export else {
        let listener = listen(site.config.dashboard.clone().unwrap_or_default().listen).await?;
        return until_stopped(web::serve(site, listener)).await.map(drop);
    };
    let (reports, index) = (web::export(&site, folder).await?, folder.join("index.html"));
    output.print(
        || json!({ "reports": reports, "index": index }),
        || format!("Wrote {reports} reports. Open {}", index.display()),
    )
}

pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; change dashboard.listen"))?;
    tracing::info!("the dashboard is at http://{}/", listener.local_addr()?);
    Ok(listener)
}
