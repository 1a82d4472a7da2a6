"""A gallery's masks, and the copies of them that are packed for each device."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any, Self

from gpuhaus._backend.device import requested_device
from gpuhaus._core import Array, Device
from gpuhaus._core.bits import Bits
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.comparison import Comparison, Packed, checked_settings
from gpuhaus.allpairs.tiling import pair_count
from gpuhaus.allpairs.walking import Walk


class Holding:
    """Masks under one window, step and level. It chooses each search's device, and packs for it."""

    def __init__(self, masks: Array, settings: dict[str, Any]) -> None:
        self.home = Device.of(masks)
        self.parts = [masks]  # additions are joined only when they are next needed
        self._configure(settings)
        # A gallery that is made while a device is asked for stays on that device.
        self._fixed: Device | None = None
        if requested_device() != "auto":
            self._fixed = self._device_for(None)
        is_too_large = self.settings["level"] and masks.size // 8 > self.home.free_bytes() // 2
        if is_too_large:  # only the reduced images are kept
            self._fixed = self._device_for(None)
            with self._fixed:
                self._packed_on(self._fixed)
        else:
            self.parts = [Bits.of(masks)]

    def _configure(self, settings: dict[str, Any]) -> None:
        self.settings = checked_settings(**settings)
        self.comparison = Comparison(self.parts[0].shape[1:], **self.settings)
        self._packed: dict[Device, Packed] = {}
        self._last_device: Device | None = None
        self._pairs_on_cpu = 0

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    @property
    def images(self) -> Bits:
        parts = self.parts
        if len(parts) > 1:
            parts = [Bits.joined(list(map(Bits.of, parts)))]
            self.parts = parts
        return parts[0]

    @property
    def device(self) -> Device:
        """Where the last search ran, or else where a search of itself would."""
        return self._last_device or self._device_for(None)

    def with_settings(self, settings: dict[str, Any]) -> Self:
        """Another holding of the same masks. With equal settings it shares what is packed."""
        other = copy.copy(self)
        other._configure(settings)
        if other.settings == self.settings:
            other._packed = dict(self._packed)
        return other

    def extended(self, more: Bits) -> Self:
        """Another holding, with more masks at its end."""
        other = copy.copy(self)
        other.parts = [*self.parts, more]
        other._packed = dict(self._packed)
        return other

    def _device_for(self, queries: Array | None) -> Device:
        if self._fixed is not None:
            return self._fixed
        count = None if queries is None else len(queries)
        is_on_a_gpu = any(device.gpu is not None for device in list(self._packed))
        # Many small searches repay starting a GPU, as one large search does.
        pairs = pair_count(len(self), count) + (0 if is_on_a_gpu else self._pairs_on_cpu)
        moved = (count or 0) + (0 if is_on_a_gpu else len(self))
        return self.comparison.choose_device(self.home, moved, pairs)

    def _packed_on(self, device: Device) -> Packed:
        """The images in a device's layout. Only those added since its last search are packed."""
        old = self._packed.get(device)
        if old is None or old.size < len(self):
            groups = old.size // device.backend.LANES if old else 0
            rest = slice(groups * device.backend.LANES, None)
            images = self.images.subset(rest) if groups else self.images
            bits = self.comparison.pack(images, "images", device).bits
            if old and groups:
                bits = device.xp.concatenate([old.bits[:groups], bits])
            device.wait()  # another stream may read it next
            self._packed[device] = Packed(bits, len(self))
        return self._packed[device]

    @contextlib.contextmanager
    def walk(self, queries: Array | None, progress: Progress | None) -> Iterator[Walk]:
        """The walk of some queries over the masks, or of the masks over themselves."""
        with self._device_for(queries) as device:
            self._last_device = device
            if device.gpu is None:
                count = None if queries is None else len(queries)
                self._pairs_on_cpu += pair_count(len(self), count)
            own = self._packed_on(device)
            if queries is None:
                yield Walk(device, self.comparison, own, None, progress)
            else:
                packed = self.comparison.pack(queries, "queries", device)
                yield Walk(device, self.comparison, packed, own, progress)
