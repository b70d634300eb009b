//! Typed access to a JSON document, with errors that give the member's path.

use std::fmt::Display;

use serde_json::Value;

use crate::support::json::{self, JsonObject};
use crate::{Error, Result, error};

/// A place in a document. An absent member reads as null.
#[derive(Clone)]
pub(crate) struct Member<'a> {
    pub value: &'a Value,
    path: String,
}

impl<'a> Member<'a> {
    pub fn new(path: &str, value: &'a Value) -> Self {
        Self { value, path: path.to_owned() }
    }

    pub fn of(document: &'a JsonObject, name: &str) -> Self {
        Self::new(name, document.get(name).unwrap_or(&Value::Null))
    }

    pub fn get(&self, name: &str) -> Self {
        Self { value: &self.value[name], path: format!("{}.{name}", self.path) }
    }

    pub fn present(self) -> Option<Self> {
        (!self.value.is_null()).then_some(self)
    }

    pub fn malformed(&self, cause: impl Display) -> Error {
        error!(Corrupt, "`{}` {cause}", self.path)
    }

    pub fn unsupported(&self, cause: impl Display) -> Error {
        error!(Unsupported, "`{}` {cause}", self.path)
    }

    pub fn expected(&self, what: impl Display) -> Error {
        match self.value {
            Value::Null => self.malformed(format_args!("is missing: it must be {what}")),
            found => self.malformed(format_args!("must be {what}, not {}", json::brief(found))),
        }
    }

    pub fn text(&self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.expected("a string"))
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        let items = self.value.as_array().ok_or_else(|| self.expected("a list"))?;
        let member = |(at, value)| Self { value, path: format!("{}[{at}]", self.path) };
        Ok(items.iter().enumerate().map(member).collect())
    }

    /// The items of a list that has one for each axis.
    pub fn per_axis(&self, rank: usize) -> Result<Vec<Self>> {
        match self.value.as_array().map(Vec::len) {
            Some(count) if count != rank => {
                Err(self
                    .malformed(format_args!("has {count} entries, but the array has {rank} axes")))
            }
            _ => self.items(),
        }
    }

    pub fn integer(&self, least: i64, most: i64) -> Result<i64> {
        (self.value.as_i64().filter(|value| (least..=most).contains(value)))
            .ok_or_else(|| self.expected(format_args!("an integer from {least} to {most}")))
    }

    pub fn integer_or(&self, default: i64, least: i64, most: i64) -> Result<i64> {
        if self.value.is_null() { Ok(default) } else { self.integer(least, most) }
    }

    /// The position of this string among `choices`.
    pub fn choice(&self, choices: &[&str]) -> Result<usize> {
        (choices.iter().position(|choice| self.value == choice))
            .ok_or_else(|| self.expected(format_args!("one of {choices:?}")))
    }

    /// The name and configuration of an extension, which may be written as a bare name.
    pub fn extension(&self) -> Result<(&'a str, Self)> {
        let configuration = self.get("configuration");
        if !matches!(configuration.value, Value::Null | Value::Object(_)) {
            return Err(configuration.expected("an object"));
        }
        match self.value {
            Value::String(name) => Ok((name, configuration)),
            Value::Object(_) => Ok((self.get("name").text()?, configuration)),
            _ => Err(self.expected("a name, or an object with one")),
        }
    }

    /// Refuses other members, since one that we ignored could change what the bytes mean.
    pub fn only(&self, known: &[&str]) -> Result<()> {
        let mut names = self.value.as_object().into_iter().flat_map(JsonObject::keys);
        match names.find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(self.get(name).unsupported("is not a member that we know")),
            None => Ok(()),
        }
    }
}
