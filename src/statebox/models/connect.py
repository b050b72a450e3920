"""From a model's settings to a client."""

from statebox.errors import InputError
from statebox.models.address import address_of, key_for
from statebox.models.chat import ChatModel
from statebox.models.client import Client
from statebox.models.schemas import SchemaOptional
from statebox.models.settings import Model


def connect(model: Model) -> ChatModel:
    """A client that has sent nothing yet. All who use it share its connections and its rate limits."""
    address = address_of(model)
    key = key_for(model, address)
    if address.provider is None:
        from statebox.models.compatible import CompatibleEndpoint

        return Client(model, address, SchemaOptional(CompatibleEndpoint(model, address, key)))
    try:
        from statebox.models.providers import ProviderEndpoint
    except ImportError:
        raise InputError(
            f"The model {model.name!r} needs statebox's `providers` extra: run "
            'pip install ".[providers]" in its folder. For an OpenAI-compatible server, give a base URL.'
        ) from None
    return Client(model, address, SchemaOptional(ProviderEndpoint(model, address, key)))
