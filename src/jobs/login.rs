//! Who the bot is on GitHub.

use anyhow::Result;

use super::Bot;
use crate::github::GitHub;

/// Holds `null` for a token that belongs to no user, until a comment of its own shows the name.
const LOGIN: &str = "login";
const DEFAULT_NAME: &str = "mlir-recheck";

impl Bot {
    /// The name that people address the bot by. This asks nothing of GitHub.
    pub(super) async fn bot_name(&self) -> Result<String> {
        if let Some(name) = &self.context.config.comments.bot_name {
            return Ok(name.trim_start_matches('@').to_owned());
        }
        // Every workflow has that account, so nobody could address this one by it.
        let own = self.stored_login().await?.filter(|login| login != "github-actions[bot]");
        Ok(own.map_or(DEFAULT_NAME.to_owned(), |login| login.trim_end_matches("[bot]").to_owned()))
    }

    pub(super) async fn stored_login(&self) -> Result<Option<String>> {
        Ok(self.store.get::<Option<String>>(LOGIN).await?.flatten())
    }

    pub(super) async fn remember_login(&self, login: Option<&str>) -> Result<()> {
        self.store.set(LOGIN, &login).await
    }

    /// Asks GitHub the first time only.
    pub(super) async fn learn_login(&self, github: &GitHub) -> Result<()> {
        if github.is_authenticated() && self.store.get::<Option<String>>(LOGIN).await?.is_none() {
            self.remember_login(github.own_login().await?.as_deref()).await?;
        }
        Ok(())
    }
}
