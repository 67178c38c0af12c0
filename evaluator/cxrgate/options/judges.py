"""The options of a task whose replies can be scored by a judge."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Annotated

from cxrgate.errors import InputError
from cxrgate.options import shared
from cxrgate.options.declaration import Option, TableSource

judging_option = partial(Option, panel="Judging")


@dataclass(frozen=True, kw_only=True)
class JudgeOptions(shared.TaskOptions):
    judge: Annotated[
        Sequence[str], judging_option("A chat model of the same config or gateway. Repeat it for a jury.", "NAME")
    ] = ()
    judge_max_tokens: Annotated[int, judging_option("The cap on each of a judge's replies.", "N", minimum=1)] = 8192
    reader_scores: Annotated[
        TableSource | None, judging_option("Your readers' scores of these replies, to set beside the judge's.", "FILE")
    ] = None


@dataclass(frozen=True, kw_only=True)
class JudgeGateway:
    """Where an import finds its judges. A run finds them where it finds its model."""

    config: Annotated[Path | None, judging_option("A gateway config that has the judge.", "FILE")] = None
    gateway: Annotated[str | None, judging_option("A running `cxrgate serve` that has the judge.", "HOST:PORT")] = None
    gateway_tls: shared.GatewayTls = False
    gateway_ca: shared.GatewayCa = None
    gateway_cert: shared.GatewayCert = None
    gateway_key: shared.GatewayKey = None
    gateway_token_file: shared.GatewayTokenFile = None
    gateway_wait: shared.GatewayWait = 3.0
    concurrency: Annotated[int, judging_option("The most calls to judges in flight.", "N", minimum=1)] = 16

    def way_to_judges(self) -> shared.Model:
        if (self.config is None) == (self.gateway is None):
            raise InputError("Say where the judge is with one of --config FILE or --gateway HOST:PORT.")
        names = [field.name for field in fields(JudgeGateway) if field.name != "concurrency"]
        return shared.Model("", **{name: getattr(self, name) for name in names})
