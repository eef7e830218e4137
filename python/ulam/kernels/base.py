"""What `ulam.sample` asks of a kernel."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from ulam import _core

if TYPE_CHECKING:
    from ulam import Model


class Kernel(ABC):
    """A way of moving through a model's posterior."""

    @abstractmethod
    def name_for(self, model: "Model") -> str:
        """What a result calls this method."""

    @abstractmethod
    def build(self, model: "Model") -> _core.Method:
        """The core's form of the kernel, or an InputError if it does not suit the model."""
