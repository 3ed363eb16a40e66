"""Tags and their values."""

from typing import Any

from tagwright.api.answers import TagState
from tagwright.api.definition_routes import add_definition_routes
from tagwright.api.routes.why import add_why_route
from tagwright.api.web import Call, Routes
from tagwright.runtime.errors import OutcomeUnknown, Unavailable
from tagwright.runtime.model import Json, Model

routes = Routes()


class NewValue(Model):
    value: Json


@routes.add(
    "PUT",
    "/tags/{key:.+}/value",
    "operator",
    answer=TagState,
    summary="Write a value, and wait until it is applied",
)
async def write(call: Call) -> Any:
    plant, path, body = call.plant, call["key"], await call.body(NewValue)
    plant.check_running()
    in_memory = plant.tag(path).device is None
    if in_memory:
        plant.store.check_healthy()
    if (waiting := plant.write(path, body.value, call.cause)) is not None:
        await waiting
    written = call.view("tags", path)
    await plant.dispatcher.pace()
    if in_memory:
        try:
            await plant.store.commit()
        except Unavailable as error:
            # Workflows have acted on it, so it cannot be taken back, and a client must not send it again.
            raise OutcomeUnknown(f"the value is applied, but may not outlive a restart: {error}") from None
    return written


add_why_route(routes, "/tags/{key:.+}", "tags")
add_definition_routes(routes, "/tags", "tags", "engineer", key="{key:.+}")
