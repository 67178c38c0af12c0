"""What the sections of a config are made of. A secret is named in the config, and read only when it is needed."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator

from cxrgate_common.text import decode_text
from cxrgate_gateway.errors import ConfigError

HEADER_VALUE = re.compile(r"[ -~]+")


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]


class Section(BaseModel):
    """A mapping in the config, in which an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, hide_input_in_errors=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_stray_boolean(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and bool not in (annotation, *get_args(annotation)):
            raise ValueError("cannot be true or false")
        return value


class Secret(Section):
    """Where a secret is kept."""

    env: str | None = None
    file: ConfigPath | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_place(cls, value: Any) -> Any:
        if not isinstance(value, dict) or [place is not None for place in value.values()] != [True]:
            raise ValueError("must be {env: VARIABLE} or {file: PATH}, never the secret itself")
        return value

    @field_validator("env")
    @classmethod
    def _variable_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("must be the name of an environment variable, never the secret itself")
        return name

    def read(self) -> str:
        if self.file is None:
            # Some keys pass for variable names, and one may have been pasted here.
            name = self.env or ""
            place = f"The environment variable {name if name.isupper() or len(name) < 20 else name[:4] + '…'}"
            value = os.environ.get(name, "").strip()
        else:
            place = f"The file {self.file}"
            try:
                value = decode_text(self.file.read_bytes(), self.file).strip()
            except OSError as error:
                raise ConfigError(f"{place} cannot be read ({error.strerror}); it should hold a secret.") from None
            except UnicodeError:
                raise ConfigError(f"{place} must hold the secret alone, as one line of ASCII.") from None
        if not value:
            raise ConfigError(f"{place} is empty or not set; put the secret in it.")
        if not HEADER_VALUE.fullmatch(value):
            raise ConfigError(f"{place} must hold the secret alone, as one line of ASCII.")
        return value
