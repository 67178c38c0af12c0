"""Parses HOST:PORT addresses."""

import ipaddress
import re


def split_address(address: str) -> tuple[str, int]:
    """`[::1]:80` gives `("::1", 80)`."""
    match = re.fullmatch(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):([0-9]{1,5})", address)
    if not match or int(match[2]) > 65535:
        raise ValueError("must be HOST:PORT, such as 127.0.0.1:50051")
    return match[1].strip("[]"), int(match[2])


def with_port(address: str, port: int) -> str:
    return f"{address.rpartition(':')[0]}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
