"""The private-address guard. It lies in web_fetch's folder, because a tool can import nothing of Rota's."""

import importlib

_module = importlib.import_module("rota.library.native.tools.web-fetch.addresses")
Guard, FetchError, own_addresses = _module.Guard, _module.FetchError, _module.own_addresses
