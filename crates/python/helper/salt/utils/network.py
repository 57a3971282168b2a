"""Addresses, networks and this machine's interfaces."""

from __future__ import annotations

import fnmatch
import ipaddress
import re
import socket
from typing import Any

from natron_helper import channel

from salt.utils import args


def interfaces() -> dict[str, Any]:
    described: dict[str, Any] = channel.call("network.interfaces")
    return described


def _addresses(family: str, interface: Any, include_loopback: bool, interface_data: Any) -> list[str]:
    patterns = ["*"] if interface is None else args.split_input(interface)
    addresses: set[Any] = set()
    for name, data in (interface_data if isinstance(interface_data, dict) else interfaces()).items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            secondary = [entry for entry in data.get("secondary", []) if entry.get("type") == family]
            addresses.update(ipaddress.ip_address(entry["address"]) for entry in [*data.get(family, []), *secondary])
    return [str(address) for address in sorted(addresses) if include_loopback or not address.is_loopback]


def ip_addrs(interface: Any = None, include_loopback: bool = False, interface_data: Any = None) -> list[str]:
    return _addresses("inet", interface, include_loopback, interface_data)


def ip_addrs6(interface: Any = None, include_loopback: bool = False, interface_data: Any = None) -> list[str]:
    return _addresses("inet6", interface, include_loopback, interface_data)


def hw_addr(iface: str) -> Any:
    return channel.call("network.hw_addr", iface)


def interface(iface: str) -> Any:
    return channel.call("network.interface", iface)


def interface_ip(iface: str) -> Any:
    return channel.call("network.interface_ip", iface)


def in_subnet(cidr: str, addr: Any = None) -> bool:
    """Whether one of the addresses, by default this machine's, lies in the network."""
    if not _version(ipaddress.ip_network, cidr):
        return False
    given = addr if isinstance(addr, (list, tuple)) else [addr]
    addresses = [*ip_addrs(), *ip_addrs6()] if addr is None else given
    return any(ipaddress.ip_address(address) in ipaddress.ip_network(cidr) for address in addresses)


def _version(parse: Any, text: object) -> int | None:
    try:
        return int(parse(text).version)
    except ValueError:
        return None


def is_ip(ip_addr: object) -> bool:
    return _version(ipaddress.ip_address, ip_addr) is not None


def is_ipv4(ip_addr: object) -> bool:
    return _version(ipaddress.ip_address, ip_addr) == 4


def is_ipv6(ip_addr: object) -> bool:
    return _version(ipaddress.ip_address, ip_addr) == 6


def is_loopback(ip_addr: str) -> bool:
    return is_ip(ip_addr) and ipaddress.ip_address(ip_addr).is_loopback


def is_ipv4_subnet(cidr: str) -> bool:
    return "/" in cidr and _version(ipaddress.ip_network, cidr) == 4


def is_ipv6_subnet(cidr: str) -> bool:
    return "/" in cidr and _version(ipaddress.ip_network, cidr) == 6


def is_subnet(cidr: str) -> bool:
    return is_ipv4_subnet(cidr) or is_ipv6_subnet(cidr)


def calc_net(ipaddr: str, netmask: object = None) -> str:
    return str(ipaddress.ip_network(ipaddr if netmask is None else f"{ipaddr}/{netmask}", strict=False))


def cidr_to_ipv4_netmask(cidr_bits: object) -> str:
    is_length = str(cidr_bits).isdecimal() and 1 <= int(str(cidr_bits)) <= 32
    return str(ipaddress.ip_network(f"0.0.0.0/{cidr_bits}").netmask) if is_length else ""


def get_net_size(mask: str) -> int:
    return ipaddress.ip_network(f"0.0.0.0/{mask}").prefixlen


def ip_bracket(addr: object, strip: bool = False) -> str:
    address = ipaddress.ip_address(str(addr).strip("[]"))
    return f"[{address}]" if address.version == 6 and not strip else str(address)


def mac2eui64(mac: str, prefix: str | None = None) -> str | None:
    """The interface identifier of RFC 4291, or with a prefix the whole address. `None` if that has no room for it."""
    octets = bytes.fromhex(re.sub(r"[.:-]", "", mac))
    identifier = bytes([octets[0] | 0x02]) + octets[1:3] + b"\xff\xfe" + octets[3:]
    if prefix is None:
        return identifier.hex(":", 2)
    try:
        network = ipaddress.ip_network(prefix, strict=False)
        return f"{network[int.from_bytes(identifier, 'big')]}/{network.prefixlen}"
    except (IndexError, ValueError):
        return None


def get_fqhostname() -> str:
    return socket.getfqdn()


def host_to_ips(host: str) -> list[Any] | None:
    try:
        return [address[0] for *_, address in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)]
    except OSError:
        return None


def ip_to_host(ip: str) -> str | None:
    try:
        return socket.gethostbyaddr(ip)[0]
    except OSError:
        return None
