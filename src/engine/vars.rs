//! A session's variables, before they are given a type.

use std::any::Any;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What can type a session's variables or its messages' attributes: any struct that serde reads and writes.
///
/// [`Session`](super::Session) has an example.
pub trait Typed: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Typed for T {}

/// A message's attributes, before they are given a type.
///
/// ```
/// use promptmgr::engine::{Attrs, Session};
/// use promptmgr::model::{Message, Role};
///
/// let attrs = Attrs::from_iter([("channel".to_owned(), "email".into())]);
/// let session = Session::empty().add_message_with(Message::new(Role::User, "Hi"), &attrs)?;
/// assert_eq!(session.attrs(session.last_message().unwrap()), Some(attrs));
/// # Ok::<(), promptmgr::engine::Cause>(())
/// ```
pub type Attrs = Map<String, Value>;

/// Named JSON values. A changed copy shares the rest with the original.
///
/// ```
/// use promptmgr::engine::Vars;
///
/// let vars = Vars::from_iter([("shop", "Acme")]).with("open", true);
/// assert_eq!(vars.get("shop").unwrap(), "Acme");
/// assert_eq!(vars.iter().count(), 2);
/// ```
#[derive(Clone, Default, PartialEq)]
pub struct Vars(rpds::RedBlackTreeMapSync<String, Value>);

impl Vars {
    /// The value of this name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// These variables with one set.
    #[must_use]
    pub fn with(&self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self(self.0.insert(name.into(), value.into()))
    }

    /// Each name and value, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub(super) fn overwritten_by(&self, others: &Self) -> Self {
        match self.0.is_empty() {
            true => others.clone(),
            false => others.iter().fold(self.clone(), |vars, (name, value)| vars.with(name, value.clone())),
        }
    }

    pub(super) fn without(&self, others: &Self) -> Self {
        Self(others.iter().fold(self.0.clone(), |vars, (name, _)| vars.remove(name)))
    }

    /// The fields of a typed value. Variables that have no type cost nothing here, however many they are.
    pub(super) fn of<V: Typed>(typed: &V) -> Result<Self, serde_json::Error> {
        match (typed as &dyn Any).downcast_ref::<Self>() {
            Some(vars) => Ok(vars.clone()),
            None => serde_json::from_value(serde_json::to_value(typed)?),
        }
    }

    /// The typed value, and the variables that it has no field for.
    pub(super) fn split<V: Typed>(&self) -> Result<(V, Self), serde_json::Error> {
        if let Ok(same) = (Box::new(self.clone()) as Box<dyn Any>).downcast::<V>() {
            return Ok((*same, Self::default()));
        }
        let typed = serde_json::from_value(serde_json::to_value(self)?)?;
        let rest = self.without(&Self::of(&typed)?);
        Ok((typed, rest))
    }
}

impl<K: Into<String>, V: Into<Value>> FromIterator<(K, V)> for Vars {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl std::fmt::Debug for Vars {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Vars {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Vars {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Map::deserialize(from)?.into_iter().collect())
    }
}
