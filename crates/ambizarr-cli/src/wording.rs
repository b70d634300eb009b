//! Remedies as flags and commands.

use ambizarr::Remedy;

use crate::output::{list, quote, quote_path};

pub fn word(remedy: &Remedy) -> String {
    let flag = |name: &str| format!("--{}", name.replace('_', "-"));
    let mut words = vec!["ambizarr".to_owned()];
    match remedy {
        Remedy::Option { name, value: Some(value), .. } => {
            return format!("{} {}", flag(name), quote(value));
        }
        Remedy::Option { name, .. } | Remedy::Switch { name, .. } => return flag(name),
        Remedy::Resize { path, axis, lower, upper, allow_trim, form } => {
            words.push(format!("resize {} --axis {}", quote_path(path), quote(axis)));
            words.extend(lower.map(|lower| format!("--lower {lower}")));
            words.extend(upper.map(|upper| format!("--upper {upper}")));
            words.extend(allow_trim.then(|| flag("allow_trim")));
            words.extend(form.iter().map(|form| format!("--form {form}")));
        }
        Remedy::Translate { path, by } => {
            words.push(format!("translate {} --by {}", quote_path(path), list(by)))
        }
        Remedy::Convert { path, form } => {
            words.push(format!("convert {} --form {form}", quote_path(path)))
        }
        Remedy::Repair { path } => words.push(format!("verify {} --repair", quote_path(path))),
        Remedy::Copy { path, rebuild_levels } => {
            words.push(format!("copy {} NEW.zarr", quote_path(path)));
            words.extend(rebuild_levels.then(|| flag("rebuild_levels")));
        }
        Remedy::Upgrade { path } => words.push(format!("upgrade {}", quote_path(path))),
        Remedy::Repeat { command, sources, path, switches } => {
            words.extend(command.split(' ').map(|word| quote(word).to_string()));
            words.extend(sources.iter().chain([path]).map(|path| quote_path(path)));
            words.extend(switches.iter().map(|name| quote(&flag(name)).to_string()));
        }
        Remedy::WriteSeries => return "a group's `write` or `append` in Python".to_owned(),
        other => return other.to_string(),
    }
    format!("`{}`", words.join(" "))
}
