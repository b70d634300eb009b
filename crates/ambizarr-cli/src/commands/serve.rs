use std::net::IpAddr;
use std::path::PathBuf;

use ambizarr::Result;
use serde_json::Value;

use crate::args::Reading;
use crate::output::{self, say};
use crate::server::{Server, V2, V3};

/// Offer standard Zarr over HTTP, and a slice viewer that follows the data live
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr serve volume.zarr")]
pub struct Serve {
    /// An array, a volume, an MDIO dataset or a group
    path: PathBuf,
    /// 0 takes the port that PATH had last time, or else any free one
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
        let urls = [
            ("viewer", server.viewer.clone()),
            ("zarr", format!("{}{V3}", server.first)),
            ("zarr2", format!("{}{V2}", server.first)),
            ("live", format!("{}{V3}", server.live)),
            ("live2", format!("{}{V2}", server.live)),
        ];
        if self.json {
            say(Value::from_iter(urls));
        } else {
            output::table(&urls.map(|(name, url)| vec![name.into(), url]));
            output::warn(
                "note",
                "anyone who has these URLs can read the data; Ctrl-C stops serving",
            );
        }
        server.run()
    }
}
