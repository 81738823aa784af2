"""The one way from the sandbox to the network: an HTTP proxy that connects to the hosts that rules allow."""

import asyncio
import base64
import contextlib
import functools
import ipaddress
import socket
from collections.abc import Callable, Coroutine, Mapping
from urllib.parse import SplitResult, unquote, urlsplit, urlunsplit

_CONNECT_SECONDS = 30
_HOP_HEADERS = ("connection:", "proxy-connection:", "proxy-authorization:", "host:")
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[None, None, None]]


class Closed(Exception):
    """Tells the command why it gets no connection."""


class Proxy:
    def __init__(self, admit: Callable[[str, int, bool], None], env: Mapping[str, str]) -> None:
        """`admit(host, port, is_this_machine)` raises `Closed`. `env` may name a proxy of the user's own."""
        self._admit = admit
        self._env = {name.lower(): value for name, value in env.items()}
        self._servers: list[asyncio.Server] = []
        self._clients: set[asyncio.Task[None]] = set()

    async def serve(self, listener: socket.socket) -> None:
        await self._listen(listener, self._answer)

    async def forward(self, listener: socket.socket) -> None:
        """Pass its connections to the same port of the machine's own loopback, whatever they speak."""
        await self._listen(listener, _pass_on)

    def close(self) -> None:
        for server in self._servers:
            server.close()
        for client in self._clients:
            client.cancel()

    async def _listen(self, listener: socket.socket, handler: Handler) -> None:
        self._servers.append(await asyncio.start_server(functools.partial(self._accept, handler), sock=listener))

    def _accept(self, handler: Handler, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(handler(reader, writer))
        self._clients.add(task)
        task.add_done_callback(self._clients.discard)

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            try:
                theirs = await self._open(await reader.readuntil(b"\r\n\r\n"), writer)
            except Closed as error:
                writer.write(_response("403 Blocked by the sandbox", str(error)))
            except (ValueError, EOFError, asyncio.LimitOverrunError):
                writer.write(_response("400 Bad Request", "this is the sandbox's proxy, which speaks only HTTP"))
            except OSError as error:
                writer.write(_response("502 Bad Gateway", f"the host could not be reached: {error}"))
            else:
                await _join((reader, writer), theirs)

    async def _open(self, head: bytes, client: asyncio.StreamWriter) -> Streams:
        request, *headers = head.decode("latin-1").split("\r\n")[:-2]
        method, target, version = request.split(" ")
        tunnel = method == "CONNECT"
        url = urlsplit(f"https://{target}" if tunnel else target)
        if not url.hostname or not (tunnel or url.scheme == "http"):
            raise ValueError(target)
        host, port = _plain_host(url.hostname), url.port or (443 if tunnel else 80)
        self._admit(host, port, _is_this_machine(host))  # Before any look-up, which would itself carry data out.
        authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        headers = [line for line in headers if not line.lower().startswith(_HOP_HEADERS)]
        headers += [f"Host: {authority}"] if tunnel else [f"Host: {authority.removesuffix(':80')}", "Connection: close"]
        path = urlunsplit(("", "", url.path or "/", url.query, ""))
        async with asyncio.timeout(_CONNECT_SECONDS):
            if upstream := self._upstream(url.scheme, host):
                reader, writer = await asyncio.open_connection(
                    upstream.hostname, upstream.port or upstream.scheme, ssl=upstream.scheme == "https"
                )
                path, headers = authority if tunnel else f"http://{authority}{path}", headers + _login(upstream)
            else:
                reader, writer = await self._connect(host, port)
        if tunnel and not upstream:
            client.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            writer.write("\r\n".join([f"{method} {path} {version}", *headers, "", ""]).encode("latin-1"))
        return reader, writer

    async def _connect(self, host: str, port: int) -> Streams:
        """Connects to the very addresses that it has checked, since a name can lead anywhere."""
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        addresses = [str(address[0]) for *_, address in found]
        for address in filter(_is_this_machine, addresses):
            self._admit(address, port, True)
        for address in addresses[:-1]:
            with contextlib.suppress(OSError):
                return await asyncio.open_connection(address, port)
        return await asyncio.open_connection(addresses[-1], port)

    def _upstream(self, scheme: str, host: str) -> SplitResult | None:
        proxy = self._env.get(f"{scheme}_proxy")
        direct = [name.strip().lstrip("*.") for name in self._env.get("no_proxy", "").split(",") if name.strip()]
        if not proxy or _is_this_machine(host) or any(not name or f".{host}".endswith(f".{name}") for name in direct):
            return None
        return urlsplit(proxy if "://" in proxy else f"http://{proxy}")


def _plain_host(host: str) -> str:
    """One spelling for each host, so that rules hold for `0x7f.1` and `Example.com.` too."""
    with contextlib.suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(host))
    with contextlib.suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        return str(address.ipv4_mapped or address)
    name = host.rstrip(".").encode("idna").decode()
    if not name.replace(".", "").replace("-", "").replace("_", "").isalnum():
        raise ValueError(host)
    return name


def _is_this_machine(host: str) -> bool:
    """Also true of link-local addresses, at which a cloud hands its machines their keys."""
    try:
        address = ipaddress.ip_address(_plain_host(host.partition("%")[0]))
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    if address.is_loopback or address.is_link_local or address.is_unspecified:
        return True
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with contextlib.suppress(OSError), socket.socket(family) as probe:
        probe.bind((str(address), 0))  # Only the machine's own addresses can be bound.
        return True
    return False


def _login(proxy: SplitResult) -> list[str]:
    if not proxy.username:
        return []
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return [f"Proxy-Authorization: Basic {base64.b64encode(pair.encode()).decode()}"]


def _response(status: str, text: str) -> bytes:
    body = f"wfc: {text}\n".encode()
    return f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body


async def _pass_on(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        _, port = writer.get_extra_info("sockname")
        await _join((reader, writer), await asyncio.open_connection("localhost", port))


async def _join(ours: Streams, theirs: Streams) -> None:
    with contextlib.closing(theirs[1]):
        await asyncio.gather(_copy(ours[0], theirs[1]), _copy(theirs[0], ours[1]))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        while chunk := await reader.read(64 * 1024):
            writer.write(chunk)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
            return
    writer.close()
