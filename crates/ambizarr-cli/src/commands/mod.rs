//! One file a command.

mod completions;
mod convert;
mod copy;
mod create;
mod grow;
mod info;
mod ingest;
mod mdio;
mod read;
mod resize;
mod segy;
mod serve;
mod set;
mod status;
mod translate;
mod trim;
mod upgrade;
mod verify;
mod write;

#[derive(clap::Subcommand)]
pub enum Command {
    Ingest(Box<ingest::Ingest>),
    Create(create::Create),
    Info(info::Info),
    Status(status::Status),
    Set(set::Set),
    Grow(grow::Grow),
    Trim(trim::Trim),
    Resize(resize::Resize),
    Translate(translate::Translate),
    Convert(convert::Convert),
    Write(write::Write),
    Read(read::Read),
    Copy(copy::Copy),
    Upgrade(upgrade::Upgrade),
    Verify(verify::Verify),
    Serve(serve::Serve),
    #[command(subcommand)]
    Mdio(mdio::Mdio),
    #[command(subcommand)]
    Segy(segy::Segy),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self) -> ambizarr::Result<()> {
        match self {
            Self::Ingest(command) => command.run(),
            Self::Create(command) => command.run(),
            Self::Info(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Set(command) => command.run(),
            Self::Grow(command) => command.run(),
            Self::Trim(command) => command.run(),
            Self::Resize(command) => command.run(),
            Self::Translate(command) => command.run(),
            Self::Convert(command) => command.run(),
            Self::Write(command) => command.run(),
            Self::Read(command) => command.run(),
            Self::Copy(command) => command.run(),
            Self::Upgrade(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Mdio(command) => command.run(),
            Self::Segy(command) => command.run(),
            Self::Completions(command) => command.run(),
        }
    }
}
