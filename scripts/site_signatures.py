"""A Griffe extension, for signatures in the reference that read as a caller sees them."""

from griffe import Attribute, Expr, ExprName, Extension, Function, Module


class CallersView(Extension):
    """Shows the values of private defaults, and keeps class variables out of constructors."""

    def on_attribute_instance(self, *, attr: Attribute, **_: object) -> None:
        attr.value = _value(attr.value, attr.module)
        if str(attr.annotation) == "ClassVar":  # Griffe knows only the subscripted form
            attr.labels.discard("instance-attribute")

    def on_function_instance(self, *, func: Function, **_: object) -> None:
        for parameter in func.parameters:
            parameter.default = _value(parameter.default, func.module)


def _value(default: str | Expr | None, module: Module) -> str | Expr | None:
    if isinstance(default, ExprName) and default.name.startswith("_"):
        constant = module.members.get(default.name)
        return constant.value if isinstance(constant, Attribute) else default
    return default
