"""Tell whether two recordings are of the same speaker."""

import importlib
from typing import TYPE_CHECKING, Any

from supervox.errors import BadRecordingsError, SupervoxError, SupervoxWarning

__version__ = "0.1.0"
