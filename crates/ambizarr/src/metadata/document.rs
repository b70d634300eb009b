//! The metadata document of an array or group, as it is stored.

use serde_json::{Value, json};

use super::foreign::foreign_format;
pub(crate) use super::v2::{V2_ATTRIBUTES, V2_LISTING, V2_NAMES};
use super::{pending_trim, v2};
use crate::store::Store;
use crate::support::json::{self, JsonObject};
use crate::support::member::Member;
use crate::{Error, ErrorKind, Remedy, Result, ensure, error};

pub(crate) const NAME: &str = "zarr.json";

/// The attribute of a group that lists the work under way in it.
pub(crate) const INTENTS: &str = "ambizarr:intent";
/// The attribute of a group whose arrays follow the rules of another of our crates.
pub(crate) const OWN_RULES: &str = "ambizarr";
/// The directory in which a node is made, and its record of intent.
pub(crate) const WORK: &str = ".ambizarr-work";
pub(crate) const WORK_RECORD: &str = ".ambizarr-work/intent.json";
/// Attributes that users neither see nor set.
const RESERVED: [&str; 2] = [pending_trim::ATTRIBUTE, INTENTS];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Document {
    pub members: JsonObject,
    /// Translated from Zarr v2, and so read-only.
    pub is_v2: bool,
}

impl Document {
    pub fn new(node_type: &str) -> Self {
        let members = [("zarr_format".into(), json!(3)), ("node_type".into(), json!(node_type))];
        Self { members: members.into_iter().collect(), is_v2: false }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let Value::Object(members) = json::parse(bytes)? else {
            return Err(error!(Corrupt, "is not a JSON object"));
        };
        let format = Member::of(&members, "zarr_format");
        if format.value != 3 {
            return Err(format.expected(3));
        }
        Member::of(&members, "node_type").choice(&["array", "group"])?;
        match Member::of(&members, "attributes") {
            attributes if attributes.value.is_null() || attributes.value.is_object() => {}
            attributes => return Err(attributes.expected("an object")),
        }
        Ok(Self { members, is_v2: false })
    }

    /// The Zarr v3 document, if there is one.
    pub fn find_v3(store: &Store) -> Result<Option<Self>> {
        let parse =
            |bytes: Vec<u8>| Self::parse(&bytes).map_err(|error| error.at(store.locate(NAME)));
        store.get(NAME)?.map(parse).transpose()
    }

    pub fn find(store: &Store) -> Result<Option<Self>> {
        let v2 = || Ok(v2::find(store)?.map(|members| Self { members, is_v2: true }));
        Self::find_v3(store)?.map_or_else(v2, |document| Ok(Some(document)))
    }

    pub fn load(store: &Store) -> Result<Self> {
        // On a disk, looking inside another format's file of metadata fails.
        let found = Self::find(store).map_err(|error| match error.kind() {
            ErrorKind::InvalidInput => foreign_format(store).unwrap_or(error),
            _ => error,
        });
        found?.ok_or_else(|| match store.get(WORK_RECORD) {
            Ok(Some(_)) => error!(
                NotFound,
                "{store}: is incomplete: it is still being made, or that was interrupted"
            )
            .suggest("if it has stopped, {} finishes or removes it", [Remedy::repair(store)]),
            _ => foreign_format(store)
                .map_or_else(|| missing().at(store), |error| error.of_kind(ErrorKind::NotFound)),
        })
    }

    /// Stores a new node's document, unless another writer was first.
    pub fn create(&self, store: &Store) -> Result<()> {
        store.update(NAME, |stored| {
            ensure!(stored.is_none(), AlreadyExists, "exists already");
            Ok(Some(self.print()))
        })
    }

    /// Re-reads the stored document and swaps in what `change` makes of it, unless that is the
    /// same. Gives the document that is then stored.
    pub fn swap(store: &Store, mut change: impl FnMut(Self) -> Result<Self>) -> Result<Self> {
        // A refusal concerns the node, rather than the file that the store would name.
        let mut outcome = Err(missing());
        store.update(NAME, |stored| {
            let Some(stored) = stored.map(Self::parse).transpose()? else { return Ok(None) };
            outcome = change(stored.clone());
            Ok(outcome.as_ref().ok().filter(|new| **new != stored).map(Self::print))
        })?;
        outcome.map_err(|error| match error.kind() {
            ErrorKind::Corrupt => error.at(store.locate(NAME)),
            _ => error.at(store),
        })
    }

    pub fn print(&self) -> Vec<u8> {
        json::print(&self.members).into_bytes()
    }

    /// The name under which it is stored.
    pub fn name(&self) -> &'static str {
        if self.is_v2 { V2_NAMES[usize::from(self.is_group())] } else { NAME }
    }

    pub fn is_group(&self) -> bool {
        self.members["node_type"] == "group"
    }

    pub fn check_writable(&self, store: &Store) -> Result<()> {
        ensure!(
            !self.is_v2,
            error!(Unsupported, "{store}: is Zarr v2, which is read-only here").suggest(
                "{} makes it Zarr v3 where it lies",
                [Remedy::Upgrade { path: v2::root(store).to_string() }]
            )
        );
        store.check_writable()
    }

    /// Refuses unknown members, except those that say that they may be ignored.
    pub fn check_members(&self, known: &[&str]) -> Result<()> {
        for (name, value) in &self.members {
            if !known.contains(&name.as_str()) && value["must_understand"] != false {
                return Err(Member::new(name, value).unsupported("is not a member that we know"));
            }
        }
        Ok(())
    }

    /// The user's attributes, without our records of work under way.
    pub fn attributes(&self) -> JsonObject {
        let stored = self.members.get("attributes").and_then(Value::as_object);
        let mut attributes = stored.cloned().unwrap_or_default();
        attributes.retain(|name, _| !RESERVED.contains(&name.as_str()));
        attributes
    }

    /// Applies `change` to the user's attributes.
    pub fn change_attributes(
        mut self,
        change: impl FnOnce(&mut JsonObject) -> Result<()>,
    ) -> Result<Self> {
        let mut attributes = self.attributes();
        change(&mut attributes)?;
        if let Some(name) = RESERVED.into_iter().find(|name| attributes.contains_key(*name)) {
            return Err(error!(InvalidInput, "the attribute `{name}` is reserved"));
        }
        if attributes != self.attributes() {
            let kept = |name: &str| Some((name.to_owned(), self.record(name)?.clone()));
            attributes.extend(RESERVED.into_iter().filter_map(kept));
            self.members.insert("attributes".to_owned(), attributes.into());
        }
        // Nothing may be stored that could not be opened again, such as too deep a nesting.
        Self::parse(&self.print()).map_err(Error::in_request)
    }

    /// One of the reserved attributes.
    pub fn record(&self, name: &str) -> Option<&Value> {
        self.members.get("attributes")?.get(name)
    }

    pub fn set_record(&mut self, name: &str, record: Option<Value>) {
        let stored = self.members.get("attributes").and_then(Value::as_object);
        let mut attributes = stored.cloned().unwrap_or_default();
        attributes.shift_remove(name);
        attributes.extend(record.map(|record| (name.to_owned(), record)));
        self.members.insert("attributes".to_owned(), attributes.into());
    }
}

fn missing() -> Error {
    error!(NotFound, "no Zarr array or group is stored there (it has no {NAME})")
}
