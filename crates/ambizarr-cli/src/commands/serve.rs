use std::net::IpAddr;
use std::path::PathBuf;

use ambizarr::Result;
use serde_json::json;

use crate::args::Reading;
use crate::output::{self, say};
use crate::server::Server;

/// Offer standard Zarr over HTTP, and a slice viewer that follows the data live
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr serve volume.zarr")]
pub struct Serve {
    /// An array, a volume, an MDIO dataset or a group
    path: PathBuf,
    /// 0 picks a free port
    #[arg(long, value_name = "N", default_value_t = 0)]
    port: u16,
    /// The address to listen on; any other lets other machines connect, unencrypted
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    bind: IpAddr,
    /// Start even if nothing is stored at PATH yet
    #[arg(long)]
    wait: bool,
    /// Print the URLs as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let server =
            Server::bind(self.reading.open(&self.path)?, (self.bind, self.port).into(), self.wait)?;
        let zarr2 = format!("{}2", server.zarr);
        if self.json {
            say(json!({"viewer": server.viewer, "zarr": server.zarr, "zarr2": zarr2}));
        } else {
            output::table(&[
                vec!["viewer".into(), server.viewer.clone()],
                vec!["zarr".into(), server.zarr.clone()],
                vec!["zarr2".into(), zarr2],
            ]);
            output::warn(
                "note",
                "anyone who has these URLs can read the data; Ctrl-C stops serving",
            );
        }
        server.run()
    }
}
