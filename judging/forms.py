from typing import Any

from evalcore.schema import InputSchema
from judging.spec import JudgeSpec


class JudgeForm(InputSchema):
    """The judge editor's fields as submitted. `JudgeSpec` validates their values."""

    name: str = ""
    rubric: str = ""
    model: str = ""  # comma-separated for a panel
    effort: str = ""
    prompt: str = ""
    guidance: str = ""
    repeats: str = ""
    max_tokens: str = ""
    use_reference: bool = False
    drop_examples: bool = False

    def build_spec(self, base_spec: JudgeSpec | None) -> JudgeSpec:
        texts = self.model_dump(exclude_unset=True, exclude={"rubric", "model", "use_reference", "drop_examples"})
        # Browsers send CRLF, which must not make an unchanged prompt a new version.
        values: dict[str, Any] = {name: text.replace("\r\n", "\n") for name, text in texts.items()}
        models = [name for part in self.model.split(",") if (name := part.strip())]
        values |= {"model": models[0]} if len(models) == 1 else {"panel": models}
        if base_spec:
            values |= {"name": base_spec.name, "examples": [] if self.drop_examples else base_spec.examples}
        return JudgeSpec.parse(values | {"use_reference": self.use_reference})
