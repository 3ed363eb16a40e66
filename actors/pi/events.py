"""A PI value as the variables of a run."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tagwright.drivers.pi.values import quality_of
from tagwright.runtime.messages import FrozenMap


class Source(NamedTuple):
    connection: str
    stream: str
    pi_path: str
    web_id: str

    def variables(
        self, result: Mapping[str, Any], *, backfilled: bool = False, quality: str | None = None
    ) -> FrozenMap:
        metadata = FrozenMap(
            type="piwebapi_trigger",
            protocol="piwebapi",
            connectionId=self.connection,
            functionId=self.stream,
            piPath=self.pi_path,
            webId=self.web_id,
            action=result["action"],
            timestamp=result["timestamp"],
            quality=quality or quality_of(result),
            backfilled=backfilled,
        )
        return FrozenMap(result=result, _metadata=metadata)
