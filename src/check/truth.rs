//! What a check can come to.

/// In this order, `all` is the least of its parts and `any` the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Truth {
    False,
    /// There was nothing to test, so neither the check nor its opposite holds.
    Void,
    /// It waits for the answer to a question.
    Open,
    True,
}

impl Truth {
    pub(crate) fn turned_if(self, not: bool) -> Self {
        match self {
            Self::True | Self::False => ((self == Self::True) != not).into(),
            other => other,
        }
    }
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}
