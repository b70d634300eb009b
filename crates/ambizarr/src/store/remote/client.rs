//! Reaching a bucket: its settings, its connections, and errors that hold no secret.

use std::collections::HashMap;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::{ObjectStore, RetryConfig};
use tokio::runtime::Runtime;

use super::failure::Failure;
use super::{profile, transport};
use crate::store::mount::SINGLE_MACHINE;
use crate::support::notify;
use crate::support::parallel::{self, lock};
use crate::support::process::PerProcess;
use crate::support::secrets::mask_urls;
use crate::{Error, ErrorKind, Result, ensure, error};

/// A shard may take longer than the library's 30 s. A stalled connection is still noticed.
const DEFAULTS: [(&str, &str); 2] = [("timeout", "1h"), ("read_timeout", "60s")];
pub(super) const FORBIDDEN_MEANS_ABSENT: &str = "forbidden_means_absent";
const SECRET_WORDS: [&str; 6] = ["secret", "token", "key", "password", "sas", "proxy_url"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Service {
    S3,
    Google,
    Azure,
    Http,
}

/// All that decides how a bucket is reached. Has no `Debug`, because it holds secrets.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Bucket {
    pub service: Service,
    /// Without a user, a password or a query.
    pub shown: String,
    /// A public bucket that cannot be listed answers 403 for what it lacks.
    pub forbidden_means_absent: bool,
    url: String,
    /// From the environment, where an unknown name is somebody else's.
    inherited: Vec<(String, String)>,
    settings: Vec<(String, String)>,
}

impl Bucket {
    /// Also gives the prefix within the bucket.
    pub fn parse(
        scheme: &str,
        rest: &str,
        settings: &[(String, String)],
    ) -> Result<(Self, String)> {
        let scheme = scheme.to_lowercase();
        let (service, variables) = match scheme.as_str() {
            "s3" | "s3a" => (Service::S3, "aws_"),
            "gs" => (Service::Google, "google_"),
            "az" | "abfs" | "abfss" => (Service::Azure, "azure_"),
            "http" | "https" => (Service::Http, "\0"),
            _ => {
                return Err(error!(
                    Unsupported,
                    "{scheme}:// is not a kind of store; use s3, gs, az, http, https or a path"
                ));
            }
        };
        let (rest, query) = rest
            .split_once('?')
            .map_or((rest, String::new()), |(rest, query)| (rest, format!("?{query}")));
        let (authority, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        ensure!(!authority.is_empty(), InvalidInput, "the {scheme}:// URL names no bucket or host");
        let has_user =
            authority.contains('@') && (service != Service::Azure || authority.contains(':'));
        ensure!(
            service == Service::Http || (query.is_empty() && !has_user && !authority.contains(':')),
            InvalidInput,
            "a {scheme}:// URL holds only a bucket and a path; give credentials and endpoints as \
             storage options"
        );
        let host =
            if has_user { authority.rsplit('@').next().unwrap_or_default() } else { authority };
        let prefix = match service {
            Service::Http => {
                percent_encoding::percent_decode_str(prefix).decode_utf8_lossy().into_owned()
            }
            _ => prefix.to_owned(),
        };
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.to_str()?.to_lowercase(), value.into_string().ok()?))
        };
        let mut inherited: Vec<_> = std::env::vars_os()
            .filter_map(text)
            .filter(|(name, _)| name.starts_with(variables))
            .collect();
        inherited.sort();
        let mut settings: Vec<_> =
            settings.iter().map(|(name, value)| (name.to_lowercase(), value.clone())).collect();
        if service == Service::S3 {
            let given: Vec<_> = inherited.iter().chain(&settings).collect();
            inherited.extend(profile::settings(&given)?);
            settings.retain(|own| own.0.trim_start_matches("aws_") != "profile");
        }
        // One set of options may serve a disk and a bucket, as in a copy.
        settings.retain(|(name, _)| name != SINGLE_MACHINE);
        let lenient = settings.extract_if(.., |own| own.0 == FORBIDDEN_MEANS_ABSENT).last();
        let forbidden_means_absent =
            lenient.map(|own| own.1.to_lowercase().parse()).transpose().map_err(|_| {
                error!(
                    InvalidInput,
                    "the storage option `{FORBIDDEN_MEANS_ABSENT}` is true or false"
                )
            })? == Some(true);
        let (shown, url) = (format!("{scheme}://{host}"), format!("{scheme}://{authority}{query}"));
        let bucket = Self { service, shown, forbidden_means_absent, url, inherited, settings };
        // Wrong settings are reported now, rather than at the first request.
        bucket.client(true)?;
        Ok((bucket, prefix.trim_matches('/').to_owned()))
    }

    /// Changes with the server that is spoken to.
    pub fn server(&self) -> String {
        let endpoints =
            self.all().filter(|(name, _)| name.contains("endpoint") || name.ends_with("base_url"));
        format!(
            "{:08x}",
            crc_fast::crc32_iscsi(
                endpoints.last().map_or("", |(_, value)| value.trim_end_matches('/')).as_bytes()
            )
        )
    }

    pub fn found_region(&self) -> Option<String> {
        transport::found_region(&self.shown).filter(|_| self.service == Service::S3)
    }

    fn all(&self) -> impl Iterator<Item = &(String, String)> {
        self.inherited.iter().chain(&self.settings)
    }

    /// Handles to one bucket share connections. A conditional write must not be `retrying`, since
    /// only its caller can tell whether a lost attempt took effect.
    pub fn client(&self, retrying: bool) -> Result<Arc<dyn ObjectStore>> {
        type Clients = HashMap<(Bucket, bool, Option<String>), Arc<dyn ObjectStore>>;
        static CLIENTS: PerProcess<Mutex<Clients>> = PerProcess::new();
        let mut clients = lock(CLIENTS.get(Mutex::default));
        let key = (self.clone(), retrying, self.found_region());
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        if clients.len() >= 64 {
            clients.clear();
        }
        Ok(clients.entry(key).or_insert(self.connect(retrying)?).clone())
    }

    fn connect(&self, retrying: bool) -> Result<Arc<dyn ObjectStore>> {
        // The transport retries requests, and hides their failures from the library's own scheme.
        // That is left only with resuming a download that breaks off.
        let retry = RetryConfig { max_retries: if retrying { 6 } else { 0 }, ..Default::default() };
        // Whoever writes `http://` means it.
        let is_plain_http = self.url.starts_with("http:")
            || self
                .all()
                .any(|(name, value)| name.contains("endpoint") && value.starts_with("http:"));
        let defaults = DEFAULTS.into_iter().chain(is_plain_http.then_some(("allow_http", "true")));
        let optional = defaults
            .chain(self.inherited.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let region = self.found_region().map(|region| ("region".to_owned(), region));
        macro_rules! build {
            ($builder:expr) => {{
                let mut builder =
                    $builder.with_url(&self.url).with_retry(retry).with_http_connector(
                        transport::Connector { shown: self.shown.clone(), retrying },
                    );
                for (key, value) in
                    optional.filter_map(|(name, value)| Some((name.parse().ok()?, value)))
                {
                    builder = builder.with_config(key, value);
                }
                for (name, value) in self.settings.iter().chain(&region) {
                    let unknown = |_| {
                        error!(
                            InvalidInput,
                            "{}: has no storage option `{name}`; the names are object_store's, \
                             such as endpoint, region, access_key_id and skip_signature",
                            self.shown
                        )
                    };
                    builder = builder.with_config(name.parse().map_err(unknown)?, value);
                }
                builder.build().map(|store| Arc::new(store) as Arc<dyn ObjectStore>)
            }};
        }
        let built = match self.service {
            Service::S3 => build!(AmazonS3Builder::new()),
            Service::Google => build!(GoogleCloudStorageBuilder::new()),
            Service::Azure => build!(MicrosoftAzureBuilder::from_env()),
            Service::Http => build!(HttpBuilder::new()),
        };
        built.map_err(|cause| self.explain(&cause).error.in_request().at(&self.shown))
    }

    /// Classifies a failure, and takes the secrets of our settings out of its message.
    pub fn explain(&self, error: &object_store::Error) -> Failure {
        let Failure { cause, error } = Failure::of(error);
        let secrets = self.all().filter(|(name, value)| {
            value.len() >= 4 && SECRET_WORDS.iter().any(|word| name.contains(word))
        });
        let text = secrets.fold(error.to_string(), |text, (_, secret)| text.replace(secret, "***"));
        let words = mask_urls(text).split_whitespace().collect::<Vec<_>>().join(" ");
        let error = Error::new(error.kind(), words.chars().take(600).collect::<String>());
        let error = match error.kind() {
            ErrorKind::PermissionDenied => {
                error.advise("check the credentials, or set skip_signature=true for public data")
            }
            _ => error,
        };
        Failure { cause, error }
    }
}

/// Runs a request on the private runtime, and waits. Any thread may call it, even another
/// runtime's.
pub(super) fn wait<T: Send + 'static>(
    request: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    static RUNTIME: PerProcess<Runtime> = PerProcess::new();
    let runtime = RUNTIME.try_get(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder
            .worker_threads(parallel::threads().clamp(2, 8))
            .thread_name("ambizarr-net")
            .enable_all()
            .build()
    })?;
    let (sender, receiver) = sync_channel(1);
    let request = transport::LISTENER.scope(notify::current(), request);
    let task = runtime.spawn(async move { sender.send(request.await).is_ok() });
    loop {
        match receiver.recv_timeout(Duration::from_millis(100)) {
            Ok(reply) => return Ok(reply),
            Err(RecvTimeoutError::Timeout) => {
                parallel::checkpoint().inspect_err(|_| task.abort())?
            }
            Err(RecvTimeoutError::Disconnected) => {
                return Err(error!(
                    Io,
                    "the request could not be made; check the URL and the storage options"
                ));
            }
        }
    }
}
