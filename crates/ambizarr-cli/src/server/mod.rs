//! The server behind `ambizarr serve`. Every URL starts with a random token.
//!
//! | Below the token | |
//! |---|---|
//! | (nothing) | the viewer |
//! | `state` | the bounds as they are now, and their snapshot's number `N` |
//! | `N/zarr/KEY` | the plain view |
//! | `N/zarr2/KEY` | the same as Zarr v2 |
//! | `N/values/PATH?-3:-2,0:512` | a box of an array, as `f64`, for the viewer |
//!
//! Keys are looked up among the arrays and groups that were opened, never on a file system.

mod reply;
mod snapshots;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use ambizarr::internal::{parallel, random};
use ambizarr::{Array, Error, ErrorKind, Region, Result, Store, ensure, error};
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use snapshots::Snapshots;
use subtle::ConstantTimeEq;

const ASSETS: [(&str, &str, &str); 5] = [
    ("", "text/html; charset=utf-8", include_str!("viewer/index.html")),
    ("viewer.css", "text/css", include_str!("viewer/viewer.css")),
    ("viewer.js", "text/javascript", include_str!("viewer/viewer.js")),
    ("slices.js", "text/javascript", include_str!("viewer/slices.js")),
    ("colours.js", "text/javascript", include_str!("viewer/colours.js")),
];
const MOST_VALUES: u64 = 1 << 20;

pub struct Server {
    pub viewer: String,
    /// The root of the plain view, as of the start.
    pub zarr: String,
    listener: TcpListener,
    site: Arc<Site>,
}

struct Site {
    token: String,
    snapshots: Snapshots,
}

impl Server {
    pub fn bind(store: Store, address: SocketAddr) -> Result<Self> {
        let snapshots = Snapshots::new(store);
        let (number, _) = snapshots.current()?;
        let listener = TcpListener::bind(address).map_err(|error| {
            Error::from(error).at(address).advise("choose another --port or --bind")
        })?;
        let mut shown = listener.local_addr()?;
        if shown.ip().is_unspecified() {
            shown.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let token = format!("{:016x}{:016x}", random(), random());
        let viewer = format!("http://{shown}/{token}/");
        Ok(Self {
            zarr: format!("{viewer}{number}/zarr"),
            viewer,
            listener,
            site: Arc::new(Site { token, snapshots }),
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
    let (token, rest) = uri.path().trim_start_matches('/').split_once('/').unwrap_or_default();
    if !bool::from(token.as_bytes().ct_eq(site.token.as_bytes())) {
        return reply::text(
            StatusCode::NOT_FOUND,
            "Not found. Use the whole URL that `ambizarr serve` printed.",
        );
    }
    let (path, query) = (decode(rest), decode(uri.query().unwrap_or_default()));
    reply::finish(match method {
        Method::OPTIONS => StatusCode::NO_CONTENT.into_response(),
        Method::GET | Method::HEAD => {
            match tokio::task::spawn_blocking(move || site.answer(&path, &query, &headers)).await {
                Ok(Ok(Some(response))) => response,
                Ok(Ok(None)) => reply::text(StatusCode::NOT_FOUND, "not found"),
                Ok(Err(error))
                    if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::OutOfBounds) =>
                {
                    reply::text(StatusCode::BAD_REQUEST, error)
                }
                // Never 404, which a reader would take for a chunk of fill.
                Ok(Err(error)) => reply::text(StatusCode::INTERNAL_SERVER_ERROR, error),
                Err(error) => reply::text(StatusCode::INTERNAL_SERVER_ERROR, error),
            }
        }
        _ => (StatusCode::METHOD_NOT_ALLOWED, [("allow", "GET, HEAD, OPTIONS")]).into_response(),
    })
}

fn decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Site {
    fn answer(&self, path: &str, query: &str, request: &HeaderMap) -> Result<Option<Response>> {
        if let Some((_, kind, body)) = ASSETS.iter().find(|asset| asset.0 == path) {
            return Ok(Some(reply::content(request, kind, *body)));
        }
        if path == "state" {
            let (number, snapshot) = self.snapshots.current()?;
            let mut state = snapshot.state.clone();
            state["snapshot"] = number.into();
            return Ok(Some(reply::content(request, "application/json", state.to_string())));
        }
        let mut parts = path.splitn(3, '/');
        let Some(snapshot) =
            parts.next().and_then(|number| self.snapshots.get(number.parse().ok()?))
        else {
            return Ok(None);
        };
        let (route, key) = (parts.next(), parts.next().unwrap_or_default().trim_start_matches('/'));
        let body = match route {
            Some("zarr") => snapshot.view.get(key)?,
            Some("zarr2") => snapshot.as_v2()?.get(key)?,
            Some("values") => {
                snapshot.view.array(key).map(|array| values(array, query)).transpose()?
            }
            _ => None,
        };
        let kind = if key.ends_with("zarr.json")
            || key.rsplit('/').next().is_some_and(|name| name.starts_with(".z"))
        {
            "application/json"
        } else {
            "application/octet-stream"
        };
        Ok(body.map(|body| reply::content(request, kind, body)))
    }
}

fn values(array: &Array, query: &str) -> Result<Vec<u8>> {
    let range = |text: &str| {
        text.split_once(':').and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?))
    };
    let ranges: Option<Vec<_>> = query.split(',').map(range).collect();
    let region = Region::new(
        ranges.ok_or_else(|| error!(InvalidInput, "the query must be START:END for each axis"))?,
    )?;
    let count = region.size();
    ensure!(
        count <= MOST_VALUES,
        InvalidInput,
        "{region} is over the limit of {MOST_VALUES} values"
    );
    let numbers = array.dtype().to_f64(&[]).map(|_| array.read_bytes(region)).transpose()?;
    let numbers = numbers.and_then(|bytes| array.dtype().to_f64(&bytes));
    let numbers =
        numbers.ok_or_else(|| error!(InvalidInput, "{} cannot be shown", array.dtype()))?;
    Ok(numbers.into_iter().flat_map(f64::to_le_bytes).collect())
}
