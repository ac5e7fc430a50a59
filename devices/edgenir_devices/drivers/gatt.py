"""A Bluetooth LE connection through bleak, for drivers that do not use asyncio."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from edgenir_devices.drivers import faults
from edgenir_devices.errors import DeviceError, needs_extra

_Result = TypeVar("_Result")


class Peripheral(NamedTuple):
    """What a search hears of a device. `handle` is bleak's object for it."""

    name: str
    address: str
    services: list[str]
    handle: Any


class Gatt:
    """Searches for `search_s`, and connects to the peripheral that `choose` picks."""

    def __init__(
        self,
        name: str,
        choose: Callable[[list[Peripheral]], Peripheral],
        search_s: float,
        timeout_s: float,
        backend: Any,
    ) -> None:
        with needs_extra("ble", "Bluetooth"):
            import bleak
        self._bleak, self._name, self._timeout_s = bleak, name, timeout_s
        self._notifications: SimpleQueue[bytes | None] = SimpleQueue()  # None: the link is lost
        self._client: Any = None
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            found = self._run(self._search(search_s, backend[0]), search_s)
            self._run(self._connect(choose(found), backend[1]))
        except BaseException:
            self.close()
            raise

    def read(self, uuid: str) -> bytes:
        return bytes(self._run(self._client.read_gatt_char(self._find(uuid, "read"))))

    def write(self, uuid: str, value: bytes) -> None:
        characteristic = self._find(uuid, "write", "write-without-response")
        response = "write" in characteristic.properties
        self._run(self._client.write_gatt_char(characteristic, value, response=response))

    def subscribe(self, uuid: str) -> None:
        def heard(_: object, value: bytearray) -> None:
            self._notifications.put(UUID(uuid).bytes + value)

        self._run(self._client.start_notify(self._find(uuid, "notify", "indicate"), heard))

    def listen(self, timeout_s: float) -> bytes:
        """Return the next notification, for `split_notification`, or nothing if none came."""
        try:
            notification = self._notifications.get(timeout=timeout_s)
        except Empty:
            return b""
        if notification is None:
            raise self._lost()
        return notification

    def close(self) -> None:
        if self._client:
            with suppress(DeviceError):
                self._run(self._client.disconnect())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _search(self, search_s: float, backend: Any) -> list[Peripheral]:
        try:
            scanner = self._bleak.BleakScanner
            found = await scanner.discover(search_s, return_adv=True, backend=backend)
        except (self._bleak.exc.BleakError, OSError) as error:
            advice = faults.for_this_system(
                linux="Run `sudo rfkill unblock bluetooth` and `bluetoothctl power on`.",
                macos="Turn it on, and allow your terminal in System Settings, Privacy & Security.",
                windows="Turn it on in Settings, Bluetooth & devices.",
            )
            raise DeviceError("no-bluetooth", f"Bluetooth cannot be used. {advice}") from error
        return [
            Peripheral(heard.local_name or unit.name or "", unit.address, heard.service_uuids, unit)
            for unit, heard in found.values()
        ]

    async def _connect(self, peripheral: Peripheral, backend: Any) -> None:
        self._client = self._bleak.BleakClient(
            peripheral.handle,
            disconnected_callback=lambda _: self._notifications.put(None),
            timeout=self._timeout_s,
            backend=backend,
        )
        await self._client.connect()

    def _find(self, uuid: str, *properties: str) -> Any:
        """Find a characteristic by its UUID and its properties, since one UUID may name two."""
        if not self._client.is_connected:
            raise self._lost()
        for characteristic in self._client.services.characteristics.values():
            if characteristic.uuid == uuid and set(properties) & set(characteristic.properties):
                return characteristic
        raise DeviceError(
            "refused",
            f"This {self._name} offers no {properties[0]} on {uuid}. Use it over USB instead.",
        )

    def _run(self, work: Coroutine[Any, Any, _Result], extra_s: float = 0) -> _Result:
        limited = asyncio.wait_for(work, self._timeout_s + extra_s)
        try:
            return asyncio.run_coroutine_threadsafe(limited, self._loop).result()
        except DeviceError:
            raise
        except TimeoutError as error:
            raise faults.timed_out(self._name, self._timeout_s) from error
        except (self._bleak.exc.BleakError, OSError, EOFError) as error:
            if self._client and self._client.is_connected:
                text = f"The {self._name} refused a request ({error}). Restart it."
                raise DeviceError("refused", text) from error
            raise self._lost() from error

    def _lost(self) -> DeviceError:
        return DeviceError(
            "unplugged",
            f"The Bluetooth link to the {self._name} was lost. Check that it is on and near, then "
            "scan again.",
        )


def split_notification(notification: bytes | None) -> tuple[str, bytes]:
    """Return the characteristic's UUID and the value; both are empty for no notification."""
    return (str(UUID(bytes=notification[:16])), notification[16:]) if notification else ("", b"")
