"""Ways to make a program smaller. A move yields edits, and each edit changes a fresh tree.

No move knows a DSL. Many edits give a program that the DSL refuses, which costs little to learn.
"""

import ast
import copy
import functools
from collections.abc import Callable, Iterator

from fuzzer.kernels.names import defined_by, unbound, used_by
from fuzzer.kernels.reduction import program
from fuzzer.kernels.reduction.program import blocks, kernels

Edit = Callable[[], object]
Move = Callable[[ast.Module], Iterator[Edit]]

_RUNS = (32, 16, 8, 4, 2, 1)  # lengths, in statements
_WIDEST = 92  # characters of a statement that takes in another


def candidates(text: str, move: Move, left: int | None = None) -> Iterator[tuple[int, str]]:
    """The smaller programs that the move's last `left` edits give, each with how many are left.

    Counting from the end lets a pass go on where it was, though a step has taken edits away.
    """
    original = ast.parse(text)
    excused, size = unbound(original), program.size(text)
    # If dead code is still there, the failure needs it.
    drops_dead_code = not _drop_dead_code(ast.parse(text))
    count = sum(1 for _ in move(original))
    for place in range(0 if left is None else max(0, count - left), count):
        tree = ast.parse(text)
        next(edit for at, edit in enumerate(move(tree)) if at == place)()
        if drops_dead_code:
            _drop_dead_code(tree)
        tree.body = program.needed(tree.body, program.ENTRY_POINTS, keeps_effects=True)
        for node in ast.walk(tree):
            if getattr(node, "body", None) == []:
                node.body = [ast.Pass()]  # type: ignore[attr-defined]
        smaller = program.unparse(tree)
        try:
            if program.size(smaller) < size and unbound(ast.parse(smaller)) <= excused:
                yield count - place, smaller
        except SyntaxError:
            continue


def _functions(tree: ast.AST) -> list[ast.FunctionDef]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]


def _drop_dead_code(tree: ast.Module) -> bool:
    """Removes assignments whose names reach no other kind of statement. Says if there were any."""
    dropped = False
    for function in _functions(tree):
        statements = [each for block in blocks(function) for each in block]
        plain = [each for each in statements if _is_plain_assignment(each)]
        parts = (x for s in statements if s not in plain for x in ast.iter_child_nodes(s))
        live = set[str]().union(*(used_by(x) for x in parts if not isinstance(x, ast.stmt)))
        while more := [each for each in plain if defined_by(each) & live]:
            plain = [each for each in plain if each not in more]
            live.update(*map(used_by, more))
        for block in list(blocks(function)):
            block[:] = [each for each in block if each not in plain]
        dropped |= bool(plain)
    return dropped


def _is_plain_assignment(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Assign | ast.AugAssign):
        return False
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    parts = (node for target in targets for node in ast.walk(target))
    return not any(isinstance(node, ast.Subscript | ast.Attribute) for node in parts)


def dead_code(tree: ast.Module) -> Iterator[Edit]:
    yield functools.partial(_drop_dead_code, tree)


def deletions(tree: ast.Module) -> Iterator[Edit]:
    """Runs of statements, the longest first, and within a length from the end."""
    every = list(blocks(tree))[::-1]
    for length in _RUNS:
        for block in every:
            is_offered = length == 1 or (block is not tree.body and len(block) > length)
            for end in range(len(block), length - 1, -length) if is_offered else ():
                names = set[str]().union(*map(defined_by, block[end - length : end]))
                if block is not tree.body or names.isdisjoint(program.ENTRY_POINTS):
                    yield functools.partial(block.__delitem__, slice(end - length, end))


def bypasses(tree: ast.Module) -> Iterator[Edit]:
    """A run of assignments goes, and the first value that it reads stands for all that it gave."""
    for length in _RUNS[:-1]:
        for function in kernels(tree):
            for block in blocks(function):
                for end in range(len(block) - 1, length, -length):
                    run = block[end - length : end]
                    earlier = set[str]().union(*map(defined_by, block[: end - length]))
                    inputs = sorted(used_by(run[0]) & earlier)
                    if inputs and all(map(_is_plain_assignment, run)):
                        gone = set[str]().union(*map(defined_by, run)) - earlier
                        yield functools.partial(_bypass, block, run, gone, inputs[0])


def _bypass(block: list[ast.stmt], run: list[ast.stmt], gone: set[str], name: str) -> None:
    block[:] = [statement for statement in block if statement not in run]
    for node in (x for statement in block for x in ast.walk(statement)):
        if isinstance(node, ast.Name) and node.id in gone:
            node.id = name


def unwrappings(tree: ast.Module) -> Iterator[Edit]:
    """A branch gives way to an arm, and a loop to one trip with an index of 0."""
    for block in blocks(tree):
        for at, statement in enumerate(block):
            bodies = []
            if isinstance(statement, ast.For):
                bodies = [[ast.Assign([statement.target], ast.Constant(0)), *statement.body]]
            elif isinstance(statement, ast.If | ast.While):
                bodies = [statement.body, statement.orelse]
            for body in filter(None, bodies):
                yield functools.partial(block.__setitem__, slice(at, at + 1), body)


def _replace(root: ast.AST, change: Callable[[ast.AST], ast.AST | None]) -> None:
    class Replacer(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return change(node) or self.generic_visit(node)

    Replacer().visit(root)


def _swap(root: ast.AST, old: ast.AST, new: ast.AST) -> Edit:
    return functools.partial(_replace, root, lambda node: new if node is old else None)


def operands(tree: ast.Module) -> Iterator[Edit]:
    """An expression gives way to one of its operands."""
    for function in kernels(tree):
        for node in (x for statement in function.body for x in ast.walk(statement)):
            parts: list[ast.expr] = []
            match node:
                case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                    parts = [left, right]
                case ast.BoolOp(_, values):
                    parts = values
                case ast.UnaryOp(_, operand):
                    parts = [operand]
                case ast.Call(ast.Attribute(receiver), arguments):
                    is_module = getattr(receiver, "id", "") in _globals(tree)
                    parts = [*[receiver] * (not is_module), *arguments]
                case ast.Call(_, arguments):
                    parts = arguments
            for part in parts:
                if not isinstance(part, ast.Constant | ast.Tuple | ast.Attribute | ast.Starred):
                    yield _swap(function, node, part)


def _globals(tree: ast.Module) -> set[str]:
    return set[str]().union(*map(defined_by, tree.body))


def zeros(tree: ast.Module) -> Iterator[Edit]:
    """A computed index, grid or stream becomes 0 or 1."""
    launch = [each for each in _functions(tree) if each.name == "launch"]
    for function, value in (
        *((x, 0) for x in kernels(tree)),
        *((x, n) for x in launch for n in (0, 1)),
    ):
        for node in (x for statement in function.body for x in ast.walk(statement)):
            parts = (
                [*getattr(node, "elts", ()), *getattr(node, "args", ())[:1]]
                if isinstance(node, ast.Tuple | ast.List | ast.Call)
                else []
            )
            parts += [node.value] if isinstance(node, ast.Assign) else []
            for part in parts:
                if isinstance(part, ast.BinOp | ast.Call):
                    yield _swap(function, part, ast.Constant(value))


def inlinings(tree: ast.Module) -> Iterator[Edit]:
    """A name that is bound once gives way to its value, if that is trivial or used just once."""
    for function in _functions(tree):
        names = [x for x in ast.walk(function) if isinstance(x, ast.Name)]
        for block in blocks(function):
            for statement in block:
                if not (
                    isinstance(statement, ast.Assign) and type(statement.targets[0]) is ast.Name
                ):
                    continue
                name, value = statement.targets[0].id, statement.value
                own = [x for x in names if x.id == name and x is not statement.targets[0]]
                if any(isinstance(x.ctx, ast.Store) for x in own):
                    continue
                users = [x for x in block if name in used_by(x) and not hasattr(x, "body")]
                fits = len(own) == len(users) == 1 and len(ast.unparse([*users, value])) < _WIDEST  # type: ignore[arg-type]
                if fits or isinstance(value, ast.Name | ast.Constant):
                    yield functools.partial(_inline, function, block, statement, own)


def _inline(
    root: ast.AST, block: list[ast.stmt], binding: ast.Assign, uses: list[ast.Name]
) -> None:
    block.remove(binding)
    _replace(root, lambda node: copy.deepcopy(binding.value) if node in uses else None)


def parameters(tree: ast.Module) -> Iterator[Edit]:
    """An unused parameter goes, with its place in each list that may hold the arguments."""
    for function in _functions(tree):
        used = set[str]().union(*map(used_by, function.body))
        for at, parameter in enumerate(function.args.args):
            if parameter.arg not in used and function.name != "arrays":
                yield from (
                    functools.partial(_drop_parameter, function, at, lists)
                    for lists in _argument_lists(tree, function)
                )
    named = {
        x.arg
        for each in _functions(tree)
        for x in (*each.args.args, *each.args.kwonlyargs)
        if x.arg in used_by(each)
    }
    for statement in tree.body:
        value = getattr(statement, "value", None)
        if "PARAMETERS" in defined_by(statement) and isinstance(value, ast.Dict):
            for at, key in enumerate(value.keys):
                if isinstance(key, ast.Constant) and key.value not in named:
                    yield functools.partial(_drop_key, tree, value, at, str(key.value))


def launch_arguments(tree: ast.Module) -> Iterator[Edit]:
    """An unused parameter of a kernel that is launched as `kernel[grid](...)` goes."""
    calls = [x for x in ast.walk(tree) if isinstance(x, ast.Call)]
    for function in kernels(tree):
        used = set[str]().union(*map(used_by, function.body))
        launches = [x for x in calls if ast.unparse(x.func).startswith(f"{function.name}[")]
        for at, parameter in enumerate(function.args.args if launches else ()):
            if parameter.arg not in used:
                yield functools.partial(_drop_argument, function, at, launches)


def _drop_argument(function: ast.FunctionDef, at: int, launches: list[ast.Call]) -> None:
    """A decorator may give it too, under its name in a dictionary."""
    signature = function.args
    if (default := at - len(signature.args) + len(signature.defaults)) >= 0:
        del signature.defaults[default]
    name = signature.args.pop(at).arg
    for call in launches:
        del call.args[at : at + 1]
        call.keywords = [each for each in call.keywords if each.arg != name]
    for node in (x for decorator in function.decorator_list for x in ast.walk(decorator)):
        if isinstance(node, ast.Dict):
            kept = [n for n, key in enumerate(node.keys) if getattr(key, "value", None) != name]
            node.keys, node.values = [node.keys[n] for n in kept], [node.values[n] for n in kept]
        elif isinstance(node, ast.List):
            node.elts = [each for each in node.elts if getattr(each, "value", None) != name]


def decorators(tree: ast.Module) -> Iterator[Edit]:
    """A kernel loses one of its outer decorators."""
    for function in kernels(tree):
        for at in range(len(function.decorator_list) - 1):
            yield functools.partial(function.decorator_list.pop, at)


def _argument_lists(tree: ast.Module, function: ast.FunctionDef) -> Iterator[list[list[ast.expr]]]:
    """Guesses at which lists hold a function's arguments."""
    count = len(function.args.args)
    calls = (x for x in ast.walk(tree) if isinstance(x, ast.Call))
    if direct := [x.args for x in calls if getattr(x.func, "id", "") == function.name]:
        yield [arguments for arguments in direct if len(arguments) == count]
        return
    caller = "arrays" if function.name == "launch" else "launch"
    for each in _functions(tree):
        lists = (x.elts for x in ast.walk(each) if isinstance(x, ast.Tuple | ast.List))
        yield from ([x] for x in lists if each.name == caller and len(x) == count)


def _drop_parameter(function: ast.FunctionDef, at: int, lists: list[list[ast.expr]]) -> None:
    del function.args.args[at]
    for each in lists:
        del each[at]


def _drop_key(tree: ast.Module, literal: ast.Dict, at: int, name: str) -> None:
    del literal.keys[at], literal.values[at]
    for arguments in (function.args for function in _functions(tree)):
        kept = [at for at, each in enumerate(arguments.kwonlyargs) if each.arg != name]
        arguments.kwonlyargs = [arguments.kwonlyargs[at] for at in kept]
        arguments.kw_defaults = [arguments.kw_defaults[at] for at in kept]


def sizes(tree: ast.Module) -> Iterator[Edit]:
    """An integer is lowered: everywhere, since extents must agree, and then in one place."""
    places: dict[int, list[ast.Constant]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and type(node.value) is int and node.value > 1:
            places.setdefault(node.value, []).append(node)
    for value, same in sorted(places.items(), reverse=True):
        for group in (same, *([x] for x in same if same[1:])):
            for smaller in dict.fromkeys((min(2, value // 2), max(1, value // 8), value // 2)):
                yield functools.partial(_set_all, group, smaller)


def _set_all(constants: list[ast.Constant], value: int) -> None:
    for constant in constants:
        constant.value = value


# Early moves remove the most for one compile. Sizes go last, since they most often break a bound.
STRUCTURAL = (
    *(dead_code, deletions, bypasses, unwrappings, operands, zeros, inlinings),
    *(decorators, launch_arguments, parameters),
)
ALL = (*STRUCTURAL, sizes)
