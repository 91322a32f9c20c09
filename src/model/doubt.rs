use serde::{Deserialize, Serialize};

/// A reason not to trust a verdict yet. The names are part of the JSON output and never change.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Doubt {
    NoWitness,
    WitnessDiffers,
    TooFewRuns,
    FailureNotRepeated,
    NoAssertions,
    OldBuild,
    Rewritten,
    RewriteUntested,
    AttributeIgnored,
    NotCutDown,
    CutDownStillFails,
    PassNotReached,
    InputNotRun,
    OtherInputFails,
    OtherTraceUnseen,
    /// Only in what was stored before such reports became `not-judged`.
    NotAboutACrash,
    GoneBeforeReport,
    OrderUncertain,
    FixMayBeMissing,
    NewestNotRun,
    Reopened,
    FixReverted,
    ReportChanged,
}

impl Doubt {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::NoWitness => "The bot never saw the reported failure itself.",
            Self::WitnessDiffers => {
                "The crash that the bot saw lacks the reported message and frames, and is not known to be from the time of the report."
            }
            Self::TooFewRuns => {
                "There are too few clean runs so far to rule out a failure that is only rare."
            }
            Self::FailureNotRepeated => "The failure was seen too few times to know how reliably it showed.",
            Self::NoAssertions => "The build that answers has no assertions, so it can hide a fault.",
            Self::OldBuild => "Only an older build could answer, so this may have changed since.",
            Self::Rewritten => "It rests on a reproducer that the bot changed.",
            Self::RewriteUntested => {
                "No build that failed could run the changed reproducer, so the change may have removed the trigger."
            }
            Self::AttributeIgnored => {
                "Newer builds may ignore an attribute in the input that the failure needs."
            }
            Self::NotCutDown => {
                "The bot has not seen the crashing part alone pass, so something else may be hiding the crash."
            }
            Self::CutDownStillFails => "A cut-down form of the reproducer still fails.",
            Self::PassNotReached => "No run has shown that the pass which failed is still reached.",
            Self::InputNotRun => "The report holds or speaks of an input that the bot could not run.",
            Self::OtherInputFails => "Another input in the report fails, though in another way.",
            Self::OtherTraceUnseen => {
                "The report shows another crash, which the bot has not seen on any build."
            }
            Self::NotAboutACrash => {
                "The report does not speak of a crash, so it may be about something else."
            }
            Self::GoneBeforeReport => {
                "The failure was already gone when the report was filed, so the reporter may have seen another."
            }
            Self::OrderUncertain => "Dates and names leave it open which of two builds is the newer.",
            Self::FixMayBeMissing => "Only the dates suggest that the build contains the merged fix.",
            Self::NewestNotRun => "The newest build has given no answer.",
            Self::Reopened => "The issue was reopened, and no build made since has confirmed this.",
            Self::FixReverted => "The fix was reverted, and no build made since has confirmed this.",
            Self::ReportChanged => "The report, or what is known of its fix, has changed since this verdict.",
        }
    }

    /// A later sweep or build settles it, so the bot waits for that rather than ask a person.
    pub fn passes_with_time(self) -> bool {
        matches!(self, Self::NewestNotRun | Self::Reopened | Self::FixReverted | Self::ReportChanged)
    }
}
