//! The labelled lines under a finding's headline.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Advice, Place};

/// A labelled line under a finding's headline, such as `held by`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Note {
    /// What the line is about.
    pub label: Label,
    /// The place it speaks of, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The rest of the line.
    pub text: String,
}

impl Note {
    /// A note reading `label  place  text`.
    pub fn new(label: impl Into<Label>, place: Option<Place>, text: impl Into<String>) -> Self {
        Self { label: label.into(), place, text: text.into() }
    }
}

impl From<Advice> for Note {
    fn from(advice: Advice) -> Note {
        Note::new(Label::Help, None, advice.to_string())
    }
}

macro_rules! labels {
    ($(#[$meaning:meta] $variant:ident = $text:literal,)*) => {
        /// What a [`Note`] is about. It is stored and shown as one or two words.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(from = "String", into = "String")]
        #[non_exhaustive]
        pub enum Label {
            $(#[$meaning] $variant,)*
            /// A label of a later release, or of the caller's own.
            Other(String),
        }

        impl Label {
            /// Its words.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Label::$variant => $text,)*
                    Label::Other(text) => text,
                }
            }
        }

        impl From<&str> for Label {
            fn from(text: &str) -> Label {
                match text {
                    $($text => Label::$variant,)*
                    _ => Label::Other(text.to_owned()),
                }
            }
        }
    };
}

labels! {
    /// The other of two calls that disagree or conflict.
    Against = "against",
    /// Another line that allocates.
    Also = "also",
    /// How the finding stands against a baseline.
    Baseline = "baseline",
    /// The end of a check inside a test.
    Checked = "checked",
    /// The call that made the object that was misused.
    Created = "created",
    /// The call that was made to fail.
    Fails = "fails",
    /// The call that freed it.
    Freed = "freed",
    /// Who should have released a reference.
    HeldBy = "held by",
    /// The remedy, where it is not the usual one.
    Help = "help",
    /// What is alive only because of this leak.
    Holds = "holds",
    /// The line of an algorithm or of the runtime that acted for the call.
    Inside = "inside",
    /// When a rising count reaches a limit of the MPI.
    Limit = "limit",
    /// Why a module has no lines.
    Module = "module",
    /// The call that made the object to which a reference leaked.
    Object = "object",
    /// Another line that may be the one at fault.
    Or = "or",
    /// The request that a buffer belongs to.
    Pending = "pending",
    /// A line that a job printed as it ended.
    Printed = "printed",
    /// The dhat profile, or why there is none.
    Profile = "profile",
    /// The run that shows the finding, where a smaller one has failed in another way.
    Run = "run",
    /// The seed that shows the finding.
    Schedule = "schedule",
    /// The destination of a message.
    SentTo = "sent to",
    /// The line of a trace from which on requests pile up.
    Since = "since",
    /// The text of the finding's line.
    Source = "source",
    /// Why a suppression that matches does not excuse the finding.
    Suppression = "suppression",
    /// The call that showed an operation to be complete.
    Until = "until",
    /// What a blocked call waits for.
    Waits = "waits",
}

impl From<String> for Label {
    fn from(text: String) -> Label {
        text.as_str().into()
    }
}

impl From<Label> for String {
    fn from(label: Label) -> String {
        label.as_str().to_owned()
    }
}

impl PartialEq<&str> for Label {
    fn eq(&self, text: &&str) -> bool {
        self.as_str() == *text
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
