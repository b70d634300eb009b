//! The server behind `ambizarr serve`. Every URL starts with a random token.
//!
//! | Below the token | |
//! |---|---|
//! | (nothing) | the viewer |
//! | `state?SCENE` | a volume or array as it is now, and its snapshot's number `N` |
//! | `N/v3.zarr/KEY`, `N/zarr/KEY` | the plain view |
//! | `N/v2.zarr/KEY`, `N/zarr2/KEY` | the same as Zarr v2 |
//! | `N/ROUTE/PATH?BOX` | what the viewer [asks](questions) of an array or a scene |
//!
//! Below a second token, which outlasts a restart, those two are the [`live`] view.
//!
//! Keys are looked up among the arrays and groups that were opened, never on a file system.

mod address;
mod archive;
mod live;
mod names;
mod questions;
mod reply;
mod snapshots;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use ambizarr::internal::{parallel, random};
use ambizarr::{Error, ErrorKind, PlainView, Result, Store, error};
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use live::Live;
use names::decode;
use snapshots::Snapshots;
use subtle::ConstantTimeEq;

macro_rules! scripts {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("viewer/", $name)))),*] };
}

/// The names of the plain views. Some readers take only a URL that ends in `.zarr`.
pub const V3: &str = "v3.zarr";
pub const V2: &str = "v2.zarr";
const JSON: &str = "application/json";
const BYTES: &str = "application/octet-stream";
const PAGE: &str = include_str!("viewer/index.html");
const STYLE: &str = include_str!("viewer/viewer.css");
const SCRIPTS: &[(&str, &str)] = &scripts!(
    "address.js" "alignment.js" "axes.js" "bins.js" "calendars.js" "changes.js" "channels.js"
    "colours.js" "contrast.js" "controls.js" "dates.js" "dom.js" "gestures.js" "histogram.js"
    "layers.js" "links.js" "orientation.js" "pane.js" "passes.js" "place.js" "readout.js"
    "remarks.js" "rulers.js" "scenes.js" "server.js" "strip.js" "tiles.js" "units.js" "view.js"
    "viewer.js"
);

pub struct Server {
    pub viewer: String,
    /// What comes before the name of a plain view, as of the start.
    pub first: String,
    /// The same, for the views that follow growth at the end.
    pub live: String,
    listener: TcpListener,
    site: Arc<Site>,
}

struct Site {
    token: String,
    snapshots: Snapshots,
    live: Live,
}

fn new_token() -> String {
    format!("{:016x}{:016x}", random(), random())
}

impl Server {
    pub fn bind(store: Store, address: SocketAddr, waits: bool) -> Result<Self> {
        let snapshots = Snapshots::new(store.clone(), waits);
        let first = snapshots.current().map_err(|error| match error.kind() {
            ErrorKind::NotFound => error.advise("with --wait, serving starts before it exists"),
            _ => error,
        })?;
        let live = Live::resume(&store, first.map(|own| own.1))?;
        let port = if address.port() == 0 { live.port() } else { address.port() };
        let listener =
            TcpListener::bind(&[(address.ip(), port).into(), address][..]).map_err(|error| {
                Error::from(error).at(address).advise("choose another --port or --bind")
            })?;
        let shown = address::to_show(listener.local_addr()?);
        live.listen_on(listener.local_addr()?.port());
        let token = new_token();
        let viewer = format!("http://{shown}/{token}/");
        Ok(Self {
            first: format!("{viewer}0/"),
            live: format!("http://{shown}/{}/{}/", live.token, live.number),
            viewer,
            listener,
            site: Arc::new(Site { token, snapshots, live }),
        })
    }

    pub fn run(self) -> Result<()> {
        // Further requests wait their turn, which bounds the memory whatever the number of clients.
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime
            .worker_threads(2)
            .max_blocking_threads((4 * parallel::threads()).max(16))
            .enable_all();
        self.listener.set_nonblocking(true)?;
        let app = axum::Router::new().fallback(handle).with_state(self.site);
        Ok(runtime.build()?.block_on(async {
            use axum::serve::ListenerExt;
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), app).await
        })?)
    }
}

async fn handle(
    State(site): State<Arc<Site>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let whole = uri.path().trim_start_matches('/');
    let (token, rest) = whole.split_once('/').unwrap_or((whole, ""));
    let [is_of_the_site, is_live] = [&site.token, &site.live.token]
        .map(|own| bool::from(token.as_bytes().ct_eq(own.as_bytes())));
    if !is_of_the_site && !is_live {
        return reply::text(
            StatusCode::NOT_FOUND,
            "Not found. Use the whole URL that `ambizarr serve` printed.",
        );
    }
    // The page names its files relative to the last slash.
    if token == whole {
        return reply::finish(Redirect::temporary(&format!("/{token}/")).into_response());
    }
    let (path, query) = (decode(rest), decode(uri.query().unwrap_or_default()));
    reply::finish(match method {
        Method::OPTIONS => StatusCode::NO_CONTENT.into_response(),
        Method::GET | Method::HEAD => {
            let answer = move || match if is_live {
                site.answer_live(&path, &query, &headers)
            } else {
                site.answer(&path, &query, &headers)
            } {
                Ok(Some(response)) => response,
                Ok(None) => reply::text(StatusCode::NOT_FOUND, "not found"),
                Err(error) => site.refusal(error, is_live),
            };
            let answered = tokio::task::spawn_blocking(answer).await;
            answered.unwrap_or_else(|error| reply::text(StatusCode::INTERNAL_SERVER_ERROR, error))
        }
        _ => (StatusCode::METHOD_NOT_ALLOWED, [("allow", "GET, HEAD, OPTIONS")]).into_response(),
    })
}

impl Site {
    fn refusal(&self, error: Error, is_live: bool) -> Response {
        let (status, error) = match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::OutOfBounds => (StatusCode::BAD_REQUEST, error),
            ErrorKind::Conflict if is_live => (
                StatusCode::CONFLICT,
                error.advise("`ambizarr serve` prints a new live URL when it is started again"),
            ),
            ErrorKind::Conflict => (
                StatusCode::CONFLICT,
                error.advise("the viewer gives the URL of the data as it is now"),
            ),
            // Never 404, which a reader would take for a chunk of fill.
            _ => (StatusCode::INTERNAL_SERVER_ERROR, error),
        };
        reply::text(status, self.snapshots.public_message(&error))
    }

    fn answer(&self, path: &str, query: &str, request: &HeaderMap) -> Result<Option<Response>> {
        let content = |kind, body: Vec<u8>| Some(reply::content(request, kind, body));
        Ok(match (path, SCRIPTS.iter().find(|script| script.0 == path)) {
            (_, Some((_, script))) => content("text/javascript", script.as_bytes().into()),
            ("", _) => content("text/html; charset=utf-8", PAGE.into()),
            ("viewer.css", _) => content("text/css", STYLE.into()),
            ("state", _) => content(JSON, self.snapshots.state(query)?.to_string().into()),
            _ => self.of_a_snapshot(path, query)?.and_then(|(kind, body)| content(kind, body)),
        })
    }

    fn answer_live(
        &self,
        path: &str,
        query: &str,
        request: &HeaderMap,
    ) -> Result<Option<Response>> {
        let mut parts = path.splitn(3, '/');
        let (number, route) = (parts.next().and_then(|number| number.parse().ok()), parts.next());
        let (Some(number), Some(route @ (V3 | V2 | "zarr" | "zarr2"))) = (number, route) else {
            return Ok(None);
        };
        let key = parts.next().unwrap_or_default().trim_start_matches('/');
        let snapshot = self.live.snapshot(&self.snapshots, number, key)?;
        let view = if matches!(route, V3 | "zarr") { &snapshot.view } else { snapshot.as_v2()? };
        Ok(object(view, key, query)?.map(|(kind, body)| reply::content(request, kind, body)))
    }

    /// The media type, and the body.
    fn of_a_snapshot(&self, path: &str, query: &str) -> Result<Option<(&'static str, Vec<u8>)>> {
        let mut parts = path.splitn(3, '/');
        let Some(number) = parts.next().and_then(|number| number.parse().ok()) else {
            return Ok(None);
        };
        if number == 0 && self.snapshots.get(0)?.is_none() && self.snapshots.current()?.is_none() {
            return Err(error!(Io, "nothing has been stored yet"));
        }
        let Some(snapshot) = self.snapshots.get(number)? else { return Ok(None) };
        let (route, key) = (parts.next(), parts.next().unwrap_or_default().trim_start_matches('/'));
        match route {
            Some(V3 | "zarr") => object(&snapshot.view, key, query),
            Some(V2 | "zarr2") => object(snapshot.as_v2()?, key, query),
            Some(route) => questions::answer(&snapshot, route, key, query),
            None => Ok(None),
        }
    }
}

fn is_metadata(key: &str) -> bool {
    key.rsplit('/').next().is_some_and(|name| name == "zarr.json" || name.starts_with(".z"))
}

fn object(view: &PlainView, key: &str, query: &str) -> Result<Option<(&'static str, Vec<u8>)>> {
    let key = names::meant(view, key, query)?;
    let kind = if is_metadata(&key) { JSON } else { BYTES };
    Ok(view.get(&key)?.map(|body| (kind, names::relisted(view, &key, body))))
}
