"""What differs between the APIs that the proxy folds: one module each."""

from jevfold.hosts.proxy.apis.base import Api, Json, Reply, is_from_the_model
from jevfold.hosts.proxy.apis.chat import Chat
from jevfold.hosts.proxy.apis.messages import Messages
from jevfold.hosts.proxy.apis.responses import Responses

__all__ = ["Api", "Json", "Messages", "Reply", "api_at", "is_from_the_model"]

_APIS: tuple[Api, ...] = (Messages(), Chat(), Responses())


def api_at(path: str) -> Api | None:
    return next((api for api in _APIS if path.rstrip("/").endswith(api.route)), None)
