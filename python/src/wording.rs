//! Remedies as Python arguments and calls.

use ambizarr::Remedy;
use serde_json::json;

pub fn word(remedy: &Remedy) -> String {
    // A JSON string or list of them is a Python literal too.
    let call = match remedy {
        Remedy::Option { name, value: Some(value), .. } => match *name {
            "zarr_format" | "series" if value != "all" => format!("{name}={value}"),
            _ => format!("{name}={}", json!(value)),
        },
        Remedy::Option { name, .. } => format!("{name}="),
        Remedy::Switch { name, .. } => format!("{name}=True"),
        Remedy::Resize { path, axis, lower, upper, allow_trim, form } => {
            let axis = axis.parse::<u64>().map_or(json!(axis), |index| json!(index));
            let mut arguments = vec![format!("axis={axis}")];
            arguments.extend(lower.map(|lower| format!("lower={lower}")));
            arguments.extend(upper.map(|upper| format!("upper={upper}")));
            arguments.extend(allow_trim.then(|| "allow_trim=True".to_owned()));
            arguments.extend(form.iter().map(|form| format!("form={}", json!(form))));
            return format!("`resize({})` on {path}", arguments.join(", "));
        }
        Remedy::Translate { path, by } => return format!("`translate({by:?})` on {path}"),
        Remedy::Convert { path, form } => return format!("`convert({})` on {path}", json!(form)),
        Remedy::Repair { path } => format!("ambizarr.verify({}, repair=True)", json!(path)),
        Remedy::Copy { path, rebuild_levels } => {
            let rebuild = if *rebuild_levels { ", rebuild_levels=True" } else { "" };
            format!("ambizarr.copy({}, \"NEW.zarr\"{rebuild})", json!(path))
        }
        Remedy::Upgrade { path } => format!("ambizarr.upgrade({})", json!(path)),
        Remedy::Repeat { command, sources, path, switches } => {
            let function = if command == "segy import" { "mdio.import_segy" } else { command };
            let sources = if command == "copy" { json!(sources.first()) } else { json!(sources) };
            let switches = String::from_iter(switches.iter().map(|name| format!(", {name}=True")));
            format!("ambizarr.{function}({}, {}{switches})", sources, json!(path))
        }
        Remedy::WriteSeries => return "a group's `write` or `append`".to_owned(),
        other => return other.to_string(),
    };
    format!("`{call}`")
}
