//! An issue as llvm-bugs mails it: a table of fields, then the Markdown unescaped in `<pre>`.

use crate::model::{Origin, Report, Summary};
use crate::text::regex;

pub fn parse(page: &str) -> Option<Report> {
    // Mailman may serve the page as escaped text.
    if page.trim_start().starts_with("<tt>") {
        return parse(
            &html_escape::decode_html_entities(&regex!(r"</?tt>|<br ?/?>").replace_all(page, ""))
                .replace('\u{a0}', " "),
        );
    }
    let (table, rest) =
        page.split_once("</table>").filter(|(table, _)| table.trim_start().starts_with('<'))?;
    let cells: Vec<_> = regex!(r"(?s)<th>\s*(\w+)\s*</th>\s*<td>\s*(.*?)\s*</td>")
        .captures_iter(table)
        .map(|cell| cell.extract::<2>().1)
        .collect();
    let field = |name: &str| cells.iter().find(|[heading, _]| *heading == name).map(|[_, value]| *value);
    let link = regex!(r#"href="?(https?://[^\s">]+/(\d{1,15}))"#).captures(field("Issue")?)?;
    let body = rest.split_once("<pre>")?.1;
    let summary = Summary {
        id: link[2].into(),
        origin: Origin::Mail,
        url: Some(link[1].to_owned()),
        title: field("Summary")?.to_owned(),
        author: field("Reporter").unwrap_or_default().to_owned(),
        labels: field("Labels")
            .unwrap_or_default()
            .split(',')
            .map(str::trim)
            .filter(|label| !label.is_empty())
            .map(str::to_owned)
            .collect(),
        ..Summary::default()
    };
    Some(Report {
        summary,
        body: body.rsplit_once("</pre>").map_or(body, |(body, _)| body).trim_start().to_owned(),
        ..Report::default()
    })
}
