"""HTTP routes, a module per noun."""

import pydantic

# FastAPI defines sixty models for the OpenAPI document, which few daemons are ever asked for. Building them would add
# a twelfth to the daemon's start, and over a MiB to its memory. Only the models that this import defines are deferred.
pydantic.BaseModel.model_config["defer_build"] = True
import fastapi  # noqa: E402, F401

del pydantic.BaseModel.model_config["defer_build"]
