//! The address to print for a server that listens on all of them.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// `bound`, or if that is unspecified, an address at which another machine may reach this one.
pub fn to_show(bound: SocketAddr) -> SocketAddr {
    if !bound.ip().is_unspecified() {
        return bound;
    }
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let own = interfaces.filter(|own| !own.is_link_local()).map(|own| (own.ip(), own.name));
    SocketAddr::new(likeliest(own, bound.is_ipv6()), bound.port())
}

/// IPv4 comes first, and the bridges of containers and virtual machines come last.
fn likeliest(interfaces: impl Iterator<Item = (IpAddr, String)>, takes_ipv6: bool) -> IpAddr {
    let is_a_bridge =
        |name: &str| ["docker", "br-", "virbr", "veth"].iter().any(|own| name.starts_with(own));
    let usable = interfaces.filter(|(ip, _)| !ip.is_loopback() && (takes_ipv6 || ip.is_ipv4()));
    usable
        .min_by_key(|(ip, name)| (is_a_bridge(name), ip.is_ipv6()))
        .map_or(Ipv4Addr::LOCALHOST.into(), |own| own.0)
}

#[test]
fn a_colleague_gets_the_address_on_the_network() {
    let listed = [
        ("127.0.0.1", "lo"),
        ("172.17.0.1", "docker0"),
        ("2001:db8::7", "eth0"),
        ("192.0.2.7", "eth0"),
    ];
    let first = |count| {
        likeliest(
            listed.into_iter().take(count).map(|(ip, name)| (ip.parse().unwrap(), name.to_owned())),
            false,
        )
        .to_string()
    };
    assert_eq!([first(4), first(1)], ["192.0.2.7", "127.0.0.1"]);
}
