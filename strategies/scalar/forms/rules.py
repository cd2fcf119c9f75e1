"""All the rules. A form that has none applies to every use of its construct."""

from strategies.scalar.forms import expressions, functions, statements
from strategies.scalar.nodes import Const, Program
from strategies.scalar.site import Site
from strategies.scalar.tile_maps import FORMS as TILE_FORMS

_RULES = TILE_FORMS | expressions.RULES | statements.RULES | functions.RULES


def applies(name: str, site: Site, program: Program) -> bool:
    """Whether the site can take the form `construct/form`."""
    rule = _RULES.get(name) or _RULES.get(name[name.index("/") :])
    return not _is_literal_part(site) and (rule is None or bool(rule(site, program)))


def _is_literal_part(site: Site) -> bool:
    """Whether it is the index of a field, which is spelled as a name or must be a plain number."""
    return site.path[-1] == "index" and isinstance(site.node, Const)
