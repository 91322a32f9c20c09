//! Polls a Mailman 2 archive, reading each month's mailbox on from where the last poll stopped.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use chrono::{Datelike, Days, Months, NaiveDate, Utc};
use http::{StatusCode, header};
use url::Url;

use super::file::REPORT_LIMIT;
use super::{Item, bugs_page, mbox};
use crate::http::{Body, DEADLINE};
use crate::store::Store;
use crate::{http as web, text};

/// How much is gathered before it is split into messages and the cursor moves on.
const BATCH_BYTES: usize = 4 << 20;
const COMPRESSED_LIMIT: ByteSize = ByteSize::gib(1);
/// The archive's clock may be a day ahead or behind, and mail may come late.
const MONTH_OVERLAP: Days = Days::new(2);

/// A list that has no mail in this many months is taken for a wrong address.
const MOST_QUIET_MONTHS: u32 = 12;
const NO_MAILBOX: &str = "it answers with a web page where a mailbox should be; check mailing_list.urls";

/// Fails unless `base` is an archive with a recent mailbox.
pub async fn check(base: &Url) -> Result<()> {
    let (client, today) = (web::client().build()?, Utc::now().date_naive());
    let names = (0..=MOST_QUIET_MONTHS).map(|back| mailbox_name(today - Months::new(back)));
    for name in names.flat_map(|name| [name.clone(), name + ".gz"]) {
        let response = client.get(url(base, &name)?).send().await?;
        if response.status() != StatusCode::NOT_FOUND {
            let start = Body::new(response.error_for_status()?, DEADLINE).chunk().await?;
            ensure!(!is_html(&start.unwrap_or_default()), NO_MAILBOX);
            return Ok(());
        }
    }
    bail!(
        "{base} has no mailbox, such as {}, for any of the last {MOST_QUIET_MONTHS} months; check mailing_list.urls",
        mailbox_name(today)
    )
}

fn mailbox_name(month: NaiveDate) -> String {
    month.format("%Y-%B.txt").to_string()
}

fn url(base: &Url, path: &str) -> Result<Url> {
    Ok(format!("{}/{path}", base.as_str().trim_end_matches('/')).parse()?)
}

fn is_html(start: &[u8]) -> bool {
    text::decode(&start[..start.len().min(256)]).trim_start().starts_with('<')
}

pub struct Poller<'a, F> {
    pub base: Url,
    pub store: &'a Store,
    pub repo: &'a str,
    pub accept: F,
}

/// For each month that may still grow, by its first day, where its last message starts.
type Cursor = BTreeMap<NaiveDate, usize>;

impl<F: AsyncFn(Item) -> Result<()>> Poller<'_, F> {
    pub async fn poll(&self, months_back: u32) -> Result<()> {
        let today = Utc::now().date_naive();
        let first_of = |day: NaiveDate| day.with_day(1).expect("every month has a first");
        let mut cursor: Cursor = self.store.get(&self.key()).await?.unwrap_or_default();
        let oldest = cursor
            .keys()
            .next()
            .copied()
            .unwrap_or_else(|| first_of(today) - Months::new(months_back.min(600)));
        let (client, mut has_any_month) = (web::client().build()?, false);
        for month in std::iter::successors(Some(oldest), |month| Some(*month + Months::new(1)))
            .take_while(|month| *month <= today)
        {
            has_any_month |= self
                .read_month(&client, month, &mut cursor)
                .await
                .with_context(|| format!("cannot read {} for {}", self.base, month.format("%B %Y")))?;
            // Until one month is found, the address may be wrong and the months still to be read.
            if has_any_month && month < first_of(today - MONTH_OVERLAP) {
                cursor.retain(|earlier, _| *earlier > month);
                cursor.entry(month + Months::new(1)).or_default();
            }
            self.store.set(&self.key(), &cursor).await?;
        }
        if has_any_month { Ok(()) } else { check(&self.base).await }
    }

    fn key(&self) -> String {
        text::without_credentials(self.base.as_str())
    }

    /// Returns whether the archive has that month.
    async fn read_month(
        &self,
        client: &reqwest::Client,
        month: NaiveDate,
        cursor: &mut Cursor,
    ) -> Result<bool> {
        let name = mailbox_name(month);
        let mut offset = *cursor.entry(month).or_default();
        let response = client
            .get(url(&self.base, &name)?)
            .header(header::RANGE, format!("bytes={offset}-"))
            .send()
            .await?;
        let (mut pending, mut stream, mut skip) = match response.status() {
            // The compressed copy lags by up to a day, so it is only the second choice.
            StatusCode::NOT_FOUND => match self.compressed(client, &name).await? {
                Some(mailbox) => (mailbox, None, offset),
                None => return Ok(false),
            },
            StatusCode::RANGE_NOT_SATISFIABLE => (vec![], None, 0),
            StatusCode::PARTIAL_CONTENT => (vec![], Some(Body::new(response, DEADLINE)), 0),
            _ => (vec![], Some(Body::new(response.error_for_status()?, DEADLINE)), offset),
        };
        let mut batch = BATCH_BYTES;
        loop {
            let chunk = match &mut stream {
                Some(body) => body.chunk().await?,
                None => None,
            };
            pending.extend_from_slice(chunk.as_deref().unwrap_or_default());
            skip -= pending.drain(..skip.min(pending.len())).len();
            if chunk.is_some() && pending.len() < batch {
                continue;
            }
            // A rebuilt archive has its messages elsewhere. Reading them again changes nothing.
            if offset > 0 && !mbox::starts_mailbox(&pending) {
                cursor.insert(month, 0);
                return Box::pin(self.read_month(client, month, cursor)).await;
            }
            ensure!(!is_html(&pending), NO_MAILBOX);
            // The last message may still be growing, so the next poll starts with it again.
            let last = mbox::starts(&pending).last().unwrap_or(0);
            for message in mbox::messages(&pending[..if chunk.is_some() { last } else { pending.len() }]) {
                self.take(client, message).await?;
            }
            offset += pending.drain(..last).len();
            cursor.insert(month, offset);
            self.store.set(&self.key(), cursor).await?;
            if chunk.is_none() {
                return Ok(true);
            }
            ensure!(
                pending.len() as u64 <= COMPRESSED_LIMIT.0,
                "it is not a mailbox, or one message is larger than {COMPRESSED_LIMIT}"
            );
            batch = BATCH_BYTES.max(2 * pending.len());
        }
    }

    async fn compressed(&self, client: &reqwest::Client, name: &str) -> Result<Option<Vec<u8>>> {
        let response = client.get(url(&self.base, &format!("{name}.gz"))?).send().await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let (compressed, mut mailbox) =
            (web::read_capped(response.error_for_status()?, COMPRESSED_LIMIT).await?, vec![]);
        ensure!(!is_html(&compressed), NO_MAILBOX);
        flate2::read::MultiGzDecoder::new(compressed.as_slice())
            .take(COMPRESSED_LIMIT.0)
            .read_to_end(&mut mailbox)?;
        Ok(Some(mailbox))
    }

    async fn take(&self, client: &reqwest::Client, message: &[u8]) -> Result<()> {
        if message.len() as u64 > REPORT_LIMIT.0 {
            tracing::warn!("passing over a mail that is larger than the limit of {REPORT_LIMIT}");
            return Ok(());
        }
        let items = match mbox::scrubbed_page(message) {
            Some((path, sent)) => {
                let response = client.get(url(&self.base, &path)?).send().await?;
                let page = if response.status().is_client_error() {
                    vec![]
                } else {
                    web::read_capped(response.error_for_status()?, REPORT_LIMIT).await.unwrap_or_default()
                };
                let mut report = bugs_page::parse(&text::decode(&page));
                report
                    .iter_mut()
                    .for_each(|report| (report.summary.created_at, report.summary.updated_at) = (sent, sent));
                report.map(Item::Report).into_iter().collect()
            }
            None => mbox::items(message, self.repo),
        };
        for item in
            items.into_iter().filter(|item| item.report().is_none_or(|report| !report.summary.id.is_empty()))
        {
            (self.accept)(item).await?;
        }
        Ok(())
    }
}
