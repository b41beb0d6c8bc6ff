"""A group of settings, and the kinds of number in it."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1, le=1000)]
Width = Annotated[int, Field(ge=1, le=1024)]
Batch = Annotated[int, Field(ge=1, le=65_536)]
Steps = Annotated[int, Field(ge=1, le=10**11)]


class Section(BaseModel):
    """A frozen group of settings. The docstring under a field is its help text."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        """A field that only gets a new default keeps its parent's help text."""
        inherited = getattr(cls.__bases__[0], "model_fields", {})
        for name in cls.model_fields.keys() & inherited.keys():
            cls.model_fields[name].description = cls.model_fields[name].description or inherited[name].description
