"""Starts the service's parts, and stops them in order."""

import asyncio
import logging
import signal
import socket
import threading
from contextlib import ExitStack
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from edgeage import __version__
from edgeage.backends.choice import in_precision
from edgeage.errors import InputError, StoreError
from edgeage.estimator import Estimator
from edgeage.service import access, systemd
from edgeage.service.camera_routes import CameraRoutes
from edgeage.service.cameras import Cameras
from edgeage.service.config import Config
from edgeage.service.connections import ImpatientProtocol
from edgeage.service.fleet import Central, Device, Link
from edgeage.service.routes import Api
from edgeage.service.schema import Http
from edgeage.service.setup import Setup
from edgeage.service.store_routes import StoreRoutes
from edgeage.store.store import Store

log = logging.getLogger("edgeage")
_MAX_CONNECTIONS = 512
_SHUTDOWN_SECONDS = 3
_RETENTION_SECONDS = 60


def serve(config: Config) -> None:
    """Runs until SIGINT or SIGTERM."""
    if config.secret_file:
        access.close_to_others(config.secret_file)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(config.http))
        estimator = Estimator(**config.estimator)
        store = stack.enter_context(_open_store(config))
        token = config.http.token or access.own_token(config.db)
        link = _link(config, store)
        cameras = Cameras(estimator, store)
        setup = Setup(config, cameras)
        _warm_up(estimator, config, has_cameras=bool(setup.names))
        routes = [*StoreRoutes(store, config.timezone).routes(), *CameraRoutes(config, store, cameras, setup).routes()]
        server = _server(Api(config, estimator, partial(_health, cameras, store, link)).app(token, routes))
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again once it has stopped
            previous_handler = signal.signal(number, server.handle_exit)
            stack.callback(signal.signal, number, previous_handler)

        host, port, *_ = listener.getsockname()
        address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        log.info("Serving %s from %s", address, config.db)
        if not config.http.token:
            log.info("Open %s/?token=%s (the token is kept in %s)", address, token, access.token_file(config.db))
        log.info("%s: %s", in_precision(estimator.device, estimator.precision), estimator.device_reason)
        # The link stops after the cameras, so that it can still report their last visits.
        if link:
            link.start()
            stack.callback(link.stop)
        threading.Thread(target=_verify, args=(store,), name="edgeage verify", daemon=True).start()
        stack.callback(cameras.stop)
        setup.start()
        stack.callback(systemd.notify, "STOPPING=1")
        asyncio.run(_until_stopped(server, listener, store, cameras))


def _listen(http: Http) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in http.host else socket.AF_INET
        listener = socket.create_server((http.host, http.port), family=family)
    except OSError as error:
        raise InputError(
            f"{http.host}:{http.port} cannot be listened on: {error.strerror}. Change --port, or http.host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _open_store(config: Config) -> Store:
    try:
        config.db.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"The store's folder {config.db.parent} cannot be made: {error.strerror}.") from error
    return Store(config.db, retention_days=config.retention_days)


def _verify(store: Store) -> None:
    """So that health tells of damage before somebody asks for that part."""
    try:
        store.verify()
    except StoreError as error:
        log.error("%s", error)


def _link(config: Config, store: Store) -> Link | None:
    if config.mqtt is None:
        return None
    return Central(config.mqtt, store) if config.mqtt.role == "central" else Device(config.mqtt, store)


def _warm_up(estimator: Estimator, config: Config, *, has_cameras: bool) -> None:
    is_central = config.mqtt is not None and config.mqtt.role == "central"
    if has_cameras:
        estimator.warmup("photos", "video")
    elif not is_central:  # a centre without cameras may never need a model
        estimator.warmup("photos")


def _server(app: ASGIApp) -> uvicorn.Server:
    settings = uvicorn.Config(
        app,
        http=ImpatientProtocol,
        log_config=None,
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(settings)


def _health(cameras: Cameras, store: Store, link: Link | None) -> dict[str, Any]:
    statuses = list(cameras.statuses().values())
    mqtt = link.status() if link else None
    store_problem = store.problem
    if cameras.any_stuck:
        status = "failing"
    elif store_problem or any(camera["problem"] for camera in statuses) or (mqtt and mqtt["problem"]):
        status = "degraded"
    else:
        status = "ok"
    return {
        "status": status,
        "version": __version__,
        "cameras": statuses,
        "store": {"problem": store_problem},
        "mqtt": mqtt,
    }


async def _until_stopped(server: uvicorn.Server, listener: socket.socket, store: Store, cameras: Cameras) -> None:
    tasks = [asyncio.create_task(_feed_watchdog(cameras)), asyncio.create_task(_apply_retention(store))]
    await server.serve([listener])
    for task in tasks:
        task.cancel()


async def _feed_watchdog(cameras: Cameras) -> None:
    systemd.notify("READY=1")
    while True:
        if not cameras.any_stuck:
            systemd.notify("WATCHDOG=1")
        await asyncio.sleep(systemd.watchdog_seconds())


async def _apply_retention(store: Store) -> None:
    """Also while nothing is added to the store."""
    while True:
        await asyncio.sleep(_RETENTION_SECONDS)
        try:
            await asyncio.to_thread(store.expire)
        except StoreError as error:
            log.error("%s", error)
