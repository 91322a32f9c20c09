use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::text::regex;

/// A cron expression in UTC: crontab's five fields, or six with seconds first.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Schedule(Box<cron::Schedule>);

impl Schedule {
    pub(super) fn built_in(expression: &str) -> Self {
        expression.to_owned().try_into().expect("a built-in schedule is valid")
    }

    pub fn next_after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.0.after(&time).next()
    }
}

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(expression: String) -> Result<Self, String> {
        let mut fields: Vec<_> = expression.split_whitespace().map(str::to_owned).collect();
        if fields.len() == 5 {
            fields.insert(0, "0".into());
        }
        // crontab counts Sunday as 0 or 7, the cron crate as 1. Names mean the same to both.
        if let Some(days) = fields.get_mut(5) {
            let name = |day: &regex::Captures| {
                format!(
                    "{}{}",
                    &day[1],
                    ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
                        [day[2].parse::<usize>().unwrap_or(0)]
                )
            };
            *days = regex!(r"(^|[,-])([0-7])\b").replace_all(&days.replace("-7", "-6,0"), name).into_owned();
        }
        match cron::Schedule::from_str(&fields.join(" ")) {
            Ok(schedule) if schedule.upcoming(Utc).next().is_some() => Ok(Self(Box::new(schedule))),
            _ => Err(format!(
                "{expression:?} is not a cron expression that ever fires; write minute, hour, day, month and weekday, as in \"0 8 * * Mon\""
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weekdays_are_numbered_as_in_crontab() {
        let saturday = "2027-01-02T12:00:00Z".parse().unwrap();
        let next = |expression| {
            Schedule::built_in(expression).next_after(saturday).unwrap().format("%a %H:%M").to_string()
        };
        assert_eq!(next("0 8 * * 1"), "Mon 08:00");
        assert_eq!(next("0 8 * * MON"), "Mon 08:00");
        assert_eq!(next("0 8 * * 0"), "Sun 08:00");
        assert_eq!(next("0 8 * * 5-7"), "Sun 08:00");
        assert_eq!(next("0 30 8 * * 2-4"), "Tue 08:30");
    }
}
