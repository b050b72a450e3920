"""From a model's settings to a client."""

from statebox.extras import require_extra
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
    require_extra("providers", f"Unless you give its server's base URL, the model {model.name!r}")
    from statebox.models.providers import ProviderEndpoint

    return Client(model, address, SchemaOptional(ProviderEndpoint(model, address, key)))
